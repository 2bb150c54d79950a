"""Figures on held-out rows and test sets, and tests by resampling."""
