"""Comparing a run's peaks or LC-MS features with those of a reference run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from spectrail.chemometrics.arrays import Array
from spectrail.errors import InputError, LimitError

Status = Literal["new", "increased", "decreased", "missing"]

MAX_PAIRS = 5_000_000


@dataclass(frozen=True, slots=True)
class Feature:
    time: float
    intensity: float  # a peak's area
    mass: float | None = None
    spread: float = 0.0  # for a hump, how far its ill-defined top may wander


@dataclass(frozen=True, slots=True, kw_only=True)
class Tolerances:
    time: float
    ppm: float | None = None  # None where there are no masses
    fold: float = 5.0
    min_percent: float = 0.1  # of the largest feature in the same run

    def __post_init__(self) -> None:
        ppm = 1 if self.ppm is None else self.ppm
        if not (0 < self.time < math.inf and 0 < ppm < 1e6):
            raise InputError("The time and mass tolerances must be finite and above 0.")
        if not (1 < self.fold < math.inf and 0 <= self.min_percent < 100):
            raise InputError("Give a fold change above 1, and a least size from 0 to 100 %.")


@dataclass(frozen=True, slots=True, kw_only=True)
class Difference:
    status: Status
    retention_time: float
    mass: float | None
    intensity: float
    reference_intensity: float
    fold: float | None


def _places(features: Sequence[Feature], limits: Tolerances) -> Array:
    """Return coordinates in which each tolerance is a distance of 1."""
    step = math.log1p((limits.ppm or 1) * 1e-6)
    measured = np.reshape([(f.time, math.log(f.mass or 1)) for f in features], (-1, 2))
    with np.errstate(all="ignore"):
        places: Array = measured / (limits.time, step)
    if not (np.abs(places) < 1 / np.finfo(float).eps).all():
        raise InputError("A tolerance is below the rounding of the times or masses. Widen it.")
    return places


def _pairs(run: Array, reference: Array, paired: dict[int, int]) -> dict[int, int]:
    """Pair features one to one, nearest first, so that none hides behind a neighbour."""
    from scipy.spatial import KDTree

    ours, theirs, reach = KDTree(run), KDTree(reference), 1 + 1e-9
    if ours.count_neighbors(theirs, reach, p=np.inf) > MAX_PAIRS:
        raise LimitError(f"Over {MAX_PAIRS:,} pairs lie within the tolerances. Narrow them.")
    near = ours.sparse_distance_matrix(theirs, reach, p=np.inf, output_type="ndarray")
    distances = np.linalg.norm(run[near["i"]] - reference[near["j"]], axis=1)
    pairs, taken = dict(paired), set(paired.values())
    for i, j, _ in near[np.lexsort((near["j"], near["i"], distances))].tolist():
        if i not in pairs and j not in taken:
            pairs[i] = j
            taken.add(j)
    return pairs


def _hump_pairs(run: Sequence[Feature], reference: Sequence[Feature]) -> dict[int, int]:
    pairs: dict[int, int] = {}
    free = {j: feature for j, feature in enumerate(reference) if feature.spread}
    for i, hump in enumerate(run):
        if hump.spread and free:
            distance, j = min((abs(other.time - hump.time), j) for j, other in free.items())
            if distance <= hump.spread:
                pairs[i] = j
                del free[j]
    return pairs


def differences(
    run: Sequence[Feature], reference: Sequence[Feature], limits: Tolerances
) -> list[Difference]:
    """Return what is new, changed by the fold or more, or missing, in order of time."""
    pairs = _pairs(_places(run, limits), _places(reference, limits), _hump_pairs(run, reference))
    least, least_before = (
        limits.min_percent / 100 * max((f.intensity for f in features), default=0)
        for features in (run, reference)
    )
    rows = [
        (feature, feature.intensity, reference[pairs[i]].intensity if i in pairs else 0.0)
        for i, feature in enumerate(run)
    ]
    rows += (
        (reference[j], 0.0, reference[j].intensity)
        for j in sorted(set(range(len(reference))) - set(pairs.values()))
    )
    found = []
    status: Status
    for feature, now, before in sorted(rows, key=lambda row: row[0].time):
        if now > 0 and now >= max(least, limits.fold * before):
            status = "increased" if before else "new"
        elif before > 0 and before >= max(least_before, limits.fold * now):
            status = "decreased" if now else "missing"
        else:
            continue
        found.append(
            Difference(
                status=status,
                retention_time=feature.time,
                mass=feature.mass,
                intensity=now,
                reference_intensity=before,
                fold=now / before if now and before else None,
            )
        )
    return found
