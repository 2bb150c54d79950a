"""Seeded simulations of processes and their spectra. Nothing here was measured."""
