"""The commands, by subject. Each calls one workflow and prints its result."""
