"""The HTTP routes, by subject. Each calls one workflow and encodes its result."""
