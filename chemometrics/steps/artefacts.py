"""Steps that remove what the sample did not cause: cosmic rays and water vapour."""

from dataclasses import field
from typing import ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from spectrail.chemometrics.arrays import FLAT_TOLERANCE, Array
from spectrail.chemometrics.configurable import learned
from spectrail.chemometrics.steps.base import Step
from spectrail.chemometrics.steps.baselines import polynomial_basis

MAD_TO_DEVIATION = 1.4826


class Despike(Step, name="despike"):
    """Replace narrow spikes by the running median.

    A spike stands `threshold` noise deviations above the median of its window, and also stands
    higher above it than the rest of the window spreads, which the top of a real band does not.
    """

    window: int = 7
    threshold: float = 8.0

    def check(self) -> None:
        self.require(5 <= self.window <= 51 and self.window % 2, "the window must be odd, 5 to 51")
        self.require(self.threshold > 0, "the threshold must be above 0")

    def prepare(self) -> None:
        super().prepare()
        self.require_points(self.window, "Use a shorter window")

    def apply(self, X: Array) -> Array:
        half = self.window // 2
        result = X.copy()
        for region in self.grid_.regions:
            for spectrum in result[:, region]:
                padded = np.pad(spectrum, half, mode="reflect")
                ordered = np.sort(sliding_window_view(padded, self.window), axis=1)
                median = ordered[:, half]
                noise = MAD_TO_DEVIATION * np.median(np.abs(np.diff(spectrum, 2))) / np.sqrt(6)
                allowed = self.threshold * noise + 2 * (median - ordered[:, 0])
                np.copyto(spectrum, median, where=spectrum - median > allowed)
        return result


class WaterVapour(Step, name="water_vapour"):
    """Subtract water vapour, scaled on a band where only vapour absorbs.

    The vapour spectrum is learned from the training rows, as what varies with the lines in that
    band. To use a measured one, give it as `vapour`, on the same axis.
    """

    low: float = 1935.0
    high: float = 1956.0
    vapour: ArrayLike | None = field(default=None, kw_only=True, repr=False)
    spectrum_: Array = learned()
    learns: ClassVar[bool] = True
    affine: ClassVar[bool] = True

    def prepare(self) -> None:
        super().prepare()
        self.band_ = self.grid_.between(self.low, self.high)
        self.require(len(self.band_) >= 4, "the band needs at least 4 channels")
        self.line_ = polynomial_basis(self.grid_.values[self.band_], 1)

    def _lines(self, X: Array) -> Array:
        band = X[..., self.band_]
        return band - band @ self.line_ @ self.line_.T

    def learn(self, X: Array) -> None:
        if self.vapour is not None:
            measured = np.asarray(self.vapour, dtype=np.float64)
            self.require(measured.shape == X.shape[1:], "vapour needs one value for each channel")
            self.spectrum_ = measured[self.order_]
            return
        centred = X - X.mean(axis=0)
        amounts, sizes, _ = np.linalg.svd(self._lines(centred), full_matrices=False)
        varies = sizes[0] > FLAT_TOLERANCE * np.linalg.norm(X)
        self.spectrum_ = amounts[:, 0] @ centred * varies

    def apply(self, X: Array) -> Array:
        lines = self._lines(self.spectrum_)
        amounts = self._lines(X) @ lines / (lines @ lines or 1.0)
        return X - np.outer(amounts, self.spectrum_)
