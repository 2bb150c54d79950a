"""An isolation forest, stored and evaluated as plain arrays like any other trees."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from spectrail.chemometrics.arrays import Array
from spectrail.chemometrics.models.trees import Ensemble


class Isolation(Ensemble, name="isolation"):
    """Scores a row by how few random splits set it apart: near 1 is odd, near 0.5 is usual."""

    offered: ClassVar[bool] = False

    def grow(self, X: Any, y: Array) -> tuple[Sequence[Any], float]:
        from sklearn.ensemble import IsolationForest

        forest = IsolationForest(n_estimators=self.trees, random_state=self.seed).fit(X)
        for grown in forest.estimators_:
            tree = grown.tree_
            tree.value[:, 0, 0] = tree.compute_node_depths() - 1 + _usual_path(tree.n_node_samples)
        return forest.estimators_, 1 / (self.trees * float(_usual_path(forest.max_samples_)))

    def grown_on(self, X: Array) -> "Isolation":
        return self.fitted(X, np.zeros(len(X)))

    def oddness(self, X: Array) -> Array:
        return np.asarray(np.exp2(-self.apply(X)))


def _usual_path(rows: Any) -> Array:
    """Give the mean depth at which a random tree isolates one of so many rows."""
    harmonic = np.log(np.maximum(rows - 1, 1)) + np.euler_gamma
    return np.asarray(np.where(rows > 2, 2 * harmonic - 2 * (rows - 1) / rows, rows - 1.0))
