"""Stored models, and the time windows that they average."""
