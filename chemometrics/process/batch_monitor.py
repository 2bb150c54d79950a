"""A locked monitor of batches, with limits from good batches that were held out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spectrail.chemometrics.arrays import (
    Array,
    Indices,
    Mask,
    as_codes,
    as_numbers,
    finite_rows,
    is_flat,
    refuse_non_finite,
    refuse_rows,
)
from spectrail.chemometrics.axes import Grid, oriented
from spectrail.chemometrics.diagnostics.limits import distance_limit
from spectrail.chemometrics.folds import deal_groups
from spectrail.chemometrics.locking.locked import CHECK_TOLERANCE
from spectrail.chemometrics.process.end_points import first_held
from spectrail.chemometrics.process.trajectory import (
    Departures,
    Trajectory,
    choose_knots,
    knot_weights,
)
from spectrail.chemometrics.steps.recipe import Recipe
from spectrail.errors import InputError, IntegrityError

FORMAT = 1
LEAST_BATCHES = 4
MOST_COMPONENTS = 50
LEVEL = 0.995
LEAST_FACTOR = 1.5
ROUNDING = 1e-12
"""Deviations have a mean square of 1, so a T² or Q under this is rounding."""
HOLD_SHARE = 0.01
"""By default an alarm needs this share of a usual batch's spectra, in a row, past a limit."""


@dataclass(frozen=True, eq=False)
class ChartLimits:
    """The limits of T² and Q at some times, with straight lines between, and the forest's."""

    times: Array
    t2: Array
    q: Array
    isolation: Array

    @classmethod
    def of(cls, held_out: Array, times: Array, batches: Indices) -> "ChartLimits":
        """Set limits from rows of T², Q and isolation.

        A limit is the geometric mean of the values near each time, times one factor for the whole
        run, since a single time has too few batches to show a tail.
        """
        knots = choose_knots(times, batches)
        weights, curves = knot_weights(knots, times), []
        for values in np.maximum(held_out.T[:2], ROUNDING):
            usual = np.exp(np.log(values) @ weights / weights.sum(axis=0))
            factor = distance_limit(values / (weights @ usual), batches, LEAST_FACTOR, LEVEL)
            curves.append(factor["value"] * usual)
        isolation = np.quantile(held_out[:, 2], [LEVEL], method="higher")
        return cls(knots, curves[0], curves[1], isolation)

    def at(self, times: Array) -> tuple[Array, Array]:
        return np.interp(times, self.times, self.t2), np.interp(times, self.times, self.q)


@dataclass(frozen=True)
class HeldOut:
    """One good batch, under a model fitted without it and limits set from the other batches."""

    batch: str
    spectra: int
    past_limits: int
    isolated: int
    alarm: bool


@dataclass(frozen=True, eq=False)
class Chart:
    """One batch's spectra in order of time. A spectrum that cannot be judged has NaN."""

    departures: Departures
    t2_limit: Array
    q_limit: Array
    flags: list[tuple[str, ...]]
    past_limits: Mask
    alarm: int | None
    """The row at which enough spectra in a row were first past a limit."""


@dataclass(frozen=True, eq=False)
class BatchMonitor:
    trajectory: Trajectory
    limits: ChartLimits
    hold: int
    checks: Array
    """A few good spectra, each followed by its time, T² and Q."""

    @property
    def components(self) -> int:
        return len(self.trajectory.domain.variances)

    def _oriented(self, X: ArrayLike, axis: ArrayLike) -> Array:
        spectra, values = oriented(X, axis)
        if difference := self.trajectory.recipe.grid.difference(values):
            raise InputError(
                f"The axis is not the model's: {difference}. Measure on the model's axis."
            )
        return spectra

    def chart(self, X: ArrayLike, axis: ArrayLike, times: ArrayLike) -> Chart:
        """Judge one batch. No row's result depends on a later row."""
        spectra = self._oriented(X, axis)
        at = _as_times(times, len(spectra))
        if (np.diff(at) < 0).any():
            raise InputError("The times of a batch must ascend. Sort its spectra by time.")
        finite = finite_rows(spectra)
        with np.errstate(all="ignore"):
            found = self.trajectory.departures(np.where(finite[:, None], spectra, 0.0), at)
        flat = is_flat(spectra)
        refusals = {
            "non_finite": ~finite | (~flat & ~np.isfinite(found.t2 + found.q)),
            "flat": flat,
            "outside_time": ~self.trajectory.covers(at),
        }
        for values in found:
            values[np.any(list(refusals.values()), axis=0)] = np.nan
        t2_limit, q_limit = self.limits.at(at)
        raised = refusals | {
            "high_t2": found.t2 > t2_limit,
            "high_q": found.q > q_limit,
            "isolated": found.isolation > self.limits.isolation,
        }
        flags = [tuple(flag for flag, on in raised.items() if on[row]) for row in range(len(at))]
        past = _past(found.t2, found.q, t2_limit, q_limit)
        return Chart(found, t2_limit, q_limit, flags, past, first_held(past, self.hold))

    def contributions(self, X: ArrayLike, axis: ArrayLike, times: ArrayLike) -> tuple[Array, Array]:
        """Give what each channel of the preprocessed axis adds to each row's T², and to its Q."""
        spectra = self._oriented(X, axis)
        deviations = self.trajectory.deviations(spectra, _as_times(times, len(spectra)))
        return self.trajectory.domain.contributions(deviations)

    def to_parts(self) -> tuple[dict[str, Any], dict[str, Array]]:
        arrays = {f"limits.{name}": values for name, values in asdict(self.limits).items()}
        arrays["checks"] = self.checks
        return {"format": FORMAT, "hold": self.hold} | self.trajectory.lock(arrays), arrays

    @classmethod
    def from_parts(
        cls, description: Mapping[str, Any], arrays: Mapping[str, Array]
    ) -> "BatchMonitor":
        """Rebuild a monitor, and refuse it unless its check spectra give their stored results."""
        if description["format"] != FORMAT:
            raise IntegrityError(
                f"The batch model has format {description['format']}. Upgrade Spectrail."
            )
        trajectory, checks = Trajectory.unlock(description, arrays), arrays["checks"]
        limits = ChartLimits(*(arrays[f"limits.{field.name}"] for field in fields(ChartLimits)))
        drift = np.abs(_checks(trajectory, checks[:, :-3], checks[:, -3]) - checks)[:, -2:]
        if not (drift <= CHECK_TOLERANCE * np.array([limits.t2.max(), limits.q.max()])).all():
            raise IntegrityError(
                "The batch model no longer gives the stored results for its check spectra. "
                "Use the release that trained it, or train a new version."
            )
        return cls(trajectory, limits, description["hold"], checks)


