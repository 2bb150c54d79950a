"""Records: batch monitoring, end points and designed calibration."""
