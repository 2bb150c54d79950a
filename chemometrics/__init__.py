"""Arrays in, arrays out: preprocessing, models, validation and diagnostics."""

from spectrail.chemometrics.arrays import is_flat
from spectrail.chemometrics.calibration import Calibration, Settings, calibrate
from spectrail.chemometrics.folds import GroupFolds
from spectrail.chemometrics.locked import Estimates, LockedModel
from spectrail.chemometrics.pls import cross_validate_pls

__all__ = [
    "Calibration",
    "Estimates",
    "GroupFolds",
    "LockedModel",
    "Settings",
    "calibrate",
    "cross_validate_pls",
    "is_flat",
]
