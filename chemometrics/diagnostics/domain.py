"""The space that the training spectra span, and a spectrum's distances T² and Q from it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spectrail.chemometrics.arrays import Array

EXPLAINED_SHARE = 0.99
MAX_COMPONENTS = 10


class Distances(NamedTuple):
    scores: Array
    residuals: Array
    t2: Array
    """The sum of squared scores, each over its training variance (n - 1)."""
    q: Array
    """The sum of squared residuals."""


@dataclass(frozen=True, eq=False)
class Domain:
    """Latent components of ``(X - mean) * weights``. Matrices are (components, channels)."""

    mean: Array
    weights: Array
    rotations: Array
    loadings: Array
    variances: Array

    @classmethod
    def by_pca(
        cls, X: Array, components: int | None = None, weights: Array | None = None
    ) -> "Domain":
        """Take principal components; by default those that hold 99 % of the variance."""
        mean = X.mean(axis=0)
        weights = np.ones(len(mean)) if weights is None else weights
        squares, loadings = principal_axes((X - mean) * weights, components or MAX_COMPONENTS)
        if components is None:
            total = (X.var(axis=0) * len(X)) @ weights**2
            enough = int(np.searchsorted(squares.cumsum(), EXPLAINED_SHARE * total)) + 1
            components = min(enough, max(len(X) // 5, 1))
        kept = loadings[:components]
        return cls(mean, weights, kept, kept, squares[:components] / max(len(X) - 1, 1))

    def project(self, X: Array) -> tuple[Array, Array]:
        """Give the scores, and the residual of each channel."""
        residuals = (X - self.mean) * self.weights
        scores = residuals @ self.rotations.T
        residuals -= scores @ self.loadings
        return scores, residuals

    def distances(self, X: Array) -> Distances:
        scores, residuals = self.project(X)
        t2 = scores**2 @ (1 / self.variances)
        return Distances(scores, residuals, t2, np.vecdot(residuals, residuals))

    def contributions(self, X: Array) -> tuple[Array, Array]:
        """Give each channel's share of T² and of Q. A row's shares add up to its T² and Q."""
        scores, residuals = self.project(X)
        pull = (scores / self.variances) @ self.rotations
        return pull * (X - self.mean) * self.weights, residuals**2


def principal_axes(centred: Array, most: int) -> tuple[Array, Array]:
    """Give the sums of squares and loadings of up to `most` components, capped at the rank."""
    wide = centred.shape[0] < centred.shape[1]
    squares, vectors = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    count = min(most, int((squares > 1e-13 * squares[-1]).sum()))
    squares, vectors = squares[::-1][:count], vectors.T[::-1][:count]
    loadings = vectors @ centred / np.sqrt(squares)[:, None] if wide else vectors
    # LAPACK's signs are arbitrary, and a stored model should not be.
    largest = loadings[np.arange(count), np.abs(loadings).argmax(axis=1)]
    return squares.copy(), loadings * np.sign(largest)[:, None]
