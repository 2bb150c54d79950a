"""The stretches of an axis that carry most of some quantity."""

from dataclasses import dataclass

import numpy as np

from spectrail.chemometrics.arrays import Array

# A derivative crosses zero at the top of a peak, which must not cut the band in two.
BRIDGED_SHARE = 0.01
BRIDGED_CHANNELS = 3


@dataclass(frozen=True, slots=True)
class Band:
    low: float
    high: float
    peak: float
    """Where the size is greatest."""
    share: float
    """Of the sum of sizes over the whole axis."""


def strongest_bands(axis: Array, sizes: Array, most: int = 5) -> list[Band]:
    """Give the stretches where the magnitude of `sizes` is above its mean, largest share first.

    For squared VIP, whose mean is 1, these are the stretches with VIP over 1. A position that the
    axis holds more than once, as that of an averaged model does, counts with its sum.
    """
    positions, codes = np.unique(axis, return_inverse=True)
    sizes = np.abs(np.bincount(codes, sizes))
    above = np.flatnonzero(sizes >= sizes.mean())
    if not sizes.any() or not len(above):
        return []
    step = float(np.median(np.diff(positions))) if len(positions) > 1 else 0.0
    reach = step * (max(BRIDGED_CHANNELS, BRIDGED_SHARE * len(positions)) + 0.5)
    bands = []
    for run in np.split(above, np.flatnonzero(np.diff(positions[above]) > reach) + 1):
        inside = sizes[run[0] : run[-1] + 1]
        ends = positions[[run[0], run[-1], run[0] + inside.argmax()]].tolist()
        bands.append(Band(ends[0], ends[1], ends[2], float(inside.sum() / sizes.sum())))
    return sorted(bands, key=lambda band: -band.share)[:most]
