"""Choosing records, by conditions or by SPARQL."""
