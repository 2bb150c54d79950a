"""From a set, through the gate, to a locked model."""
