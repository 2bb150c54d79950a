"""Quality rules on raw spectra. They are fixed beforehand and never look at a reference."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from spectrail.chemometrics.arrays import Array, Indices, Mask, as_codes
from spectrail.chemometrics.axes import Grid, oriented
from spectrail.chemometrics.configurable import Configurable
from spectrail.chemometrics.steps.baselines import polynomial_basis
from spectrail.errors import InputError


class Rule(Configurable, kind="quality rule"):
    flag: ClassVar[str]
    needs_samples: ClassVar[bool] = False
    """Such a rule screens training rows only: a single new spectrum has no replicates."""

    def judge(self, X: Array, grid: Grid, samples: Indices) -> tuple[Mask, Array]:
        """Give which rows fail, and each row's measure."""
        raise NotImplementedError

    def reason(self, measure: float) -> str:
        raise NotImplementedError


class SignalToNoise(Rule, name="snr"):
    """Refuse a spectrum whose peak, over a straight baseline, is under `limit` times its noise."""

    limit: float = 60.0
    peak_low: float = 965.0
    peak_high: float = 1180.0
    noise_low: float = 1900.0
    noise_high: float = 2000.0
    flag: ClassVar[str] = "low_snr"

    def judge(self, X: Array, grid: Grid, samples: Indices) -> tuple[Mask, Array]:
        peak = grid.between(self.peak_low, self.peak_high)
        quiet = grid.between(self.noise_low, self.noise_high)
        self.require(min(len(peak), len(quiet)) >= 4, "each band needs at least 4 channels")
        points = grid.values[peak]
        along = (points - points[0]) / (points[-1] - points[0])
        baseline = X[:, peak[:1]] * (1 - along) + X[:, peak[-1:]] * along
        line = polynomial_basis(grid.values[quiet], 1)
        noise = (X[:, quiet] - X[:, quiet] @ line @ line.T).std(axis=1, ddof=2)
        ratio = (X[:, peak] - baseline).max(axis=1) / np.maximum(noise, 1e-150)
        return ratio < self.limit, ratio

    def reason(self, measure: float) -> str:
        return f"its signal-to-noise ratio is {measure:.3g}, under the limit of {self.limit:g}"


class Saturation(Rule, name="saturation"):
    """Refuse a spectrum that reaches the detector's `limit` in at least `channels` channels."""

    limit: float
    channels: int = 1
    flag: ClassVar[str] = "saturated"

    def check(self) -> None:
        self.require(self.channels >= 1, "channels must be at least 1")

    def judge(self, X: Array, grid: Grid, samples: Indices) -> tuple[Mask, Array]:
        count = (self.limit <= X).sum(axis=1, dtype=np.float64)
        return count >= self.channels, count

    def reason(self, measure: float) -> str:
        return f"it reaches the saturation limit of {self.limit:g} in {measure:g} channel(s)"


class ReplicateOutliers(Rule, name="replicates"):
    """Leave out a scan that lies `limit` times as far from its sample's median as is usual.

    A sample is judged by its own scans alone, and needs three. One T² ellipse over so few scans
    could flag nothing, since the outlier itself would stretch it.
    """

    limit: float = 5.0
    flag: ClassVar[str] = "replicate_outlier"
    needs_samples: ClassVar[bool] = True

    def check(self) -> None:
        self.require(self.limit > 1, "the limit must be above 1")

    def judge(self, X: Array, grid: Grid, samples: Indices) -> tuple[Mask, Array]:
        ratio = np.zeros(len(X))
        for sample in np.flatnonzero(np.bincount(samples) >= 3):
            rows = samples == sample
            distances = np.linalg.norm(X[rows] - np.median(X[rows], axis=0), axis=1)
            ratio[rows] = distances / (np.median(distances) or np.inf)
        return ratio > self.limit, ratio

    def reason(self, measure: float) -> str:
        return (
            f"it lies {measure:.3g} times as far from its sample's median as the usual replicate, "
            f"over the limit of {self.limit:g}"
        )


def failures(
    rules: Sequence[Rule], X: Array, grid: Grid, samples: Indices | None
) -> dict[int, str]:
    reasons: dict[int, list[str]] = {}
    for rule in rules:
        if rule.needs_samples and samples is None:
            raise InputError(f"The quality rule {rule.name} needs the sample of each spectrum.")
        failed, measures = rule.judge(X, grid, np.arange(len(X)) if samples is None else samples)
        for row in np.flatnonzero(failed).tolist():
            reasons.setdefault(row, []).append(f"{rule.flag}: {rule.reason(measures[row])}")
    return {row: "; ".join(reasons[row]) for row in sorted(reasons)}


def screen(
    X: ArrayLike, axis: ArrayLike, rules: str, samples: ArrayLike | None = None
) -> dict[int, str]:
    """Give the reason for each row that rules such as ``snr(60), saturation(65535)`` refuse."""
    spectra, values = oriented(X, axis)
    codes = None if samples is None else as_codes(samples, len(spectra), "samples")
    return failures(Rule.parse(rules), spectra, Grid.of(values), codes)
