"""Preprocessing steps. Importing a step's class registers it under its name."""

from spectrail.chemometrics.steps import standardisation
from spectrail.chemometrics.steps.artefacts import Despike, WaterVapour
from spectrail.chemometrics.steps.base import Step
from spectrail.chemometrics.steps.baselines import (
    AsymmetricBaseline,
    Augment,
    Detrend,
    PolynomialBaseline,
)
from spectrail.chemometrics.steps.filters import Butterworth, GaussianApodisation, SavitzkyGolay
from spectrail.chemometrics.steps.regions import Crop, Resample
from spectrail.chemometrics.steps.scaling import Autoscale
from spectrail.chemometrics.steps.scatter import EMSC, MSC, SNV, AreaNorm, BandNorm, VectorNorm

__all__ = [
    "EMSC",
    "MSC",
    "SNV",
    "AreaNorm",
    "AsymmetricBaseline",
    "Augment",
    "Autoscale",
    "BandNorm",
    "Butterworth",
    "Crop",
    "Despike",
    "Detrend",
    "GaussianApodisation",
    "PolynomialBaseline",
    "Resample",
    "SavitzkyGolay",
    "Step",
    "VectorNorm",
    "WaterVapour",
    "standardisation",
]
