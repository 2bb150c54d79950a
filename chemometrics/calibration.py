"""From spectra, references and groups to a validated, locked model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spectrail.chemometrics.arrays import (
    Array,
    as_codes,
    as_references,
    refuse_non_finite,
    root_mean_square,
)
from spectrail.chemometrics.axes import Grid, oriented
from spectrail.chemometrics.folds import group_folds, inner_folds, random_folds
from spectrail.chemometrics.limits import INTERVAL_LEVEL, distance_limit, half_width
from spectrail.chemometrics.locked import Limits, LockedModel
from spectrail.chemometrics.models import Model
from spectrail.chemometrics.predictor import Predictor
from spectrail.chemometrics.recipe import Recipe
from spectrail.chemometrics.steps import Resample, Step
from spectrail.chemometrics.tuning import Nest, tune
from spectrail.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Settings:
    preprocess: str | None = None
    method: str = "pls"
    components: int | None = None
    folds: int | None = None
    search: bool = False
    seed: int = 0


@dataclass(frozen=True, kw_only=True, eq=False)
class Calibration:
    model: LockedModel
    preprocess: str
    method: str
    components: int | None
    rmsec: float
    rmsecv: float
    rmsecv_random: float
    r2cv: float
    bias: float
    folds: list[list[int]]
    cv_predicted: Array
    details: dict[str, Any]
    notes: tuple[str, ...]


def calibrate(
    X: ArrayLike,
    y: ArrayLike,
    axis: ArrayLike,
    groups: ArrayLike,
    settings: Settings,
    *,
    row_names: Sequence[str] | None = None,
    instruments: ArrayLike | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Calibration:
    X, axis = oriented(X, axis)
    refuse_non_finite(X, row_names)
    y = as_references(y, len(X), row_names)
    codes = as_codes(groups, len(X))
    if codes.max() < 2:
        raise InputError("Validation needs at least 3 groups.")
    devices = None if instruments is None else as_codes(instruments, len(X))
    recipe = Recipe.parse(settings.preprocess, Grid.of(axis))
    (model,) = Model.parse(settings.method)
    model = model.but(components=settings.components)
    outer = group_folds(codes, settings.folds, devices)
    chosen = tune(X, y, codes, recipe, model, Nest(outer, inner_folds(outer, codes, devices, True)))
    rows = np.arange(len(X))
    dealt = random_folds(len(X), 10, settings.seed)
    leaky = tune(X, y, rows, recipe, model, Nest(dealt, inner_folds(dealt, rows, None, True)))
    predicted = np.empty(len(X))
    predicted[outer.rows] = chosen.predicted
    t2, q = np.empty((2, len(X)))
    for train, test in zip(outer.train, outer.test, strict=True):
        fold = Predictor.fit(chosen.members, X[train], y[train])
        _, t2[test], q[test] = fold.domain.distances(fold.preprocess(X[test]))
    errors = predicted - y
    width = half_width(errors, codes).value
    t2_limit, q_limit = distance_limit(t2, codes).value, distance_limit(q, codes).value
    limits = Limits(
        t2_limit, q_limit, width, INTERVAL_LEVEL, float(y.min() - width), float(y.max() + width)
    )
    predictor = Predictor.fit(chosen.members, X, y)
    opened = any(isinstance(step, Resample) for step in Step.parse(settings.preprocess or ""))
    locked = LockedModel.seal(predictor, limits, X, y, opened)
    return Calibration(
        model=locked,
        preprocess=str(recipe),
        method=model.name,
        components=getattr(predictor.model, "components_", None),
        rmsec=root_mean_square(locked.predict(X, axis).value - y),
        rmsecv=root_mean_square(errors),
        rmsecv_random=root_mean_square(leaky.predicted - y[dealt.rows]),
        r2cv=float(1 - np.mean(errors**2) / y.var()),
        bias=float(errors.mean()),
        folds=outer.held_out(),
        cv_predicted=predicted,
        details=chosen.details,
        notes=(),
    )
