"""Intervals and the limits of T² and Q, from values of rows whose group was held out."""

import math
from dataclasses import dataclass

import numpy as np

from spectrail.chemometrics.arrays import Array, Indices, root_mean_square

INTERVAL_LEVEL = 0.95
LIMIT_LEVEL = 0.995


@dataclass(frozen=True)
class Bound:
    value: float
    rule: str


def hotelling_limit(rows: int, components: int, level: float) -> float:
    """Give the T² limit for a new sample, A(n²-1)/(n(n-A)) F(level; A, n-A)."""
    from scipy.special import fdtri

    factor = components * (rows**2 - 1) / (rows * (rows - components))
    return float(factor * fdtri(components, rows - components, level))


def _rank_bound(values: Array, level: float) -> float | None:
    """Give the value of rank ⌈(n + 1) level⌉, which a new value exceeds in 1 - level of cases."""
    rank = math.ceil((len(values) + 1) * level - 1e-9)
    return float(np.sort(values)[rank - 1]) if rank <= len(values) else None


def half_width(errors: Array, groups: Indices) -> Bound:
    """Give the half width of the prediction interval."""
    from scipy.special import stdtrit

    ranked = _rank_bound(np.abs(errors), INTERVAL_LEVEL)
    if ranked is not None:
        return Bound(ranked, "rank of the absolute out-of-group errors")
    factor = stdtrit(len(errors) - 1, (1 + INTERVAL_LEVEL) / 2)
    return Bound(float(factor) * root_mean_square(errors), "Student's t times RMSECV")


def distance_limit(values: Array, groups: Indices) -> Bound:
    """Give the limit for T² or Q."""
    return Bound(_rank_bound(values, LIMIT_LEVEL) or float(values.max()), "rank")
