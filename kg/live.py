"""Records: running on a stream of spectra."""
