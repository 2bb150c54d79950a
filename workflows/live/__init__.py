"""Running on a stream of spectra."""
