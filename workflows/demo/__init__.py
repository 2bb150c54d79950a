"""One model's whole life on simulated data."""
