"""Classes, properties and the unit table, in Turtle."""
