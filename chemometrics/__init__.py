"""Arrays in, arrays out: preprocessing, models, validation and diagnostics."""

from spectrail.chemometrics.arrays import is_flat
from spectrail.chemometrics.calibration.calibrating import Calibration, calibrate
from spectrail.chemometrics.calibration.schemes import kennard_stone
from spectrail.chemometrics.calibration.study import SCHEMES, Settings
from spectrail.chemometrics.diagnostics.exploration import Exploration, explore
from spectrail.chemometrics.diagnostics.limits import hotelling_limit
from spectrail.chemometrics.folds import GroupFolds
from spectrail.chemometrics.locking.locked import Estimates, LockedModel
from spectrail.chemometrics.models import Model
from spectrail.chemometrics.models.batched_pls import cross_validate_pls
from spectrail.chemometrics.steps import Step
from spectrail.chemometrics.steps.quality_rules import Rule, screen
from spectrail.chemometrics.validation.accuracy import Accuracy, figures_of_merit
from spectrail.chemometrics.validation.resampling import (
    Bootstrap,
    Comparison,
    Contender,
    InternalExternal,
    Permutation,
    bootstrap,
    compare,
    internal_external,
    permutation_test,
)

__all__ = [
    "SCHEMES",
    "Bootstrap",
    "Calibration",
    "Comparison",
    "Contender",
    "Estimates",
    "Exploration",
    "Accuracy",
    "GroupFolds",
    "InternalExternal",
    "LockedModel",
    "Model",
    "Permutation",
    "Rule",
    "Settings",
    "Step",
    "bootstrap",
    "calibrate",
    "compare",
    "cross_validate_pls",
    "explore",
    "figures_of_merit",
    "hotelling_limit",
    "internal_external",
    "is_flat",
    "kennard_stone",
    "permutation_test",
    "screen",
]
