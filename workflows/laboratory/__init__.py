"""Chromatograms, glycans and stability: where reference values come from."""
