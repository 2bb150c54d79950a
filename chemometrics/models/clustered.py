"""Local models on clusters of spectra."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from spectrail.chemometrics.arrays import Array, Indices
from spectrail.chemometrics.configurable import learned
from spectrail.chemometrics.diagnostics.domain import Domain
from spectrail.chemometrics.models.base import Model, Option
from spectrail.chemometrics.models.kernel import squared_distances
from spectrail.chemometrics.models.latent import PLS

LEAST_CLUSTER = 10


def cluster(scores: Array, count: int, seed: int) -> tuple[Array, Indices]:
    """Give the k-means centres and each row's cluster, with no more clusters than distinct rows."""
    from sklearn.cluster import KMeans

    count = min(count, len(np.unique(scores.round(12), axis=0)))
    if count == 1:
        return scores.mean(axis=0, keepdims=True), np.zeros(len(scores), dtype=np.intp)
    found = KMeans(count, n_init=3, random_state=seed).fit(scores)
    labels = found.labels_.astype(np.intp)
    return np.array([scores[labels == label].mean(axis=0) for label in range(count)]), labels


class ClusteredRegression(Model, name="clustered"):
    """A PLS model for each k-means cluster of the spectra. References play no part in clustering.

    A cluster of under 10 rows takes the model of all rows.
    """

    clusters: int | None = None
    components: int | None = None
    mean_: Array = learned()
    centres_: Array = learned()
    slopes_: Array = learned()
    offsets_: Array = learned()

    choices: ClassVar[dict[str, Sequence[float]]] = {
        "clusters": [2, 3, 4],
        "components": [1, 2, 3, 5, 7, 10],
    }

    def check(self) -> None:
        self.require(min(map(self.setting, self.choices)) >= 1, "both counts must be at least 1")
        PLS(self.components).check()

    def _partition(self, X: Array, count: int) -> list[Indices]:
        """Find the centres, and give the rows that train each cluster's model."""
        space = Domain.by_pca(X)
        size = np.sqrt(space.variances.sum())
        centres, labels = cluster(space.project(X)[0] / size, count, self.seed)
        self.mean_, self.centres_ = space.mean, size * centres @ space.loadings
        members = [np.flatnonzero(labels == label) for label in range(len(centres))]
        return [rows if len(rows) >= LEAST_CLUSTER else np.arange(len(X)) for rows in members]

    def _assign(self, X: Array) -> Indices:
        return np.asarray(squared_distances(X - self.mean_, self.centres_).argmin(axis=1))

    def learn(self, X: Array, y: Array) -> None:
        local = PLS(self.setting("components"))
        models = [local.fitted(X[r], y[r]) for r in self._partition(X, self.setting("clusters"))]
        self.slopes_ = np.array([model.coef_ for model in models])
        self.offsets_ = np.array([model.intercept_ for model in models])

    def apply(self, X: Array) -> Array:
        nearest = self._assign(X)
        predicted: Array = np.vecdot(X, self.slopes_[nearest]) + self.offsets_[nearest]
        return predicted

    def predict_options(self, options: list[Option], X: Array, y: Array, new: Array) -> Array:
        predicted = np.empty((len(options), len(new)))
        trial = self.but()
        for count in {option["clusters"] for option in options}:
            same = np.flatnonzero([option["clusters"] == count for option in options])
            members = trial._partition(X, count)
            nearest = trial._assign(new)
            for label, rows in enumerate(members):
                predicted[np.ix_(same, np.flatnonzero(nearest == label))] = PLS().predict_options(
                    [options[n] for n in same], X[rows], y[rows], new[nearest == label]
                )
        return predicted
