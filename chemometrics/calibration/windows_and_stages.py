"""Calibrating with a choice of windows, or with focusing, and validating all of it as one."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spectrail.chemometrics.arrays import Array, Indices, root_mean_square
from spectrail.chemometrics.calibration.calibrating import (
    Calibration,
    Progress,
    calibrate,
    reproducibly,
)
from spectrail.chemometrics.calibration.schemes import scheme_folds
from spectrail.chemometrics.calibration.study import LEAST_GROUPS, Settings, Study
from spectrail.chemometrics.calibration.tuning import Nest, choose, predict_options, runs_together
from spectrail.chemometrics.diagnostics.limits import half_width
from spectrail.chemometrics.folds import DEFAULT_FOLDS, Folds, inner_folds, random_folds
from spectrail.chemometrics.locking.focused import FocusedModel, reach
from spectrail.chemometrics.locking.locked import LockedModel
from spectrail.chemometrics.validation.accuracy import errors_by_label, figures_of_merit
from spectrail.errors import InputError

WINDOW_TOLERANCE = 0.5
"""The shortest window within this many standard errors of the best is taken."""


@dataclass(frozen=True, eq=False)
class _HeldOut:
    """Each test cell as its own fold's window and stages predict it."""

    folds: Folds
    predicted: Array
    stage: Indices
    windows: list[int]
    """The choice of each fold, and last that of all rows."""
    window_errors: list[float]


def calibrate_staged(
    views: Mapping[str, Array],
    y: ArrayLike,
    axis: ArrayLike,
    groups: ArrayLike,
    settings: Settings,
    focus: Sequence[float] = (),
    *,
    sources: ArrayLike | None = None,
    times: ArrayLike | None = None,
    progress: Progress | None = None,
    **rows: Any,
) -> tuple[str, Calibration]:
    """Calibrate on the best of `views`, and give its name with the calibration.

    `views` holds the same rows averaged by each window, shortest first. `focus` holds the falling
    values under which a narrower model takes over. The rest is as for `calibrate`.
    """
    names = list(views)

    def on(name: str, report: Progress | None = None) -> Calibration:
        labels: dict[str, Any] = {"sources": sources, "times": times, **rows}
        return calibrate(views[name], y, axis, groups, settings, progress=report, **labels)

    if len(names) == 1 and not focus:
        return names[0], on(names[0], progress)
    with reproducibly(progress) as tick:
        studies = [Study.of(X, y, axis, groups, settings, **rows) for X in views.values()]
        _check(studies, focus)
        folds = scheme_folds(studies[0], times)
        validated = _hold_out(studies, folds, focus)
        whole = folds.test.any(axis=0).all()
        every = validated if whole else _hold_out(studies, studies[0].folds(), focus)
        tick(0.5)
        study, name = studies[every.windows[-1]], names[every.windows[-1]]
        broad = on(name)
        stages = [broad, *(_narrow(study, threshold) for threshold in focus)]
        tick(0.8)
        found = _as_one(study, stages, focus, every)
    found = _with_errors(found, study, validated, {"group": groups, "source": sources})
    if len(names) > 1:
        tried = zip(names, every.window_errors, strict=True)
        found.details["windows"] = {
            "tried": [{"window": each, "rmsecv": error} for each, error in tried],
            "chosen_in_folds": [names[at] for at in validated.windows[:-1]],
        }
    return name, found


def _check(studies: Sequence[Study], focus: Sequence[float]) -> None:
    if any(not np.array_equal(study.rows, studies[0].rows) for study in studies):
        raise InputError(
            "The quality rules leave out other rows under other windows, so the windows cannot "
            "be compared. Give one window."
        )
    y = studies[0].y
    if stray := [threshold for threshold in focus if not y.min() < threshold < y.max()]:
        raise InputError(
            f"The focus {stray[0]:g} is outside the references, which run from {y.min():g} to "
            f"{y.max():g}. Give values between those, in the set's unit."
        )


@contextmanager
def _stage_under(threshold: float) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(
            f"The stage under {threshold:g} cannot be trained; a higher focus gives it more rows. "
            f"{error}"
        ) from None


def _narrow(study: Study, threshold: float) -> Calibration:
    own = study.take(np.flatnonzero(study.y <= reach(threshold)))
    # The broad stage has applied the quality rules, and the scheme is that of the whole.
    settings = replace(study.settings, quality=None, validation="groups")
    with _stage_under(threshold):
        return calibrate(
            own.X, own.y, own.recipe.grid.values, own.groups, settings, instruments=own.instruments
        )


