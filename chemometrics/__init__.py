"""Arrays in, arrays out: preprocessing, models, validation and diagnostics."""

from spectrail.chemometrics.arrays import is_flat
from spectrail.chemometrics.calibration import Calibration, calibrate
from spectrail.chemometrics.exploration import Exploration, explore
from spectrail.chemometrics.figures import Figures, figures_of_merit
from spectrail.chemometrics.folds import GroupFolds
from spectrail.chemometrics.limits import hotelling_limit
from spectrail.chemometrics.locked import Estimates, LockedModel
from spectrail.chemometrics.models import Model
from spectrail.chemometrics.pls import cross_validate_pls
from spectrail.chemometrics.quality import Rule, screen
from spectrail.chemometrics.schemes import kennard_stone
from spectrail.chemometrics.steps import Step
from spectrail.chemometrics.study import SCHEMES, Settings
from spectrail.chemometrics.validation import (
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
    "Figures",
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
