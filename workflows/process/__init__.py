"""Batch monitoring, end points and designed calibration."""
