"""The terms and units that records are written in."""