def _past(t2: Array, q: Array, t2_limit: Array, q_limit: Array) -> Mask:
    # A spectrum that cannot be judged counts too: a dead probe must not look like a good batch.
    return ~((t2 <= t2_limit) & (q <= q_limit))


def _checks(trajectory: Trajectory, X: Array, times: Array) -> Array:
    found = trajectory.departures(X, times)
    return np.column_stack([X, times, found.t2, found.q])


def _as_times(times: ArrayLike, rows: int) -> Array:
    values = as_numbers(times, "times")
    if values.shape != (rows,) or not np.isfinite(values).all():
        raise InputError(f"Give one finite process time for each of the {rows} spectra.")
    return values


def fit_monitor(
    X: ArrayLike,
    axis: ArrayLike,
    times: ArrayLike,
    batches: ArrayLike,
    *,
    preprocess: str | None = None,
    components: int | None = None,
    hold: int | None = None,
    row_names: Sequence[str] | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> tuple[BatchMonitor, list[HeldOut]]:
    """Lock a monitor of good batches (rows, channels), and say how each fares when held out."""
    spectra, values = oriented(X, axis)
    at, codes = _as_times(times, len(spectra)), as_codes(batches, len(spectra), "batches")
    names = np.unique(np.asarray(batches))
    if len(names) < LEAST_BATCHES:
        raise InputError(
            f"Limits from held-out batches need {LEAST_BATCHES} good batches, and there are "
            f"{len(names)}. Choose more."
        )
    if not 1 <= (1 if components is None else components) <= MOST_COMPONENTS:
        raise InputError(f"{components} components cannot be used. Give 1 to {MOST_COMPONENTS}.")
    if hold is None:
        hold = int(np.ceil(HOLD_SHARE * np.median(np.bincount(codes))))
    refuse_non_finite(spectra, row_names)
    row_wise, learning = Recipe.parse(preprocess, Grid.of(values)).split_at_learning()
    treated = row_wise.apply(spectra)
    refuse_rows(is_flat(spectra) | ~finite_rows(treated), "it is flat", row_names)
    whole = Trajectory.fit(learning, treated, at, codes, components)
    folds, held_out = deal_groups(codes), np.full((len(at), 3), np.nan)
    for fold in range(folds.max() + 1):
        train = folds != fold
        part = Trajectory.fit(
            learning, treated[train], at[train], codes[train], len(whole.domain.variances)
        )
        test = ~train & part.covers(at)
        held_out[test] = np.column_stack(part.departures(treated[test], at[test])[1:])
        progress(fold + 1, folds.max() + 1)
    judged = finite_rows(held_out)
    if len(np.unique(codes[judged])) < LEAST_BATCHES:
        raise InputError(
            "The batches' process times do not overlap. Count each batch's time from its start."
        )
    whole = replace(whole, recipe=Recipe(row_wise.grid, row_wise.steps + whole.recipe.steps))
    order = np.argsort(at, kind="stable")
    kept = order[[0, len(at) // 2, -1]]

    def limits_from(rows: Mask) -> ChartLimits:
        return ChartLimits.of(held_out[rows], at[rows], codes[rows])

    outcomes = []
    for code, name in enumerate(names):
        own, limits = order[codes[order] == code], limits_from(judged & (codes != code))
        t2, q, isolation = held_out[own].T
        past, isolated = _past(t2, q, *limits.at(at[own])), isolation > limits.isolation
        alarm = first_held(past, hold) is not None
        outcomes.append(HeldOut(str(name), len(own), int(past.sum()), int(isolated.sum()), alarm))
    checks = _checks(whole, spectra[kept], at[kept])
    return BatchMonitor(whole, limits_from(judged), hold, checks), outcomes
