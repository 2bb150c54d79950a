"""From spectra, references and groups to a validated, locked model."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spectrail.chemometrics.arrays import Array, root_mean_square
from spectrail.chemometrics.calibration.schemes import scheme_folds
from spectrail.chemometrics.calibration.study import Settings, Study
from spectrail.chemometrics.calibration.tuning import (
    Member,
    Selection,
    Tick,
    predict_options,
    runs_together,
    stretch,
)
from spectrail.chemometrics.diagnostics.limits import (
    INTERVAL_LEVEL,
    LOCAL_LEVEL,
    distance_limit,
    half_width,
    local_residuals,
)
from spectrail.chemometrics.folds import DEFAULT_FOLDS, Folds, random_folds
from spectrail.chemometrics.locking.locked import Limits, LockedModel
from spectrail.chemometrics.locking.predictor import Predictor, held_out_distances
from spectrail.chemometrics.models.latent import MAX_COMPONENTS, LatentModel
from spectrail.chemometrics.steps import Resample, Step
from spectrail.chemometrics.steps.quality_rules import Rule
from spectrail.chemometrics.validation.accuracy import errors_by_label, figures_of_merit

Progress = Callable[[int, int], None]
FEW_GROUPS = 10
RANGE_MARGIN = 0.1


@dataclass(frozen=True, kw_only=True, eq=False)
class Calibration:
    model: LockedModel
    preprocess: str
    """The steps as run. An average has its members' recipes, with `` | `` between them."""
    method: str
    components: int | None
    rmsec: float
    rmsecv: float
    """Pooled over held-out rows, with every choice made inside the fold."""
    rmsecv_random: float
    """With rows dealt to folds at random, which shows how much the groups leak."""
    r2cv: float
    bias: float
    folds: list[list[int]]
    cv_predicted: Array
    """NaN for a row that is excluded, or that the validation scheme never holds out."""
    excluded: dict[int, str]
    """The rows that quality rules left out, with the reasons."""
    details: dict[str, Any]
    notes: tuple[str, ...]


@contextmanager
def reproducibly(progress: Progress | None = None) -> Iterator[Tick]:
    """Run on one BLAS thread, since the last bits of a product depend on how many there are."""
    from threadpoolctl import threadpool_limits

    report = progress or (lambda done, total: None)
    with threadpool_limits(1):
        yield lambda share: report(int(100 * share), 100)
    report(100, 100)


def calibrate(
    X: ArrayLike,
    y: ArrayLike,
    axis: ArrayLike,
    groups: ArrayLike,
    settings: Settings | None = None,
    *,
    row_names: Sequence[str] | None = None,
    instruments: ArrayLike | None = None,
    samples: ArrayLike | None = None,
    sources: ArrayLike | None = None,
    times: ArrayLike | None = None,
    progress: Progress | None = None,
) -> Calibration:
    """Validate a method on held-out groups, then fit it on all rows and lock it.

    X is (rows, channels), and each other array has one entry a row. With `instruments`, a fold
    holds out an instrument and a block of groups together. `samples` names the replicates for the
    quality rules. Errors are also given for each of the `sources`, such as design and process.
    `times` is anything that sorts, for Venetian blinds and forward validation; by default the rows
    are in time order. `row_names` appear in error messages.
    """
    settings = settings or Settings()
    with reproducibly(progress) as tick:
        study = Study.of(
            X,
            y,
            axis,
            groups,
            settings,
            row_names=row_names,
            instruments=instruments,
            samples=samples,
        )
        folds = scheme_folds(study, times)
        validated = study.select(folds, stretch(tick, 0, 0.7))
        # A scheme that tests only some rows gives the figure, but too little to build a model on.
        every_row = folds if folds.test.any(axis=0).all() else study.folds()
        chosen = validated if every_row is folds else study.select(every_row)
        model, limits = _lock(study, chosen, every_row, stretch(tick, 0.7, 0.8))
        leaky = _random_error(study, chosen.members, stretch(tick, 0.8, 1))
        curve = _error_by_components(study, chosen.members[0], every_row)
        fitted = model.predictor.predict(study.X)
        study.refuse_overflow([*fitted, leaky, *curve])

    tested, errors = folds.rows, validated.predicted - study.y[folds.rows]
    figures = figures_of_merit(validated.predicted, study.y[tested])
    details = chosen.details | {
        "validation": settings.validation,
        "accuracy": asdict(figures),
        "error_by_components": curve,
        "limits": limits,
        "members": [
            {"preprocess": str(m.recipe), "method": str(m.model), "weight": m.weight}
            for m in chosen.members
        ],
        "excluded": [{"row": row, "reason": why} for row, why in study.excluded.items()],
    }
    for key, labels in (("group", groups), ("source", sources)):
        if labels is not None:
            names = study.labels(labels, f"{key}s")
            details[f"error_by_{key}"] = errors_by_label(errors, [names[row] for row in tested])
    cv_predicted = np.full(study.input_rows, np.nan)
    cv_predicted[study.rows[tested]] = validated.predicted
    calibration = Calibration(
        model=model,
        preprocess=" | ".join(str(member.recipe) for member in chosen.members),
        method=str(study.model.but(components=None) if curve else chosen.members[0].model),
        components=getattr(model.predictor.model, "components_", None),
        rmsec=root_mean_square(fitted - study.y),
        rmsecv=figures.rmse,
        rmsecv_random=leaky,
        r2cv=1 - figures.rmse**2 / float(study.y.var()) if figures.r2 is None else figures.r2,
        bias=figures.bias,
        folds=[study.rows[rows].tolist() for rows in folds.test],
        cv_predicted=cv_predicted,
        excluded=study.excluded,
        details=details,
        notes=(),
    )
    return replace(calibration, notes=(*_notes(study, calibration), *chosen.notes))


