"""Regression methods. Importing a method's class registers it under its name."""

from spectrail.chemometrics.models.base import LinearModel, Model
from spectrail.chemometrics.models.latent import PCR, PLS

__all__ = ["PCR", "PLS", "LinearModel", "Model"]
