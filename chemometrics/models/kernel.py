"""Methods that work on distances between spectra."""

from collections.abc import Sequence
from itertools import product
from typing import Any, ClassVar

import numpy as np

from spectrail.chemometrics.arrays import Array
from spectrail.chemometrics.configurable import learned
from spectrail.chemometrics.models.base import Model, Option

SOLVER_STEPS_PER_ROW = 200


def squared_distances(new: Array, known: Array) -> Array:
    """Give (new, known) squared Euclidean distances. Centre both first, for precision."""
    distances: Array = np.vecdot(new, new)[:, None] - 2 * new @ known.T + np.vecdot(known, known)
    return np.maximum(distances, 0)


class SVR(Model, name="svr"):
    """Support vector regression with an RBF kernel, tuned on a coarse and then a fine grid.

    C and epsilon are in deviations of y, and gamma is per total variance of X.
    """

    C: float | None = None
    gamma: float | None = None
    epsilon: float = 0.05
    mean_: Array = learned()
    support_: Array = learned()
    duals_: Array = learned()
    rate_: float = learned()
    offset_: float = learned()

    choices: ClassVar[dict[str, Sequence[float]]] = {
        "C": [1.0, 10.0, 100.0, 1000.0],
        "gamma": [0.001, 0.01, 0.1, 1.0],
    }

    def check(self) -> None:
        self.require(
            min(self.setting("C"), self.setting("gamma")) > 0, "C and gamma must be above 0"
        )
        self.require(self.epsilon >= 0, "epsilon cannot be negative")

    def finer_options(self, best: Option) -> list[Option]:
        near = [
            [best[key] * f for f in (0.4, 1, 2.5)] if getattr(self, key) is None else [best[key]]
            for key in self.choices
        ]
        finer = [dict(zip(self.choices, values, strict=True)) for values in product(*near)]
        return finer if len(finer) > 1 else []

    def _solve(self, kernel: Array, y: Array, C: float) -> tuple[Array, float]:
        """Give each row's dual coefficient, and the offset, in the unit of y."""
        import warnings

        from sklearn import config_context, svm
        from sklearn.exceptions import ConvergenceWarning

        size = y.std() or 1.0
        steps = SOLVER_STEPS_PER_ROW * len(y)
        solver: Any = svm.SVR(kernel="precomputed", C=C, epsilon=self.epsilon, max_iter=steps)
        # A setting that stops early is judged by its held-out error, like any other.
        with (
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
            config_context(assume_finite=True, skip_parameter_validation=True),
        ):
            solver.fit(kernel, (y - y.mean()) / size)
        duals = np.zeros(len(y))
        duals[solver.support_] = solver.dual_coef_[0] * size
        return duals, float(solver.intercept_[0] * size + y.mean())

    def learn(self, X: Array, y: Array) -> None:
        self.mean_ = X.mean(axis=0)
        centred = X - self.mean_
        self.rate_ = float(self.setting("gamma") / (X.var(axis=0).sum() or 1.0))
        kernel = np.exp(-self.rate_ * squared_distances(centred, centred))
        duals, self.offset_ = self._solve(kernel, y, self.setting("C"))
        self.support_, self.duals_ = centred[duals != 0], duals[duals != 0]

    def apply(self, X: Array) -> Array:
        distances = squared_distances(X - self.mean_, self.support_)
        return np.exp(-self.rate_ * distances) @ self.duals_ + self.offset_

    def predict_options(self, options: list[Option], X: Array, y: Array, new: Array) -> Array:
        mean = X.mean(axis=0)
        distances = squared_distances(np.vstack([X, new]) - mean, X - mean)
        distances /= X.var(axis=0).sum() or 1.0
        predicted = []
        for option in options:
            kernel = np.exp(-option["gamma"] * distances)
            duals, offset = self._solve(kernel[: len(X)], y, option["C"])
            predicted.append(kernel[len(X) :] @ duals + offset)
        return np.array(predicted)


class NearestNeighbours(Model, name="knn"):
    """The mean reference of the nearest training spectra."""

    neighbours: int | None = None
    mean_: Array = learned()
    spectra_: Array = learned()
    references_: Array = learned()

    choices: ClassVar[dict[str, Sequence[float]]] = {"neighbours": [25, 15, 10, 7, 5, 3, 2, 1]}

    def check(self) -> None:
        self.require(self.setting("neighbours") >= 1, "there must be at least 1 neighbour")

    def learn(self, X: Array, y: Array) -> None:
        self.mean_ = X.mean(axis=0)
        self.spectra_, self.references_ = X - self.mean_, y.copy()

    def _means(self, X: Array, counts: list[int]) -> Array:
        distances = squared_distances(X - self.mean_, self.spectra_)
        ordered = np.sort(distances, axis=1)
        means = []
        for count in counts:
            # Neighbours that tie within rounding all count, so that rounding cannot choose.
            reach = ordered[:, min(count, ordered.shape[1]) - 1] + 1e-12 * ordered[:, -1]
            near = distances <= reach[:, None]
            means.append(near @ self.references_ / near.sum(axis=1))
        return np.array(means)

    def apply(self, X: Array) -> Array:
        return self._means(X, [self.setting("neighbours")]).ravel()

    def predict_options(self, options: list[Option], X: Array, y: Array, new: Array) -> Array:
        return self.fitted(X, y)._means(new, [option["neighbours"] for option in options])