def _lock(
    study: Study, chosen: Selection, folds: Folds, tick: Tick
) -> tuple[LockedModel, dict[str, Any]]:
    X, y, groups = study.X, study.y, study.groups[folds.rows]
    predictor = Predictor.fit(chosen.members, X, y)
    components = len(predictor.domain.variances)
    t2, residuals = held_out_distances(chosen.members, X, y, folds, components, tick)
    # Where the components span everything, residuals are only rounding.
    rounding = 1e-12 * float(predictor.preprocess(X).var(axis=0) @ predictor.domain.weights**2)
    usual, local = local_residuals(residuals, groups, rounding)
    bounds = {
        "t2": distance_limit(t2, groups, least=max(components, 1)),
        "q": distance_limit(np.vecdot(residuals, residuals), groups, least=rounding),
        "local": distance_limit(local, groups, least=1.0, level=LOCAL_LEVEL),
        "interval": half_width(chosen.predicted - y[folds.rows], groups),
    }
    margin = min(bounds["interval"].value, RANGE_MARGIN * float(np.ptp(y)))
    limits = Limits(
        t2=bounds["t2"].value,
        q=bounds["q"].value,
        local=bounds["local"].value,
        half_width=bounds["interval"].value,
        level=INTERVAL_LEVEL,
        lowest=float(y.min()) - margin,
        highest=float(y.max()) + margin,
    )
    settings = study.settings
    opened = any(isinstance(step, Resample) for step in Step.parse(settings.preprocess or ""))
    rules = tuple(rule for rule in Rule.parse(settings.quality or "") if not rule.needs_samples)
    described = {key: asdict(bound) for key, bound in bounds.items()}
    return LockedModel.seal(predictor, limits, usual, rules, opened, X, y), described


def _random_error(study: Study, members: Sequence[Member], tick: Tick) -> float:
    """Give the error with rows dealt at random. Only plain PLS is quick enough to tune again."""
    rows = len(study.y)
    folds = random_folds(rows, min(rows, DEFAULT_FOLDS), study.settings.seed)
    if runs_together(study.model, study.recipe) and not study.settings.search:
        predicted = replace(study, groups=np.arange(rows), instruments=None).select(folds).predicted
    else:
        tables = [
            predict_options(study.X, study.y, m.recipe, m.model, m.model.options(), folds, tick)
            for m in members
        ]
        predicted = np.average(tables, axis=0, weights=[m.weight for m in members])[0]
    return root_mean_square(predicted - study.y[folds.rows])


def _error_by_components(study: Study, member: Member, folds: Folds) -> list[float]:
    """Give the plain, not nested, error with 1, 2, ... components."""
    if not isinstance(member.model, LatentModel):
        return []
    most = max(MAX_COMPONENTS, member.model.setting("components"))
    most = min(most, int(folds.train.sum(axis=1).max()) - 1, len(member.recipe.output_grid))
    options = [{"components": count} for count in range(1, most + 1)]
    table = predict_options(study.X, study.y, member.recipe, member.model, options, folds)
    return [root_mean_square(row - study.y[folds.rows]) for row in table]


def _notes(study: Study, found: Calibration) -> Iterator[str]:
    asked, groups = study.model.parameters.get("components"), len(np.unique(study.groups))
    if study.excluded:
        yield f"Quality rules left out {len(study.excluded)} of {len(found.cv_predicted)} spectra."
    if not found.model.takes_other_axes and "resample" in found.preprocess:
        yield "The axis is unevenly spaced, so spectra are resampled before they are filtered."
    if asked and found.components is not None and found.components < asked:
        yield f"The spectra support only {found.components} of the {asked} components asked for."
    if not asked and found.components == MAX_COMPONENTS:
        yield f"The model has the most components tried, {MAX_COMPONENTS}. More can be set by hand."
    if groups < FEW_GROUPS:
        yield f"With only {groups} groups, the error, interval and limits are themselves uncertain."
    if not found.details["limits"]["interval"]["rule"].startswith("rank"):
        yield "There are too few rows for a 95 % rank, so the interval is Student's t times RMSECV."
    if study.settings.validation in ("forward", "kennard_stone"):
        yield "The error is from the chosen split. The interval and limits are from group folds."
    if found.r2cv <= 0:
        yield "On held-out groups the model predicts no better than the mean reference."
