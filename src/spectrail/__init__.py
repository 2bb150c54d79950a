"""Governed chemometrics: spectra in, traceable concentrations out."""
