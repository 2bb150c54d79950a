"""Validating, approving and retiring a model, and releasing a lot."""
