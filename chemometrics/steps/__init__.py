"""Preprocessing steps. Importing a step's class registers it under its name."""

from spectrail.chemometrics.steps.base import Step
from spectrail.chemometrics.steps.filters import SavitzkyGolay
from spectrail.chemometrics.steps.regions import Crop, Resample
from spectrail.chemometrics.steps.scaling import Autoscale
from spectrail.chemometrics.steps.scatter import SNV

__all__ = ["SNV", "Autoscale", "Crop", "Resample", "SavitzkyGolay", "Step"]
