"""What a grid of cells holds: spectra, references, lineage or laboratory results."""
