"""Bringing spectra, references and lineage in, and correcting them."""
