"""Batches along time: monitoring, end points and designed mixtures."""
