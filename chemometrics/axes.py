"""The spectral axis: its direction, its contiguous regions, and comparing two of them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from spectrail.chemometrics.arrays import Array, Indices, as_numbers, as_spectra
from spectrail.errors import InputError

GAP_IN_STEPS = 5.0
ROUNDING_IN_STEPS = 0.05


@dataclass(frozen=True, eq=False)
class Grid:
    """An ascending axis, with the channel at which each region after the first starts."""

    values: Array
    breaks: tuple[int, ...] = ()

    @classmethod
    def of(cls, values: Array) -> "Grid":
        """Split an ascending axis where a step is far longer than those around it."""
        if len(values) < 4:
            return cls(values)
        steps = np.diff(values)
        around = np.pad(steps, 1, mode="reflect")
        gaps = steps > GAP_IN_STEPS * np.maximum(
            np.minimum(around[:-2], around[2:]), np.median(steps)
        )
        return cls(values, tuple((np.flatnonzero(gaps) + 1).tolist()))

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def regions(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise((0, *self.breaks, len(self)))]

    @cached_property
    def tolerance(self) -> Array:
        """How far each point may lie off and still count as the same, as rounded headers do."""
        if len(self) == 1:
            return np.zeros(1)
        steps = np.pad(np.diff(self.values), 1, mode="edge")
        return ROUNDING_IN_STEPS * np.minimum(steps[:-1], steps[1:])

    @property
    def is_even(self) -> bool:
        for region in self.regions:
            points = self.values[region]
            ideal = np.linspace(points[0], points[-1], len(points))
            if (np.abs(points - ideal) > self.tolerance[region]).any():
                return False
        return True

    def between(self, low: float, high: float) -> Indices:
        """Give the channels from one limit to the other, both included, in either order."""
        low, high = sorted((low, high))
        slack = self.tolerance * 1e-6
        channels = np.flatnonzero((self.values >= low - slack) & (self.values <= high + slack))
        if not channels.size:
            raise InputError(
                f"No channel lies between {low:g} and {high:g}: the axis runs from "
                f"{self.values[0]:g} to {self.values[-1]:g}. Give limits in the unit of the axis."
            )
        return channels

    def take(self, channels: Indices) -> "Grid":
        region = np.searchsorted(self.breaks, channels, side="right")
        apart = (np.diff(channels) > 1) | (np.diff(region) > 0)
        return Grid(self.values[channels], tuple((np.flatnonzero(apart) + 1).tolist()))

    def difference(self, other: Array) -> str | None:
        """Name the first way in which another ascending axis is not this one."""
        ours = self.values
        if len(other) != len(ours):
            return (
                f"it has {len(other)} points from {other[0]:g} to {other[-1]:g}, and the "
                f"model's has {len(ours)} from {ours[0]:g} to {ours[-1]:g}"
            )
        off = np.abs(other - ours) > self.tolerance
        if not off.any():
            return None
        first = int(off.argmax())
        return (
            f"point {first + 1} from the low end is at {other[first]:.10g}, "
            f"and the model's is at {ours[first]:.10g}"
        )


def ascending(axis: ArrayLike) -> tuple[Array, slice]:
    """Give the axis in ascending order, and the slice that puts channels in that order."""
    values = as_numbers(axis, "axis")
    if values.ndim != 1 or not values.size or not np.isfinite(values).all():
        raise InputError("The axis must be one list of finite numbers, one for each channel.")
    order = slice(None, None, -1 if values[0] > values[-1] else 1)
    values = values[order].copy()
    stalled = values[1:] <= values[:-1]
    if stalled.any():
        raise InputError(
            f"The axis repeats a point or turns round at {values[stalled.argmax()]:g}. "
            "Sort the channels, and give each point once."
        )
    return values, order


def oriented(X: ArrayLike, axis: ArrayLike) -> tuple[Array, Array]:
    """Give spectra and their axis with the axis ascending."""
    values, order = ascending(axis)
    return np.ascontiguousarray(as_spectra(X, len(values))[:, order]), values


class Interpolation:
    """Linear interpolation from one grid to another. It never extrapolates or bridges a gap."""

    def __init__(self, source: Grid, target: Grid) -> None:
        known, wanted, slack = source.values, target.values, target.tolerance
        covered = np.zeros(len(wanted), dtype=bool)
        for region in source.regions:
            covered |= (wanted >= known[region][0] - slack) & (wanted <= known[region][-1] + slack)
        if len(known) < 2 or not covered.all():
            raise InputError(
                f"The axis ({known[0]:g} to {known[-1]:g}) does not cover "
                f"{wanted[covered.argmin()]:g}, and resampling never extrapolates. "
                f"The spectra must cover {wanted[0]:g} to {wanted[-1]:g} without a gap."
            )
        self.left = np.clip(np.searchsorted(known, wanted, side="right") - 1, 0, len(known) - 2)
        self.share = np.clip((wanted - known[self.left]) / np.diff(known)[self.left], 0, 1)

    def __call__(self, X: Array) -> Array:
        return X.take(self.left, axis=1) * (1 - self.share) + (
            X.take(self.left + 1, axis=1) * self.share
        )
