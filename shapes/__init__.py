"""SHACL shapes, in Turtle."""
