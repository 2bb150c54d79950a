"""Predictions and their cards."""
