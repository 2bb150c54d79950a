"""What the simulated processes share: their result, absorption bands and correlated noise."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spectrail.chemometrics.arrays import Array
from spectrail.errors import InputError

MOST_BATCHES = 200


@dataclass(frozen=True)
class Campaign:
    """Simulated batches: one row a spectrum, batch after batch, each in order of time.

    Attributes
    ----------
    axis : (channels,), ascending
    spectra : (rows, channels)
    batches : (rows,), the name of each row's batch
    seconds : (rows,), the time since the batch began
    truth : (rows,) or (rows, analytes), what is in the bulk, which no laboratory knows
    references : like `truth`, with the laboratory's error, and NaN where no sample was drawn
    """

    axis: Array
    spectra: Array
    batches: NDArray[np.str_]
    seconds: Array
    truth: Array
    references: Array

    @classmethod
    def join(cls, parts: Sequence["Campaign"]) -> "Campaign":
        columns = ("spectra", "batches", "seconds", "truth", "references")
        return cls(
            parts[0].axis, *(np.concatenate([getattr(p, name) for p in parts]) for name in columns)
        )


def batch_generators(batches: int, seed: int) -> list[np.random.Generator]:
    """Give each batch a stream of its own, so that more batches leave the first ones unchanged."""
    if not 1 <= batches <= MOST_BATCHES:
        raise InputError(f"Cannot simulate {batches} batches. Ask for 1 to {MOST_BATCHES}.")
    if seed < 0:
        raise InputError(f"The seed {seed} is negative. Give a whole number from 0 up.")
    return np.random.default_rng(seed).spawn(batches)


def bands(axis: Array, peaks: Iterable[tuple[float, float, float]]) -> Array:
    """Sum Gaussian bands, each given as its centre, standard deviation and height."""
    centre, width, height = np.array(list(peaks)).T
    return np.asarray(np.exp(-0.5 * ((axis[:, None] - centre) / width) ** 2) @ height)


def wander(rng: np.random.Generator, count: int, memory: float) -> Array:
    """Draw a stationary first-order autoregressive series of unit variance."""
    series = rng.standard_normal(count)
    for row in range(1, count):
        series[row] = memory * series[row - 1] + np.sqrt(1 - memory**2) * series[row]
    return series


def diffuse_absorbance(absorption: Array, scattering: Array) -> Array:
    """Give log10(1/R) of a deep powder bed, by the Kubelka-Munk relation."""
    ratio = absorption / scattering
    return np.asarray(-np.log10(1 + ratio - np.sqrt(ratio**2 + 2 * ratio)))


def assayed(truth: Array, rows: NDArray[np.intp], errors: Array) -> Array:
    """Give the truth plus the laboratory's errors at the sampled rows, and NaN elsewhere."""
    references = np.full(truth.shape, np.nan)
    references[rows] = truth[rows] + errors
    return references