def _hold_out(studies: Sequence[Study], folds: Folds, focus: Sequence[float]) -> _HeldOut:
    windows, errors = [0] * (len(folds) + 1), list[float]()
    if len(studies) > 1:
        windows, errors = _choose_windows(studies, folds)
    of_cell = np.array(windows)[np.nonzero(folds.test)[0]]
    predicted, stage = np.empty(len(of_cell)), np.empty(len(of_cell), dtype=np.intp)
    for window in np.unique(of_cell):
        own = of_cell == window
        values, stages = _through_stages(studies[window], folds, focus)
        predicted[own], stage[own] = values[own], stages[own]
    return _HeldOut(folds, predicted, stage, windows, errors)


def _choose_windows(studies: Sequence[Study], folds: Folds) -> tuple[list[int], list[float]]:
    """Let each fold choose on its own training rows, by the given recipe at its best option."""
    first = studies[0]
    y, groups, model = first.y, first.groups, first.model
    reuse = runs_together(model, first.recipe)
    nest = Nest(folds, inner_folds(folds, groups, first.instruments, reuse))
    tables = [predict_options(s.X, y, s.recipe, model, model.options(), nest.fits) for s in studies]
    chosen = []
    for cells, rows in zip(nest.cells, nest.rows, strict=True):
        by_option = [(table[:, cells] - y[rows]) ** 2 for table in tables]
        squares = np.array([each[choose(each, groups[rows], 0)] for each in by_option])
        chosen.append(choose(squares, groups[rows], WINDOW_TOLERANCE))
    return chosen, np.sqrt(squares.mean(axis=1)).tolist()


def _through_stages(study: Study, folds: Folds, focus: Sequence[float]) -> tuple[Array, Indices]:
    """Predict each test cell. References narrow the training rows, and never route a test row."""
    predicted = study.select(folds).predicted.copy()
    stage = np.zeros(len(predicted), dtype=np.intp)
    for number, threshold in enumerate(focus):
        with _stage_under(threshold):
            narrower = study.select(Folds(folds.train & (study.y <= reach(threshold)), folds.test))
        handed = (stage == number) & (predicted < threshold)
        predicted[handed], stage[handed] = narrower.predicted[handed], number + 1
    return predicted, stage


def _as_one(
    study: Study, stages: Sequence[Calibration], focus: Sequence[float], held: _HeldOut
) -> Calibration:
    """Lock the stages together, each with the interval of the held-out rows that it answered."""
    errors, groups = held.predicted - study.y[held.folds.rows], study.groups[held.folds.rows]
    models: list[LockedModel] = []
    bounds, described = [], []
    for number, stage in enumerate(stages):
        own, limits = held.stage == number, stage.model.limits
        enough = len(np.unique(groups[own])) >= LEAST_GROUPS
        bounds.append(
            half_width(errors[own], groups[own]) if enough else half_width(errors, groups)
        )
        width = bounds[-1].value if enough else max(bounds[-1].value, limits.half_width)
        models.append(replace(stage.model, limits=replace(limits, half_width=width)))
        described.append(
            {
                "below": focus[number - 1] if number else None,
                "rows": len(stage.cv_predicted) - len(stage.excluded),
                "preprocess": stage.preprocess,
                "components": stage.components,
                "answered": int(own.sum()),
                "rmsecv": root_mean_square(errors[own]) if own.any() else None,
                "half_width": width,
            }
        )
    broad = stages[0]
    details = broad.details | {"limits": broad.details["limits"] | {"interval": asdict(bounds[0])}}
    if not focus:
        return replace(broad, model=models[0], details=details)
    model, count = FocusedModel.of(models, focus), len(study.y)
    dealt = random_folds(count, min(count, DEFAULT_FOLDS), study.settings.seed)
    ungrouped = replace(study, groups=np.arange(count), instruments=None)
    leaky = _through_stages(ungrouped, dealt, focus)[0] - study.y[dealt.rows]
    return replace(
        broad,
        model=model,
        rmsec=root_mean_square(model.predict(study.X, model.axis).value - study.y),
        rmsecv_random=root_mean_square(leaky),
        details=details | {"stages": described},
    )


def _with_errors(
    found: Calibration, study: Study, held: _HeldOut, labels: Mapping[str, ArrayLike | None]
) -> Calibration:
    """Put the errors of the whole procedure in the place of those of its first stage."""
    tested = held.folds.rows
    figures = figures_of_merit(held.predicted, study.y[tested])
    details = found.details | {"accuracy": asdict(figures)}
    for key, given in labels.items():
        if given is not None:
            names = np.array(study.labels(given, f"{key}s"))[tested].tolist()
            details[f"error_by_{key}"] = errors_by_label(held.predicted - study.y[tested], names)
    cv_predicted = np.full(study.input_rows, np.nan)
    cv_predicted[study.rows[tested]] = held.predicted
    return replace(
        found,
        rmsecv=figures.rmse,
        r2cv=1 - figures.rmse**2 / float(study.y.var()) if figures.r2 is None else figures.r2,
        bias=figures.bias,
        folds=[study.rows[rows].tolist() for rows in held.folds.test],
        cv_predicted=cv_predicted,
        details=details,
    )
