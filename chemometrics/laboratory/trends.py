"""What the stability methods share: checked results, limits, and a line with its bounds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from spectrail.chemometrics.arrays import Array, Indices, as_numbers
from spectrail.errors import InputError, LimitError
from spectrail.messages import option

HORIZON = 1200.0  # months
MAX_BATCHES = 500


@dataclass(frozen=True, slots=True, kw_only=True)
class StabilityLimits:
    """One limit takes a one-sided confidence bound, and two take a two-sided one."""

    lower: float | None = None
    upper: float | None = None
    confidence: float = 0.95

    def __post_init__(self) -> None:
        given = [limit for limit in (self.lower, self.upper) if limit is not None]
        if not (given and np.isfinite(given).all()):
            raise InputError(
                f"Give a limit as a number: {option('lower')}, {option('upper')} or both."
            )
        if given[1:] and given[0] >= given[1]:
            raise InputError(f"The lower limit {given[0]:g} must be below the upper {given[1]:g}.")
        if not 0.5 < self.confidence < 1:
            raise InputError(f"The confidence is {self.confidence:g}. Write it like 0.95.")

    def quantile(self, freedom: float) -> float:
        from scipy.special import stdtrit

        sides = 1 if self.lower is None or self.upper is None else 2
        return float(stdtrit(freedom, 1 - (1 - self.confidence) / sides))


@dataclass(frozen=True, slots=True, kw_only=True)
class Trend:
    """A batch's mean line. Its bound is the line ± √(a + b·t + c·t²), with `spread` = (a, b, c)."""

    batch: str
    intercept: float
    slope: float  # a month
    months: float | None  # None if the bound stays inside the limits for 100 years
    spread: tuple[float, float, float]

    def band(self, months: ArrayLike) -> tuple[Array, Array]:
        t = np.asarray(months, dtype=float)
        margin = np.sqrt(np.maximum(np.polyval(self.spread[::-1], t), 0))
        line = self.intercept + self.slope * t
        return line - margin, line + margin


def trend(
    batch: str, line: Array, covariance: Array, freedom: float, limits: StabilityLimits
) -> Trend:
    """Return a line, with the time at which its confidence bound first meets a limit."""
    from scipy.optimize import brentq

    (a, b), (_, c) = (limits.quantile(freedom) ** 2 * covariance).tolist()
    intercept, slope = line.tolist()
    found = Trend(batch=batch, intercept=intercept, slope=slope, months=None, spread=(a, 2 * b, c))

    def room(months: float) -> float:
        low, high = found.band(months)
        below = math.inf if limits.lower is None else float(low) - limits.lower
        return min(below, math.inf if limits.upper is None else limits.upper - float(high))

    # The room is concave in time, so it runs out once at most.
    if room(0) <= 0:
        return replace(found, months=0.0)
    return found if room(HORIZON) > 0 else replace(found, months=float(brentq(room, 0, HORIZON)))


def shortest(trends: Sequence[Trend]) -> Trend:
    return min(trends, key=lambda found: math.inf if found.months is None else found.months)


@dataclass(frozen=True, slots=True)
class Series:
    """Results over time, with each batch's sums of squares and products."""

    names: list[str]
    codes: Indices
    t: Array
    y: Array

    @classmethod
    def of(cls, batches: Sequence[str], months: ArrayLike, values: ArrayLike) -> "Series":
        t, y = as_numbers(months, "months"), as_numbers(values, "values")
        if not (t.shape == y.shape == (len(batches),) and (np.abs([t, y]) < 1e30).all()):
            raise InputError(
                "Give one batch, one finite month and one finite value for each result."
            )
        if len(t) < 3 or t.min() < 0:
            raise InputError("Stability needs at least three results, at months of 0 or more.")
        codes = {name: code for code, name in enumerate(dict.fromkeys(batches))}
        if len(codes) > MAX_BATCHES:
            raise LimitError(
                f"There are over {MAX_BATCHES} batches. Choose some with {option('where')}."
            )
        return cls(list(codes), np.array([codes[name] for name in batches]), t, y)

    def sums(self, values: Array) -> Array:
        return np.asarray(np.bincount(self.codes, values), dtype=float)

    @property
    def counts(self) -> Array:
        return self.sums(np.ones_like(self.t))

    def centred(self, values: Array) -> Array:
        """Return values less the mean of their batch."""
        return np.asarray(values - (self.sums(values) / self.counts)[self.codes])

    @property
    def rounding(self) -> float:
        """A sum of squares that is only arithmetic error, so that exact lines divide by no zero."""
        return float(1e-24 * (self.y @ self.y) + 1e-300)
