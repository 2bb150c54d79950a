"""Regression on latent components."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from spectrail.chemometrics.arrays import Array
from spectrail.chemometrics.configurable import learned
from spectrail.chemometrics.diagnostics.domain import Domain, principal_axes
from spectrail.chemometrics.models.base import LinearModel, Option
from spectrail.chemometrics.models.batched_pls import extract_components, rounding_floor

MAX_COMPONENTS = 20
MAX_SET_COMPONENTS = 1000


class LatentModel(LinearModel):
    """A linear model with scores of its own. Components are capped at the rank."""

    components: int | None = None
    components_: int = learned()

    choices: ClassVar[dict[str, Sequence[float]]] = {"components": range(1, MAX_COMPONENTS + 1)}
    tolerance: ClassVar[float] = 1.0

    def check(self) -> None:
        self.require(self.setting("components") >= 1, "there must be at least 1 component")
        self.require(
            self.setting("components") <= MAX_SET_COMPONENTS,
            f"there may be at most {MAX_SET_COMPONENTS} components",
        )

    def extract(self, centred: Array, y: Array, mean: Array, most: int) -> tuple[Domain, Array]:
        """Give the components, and the slope of y on each one's scores."""
        raise NotImplementedError

    def slopes(self, centred: Array, y: Array, mean: Array) -> Array:
        most = min(self.setting("components"), len(y) - 1, len(mean))
        self.domain_, self.y_loadings_ = self.extract(centred, y, mean, most)
        self.components_ = len(self.y_loadings_)
        return self.y_loadings_ @ self.domain_.rotations

    def predict_options(self, options: list[Option], X: Array, y: Array, new: Array) -> Array:
        counts = [option["components"] for option in options]
        model = self.fitted(X, y, components=max(counts))
        scores = model.domain_.rotations @ (new - model.domain_.mean).T
        terms = np.vstack([np.full(len(new), y.mean()), scores * model.y_loadings_[:, None]])
        return terms.cumsum(axis=0)[np.minimum(counts, model.components_)]

    def domain(self, X: Array, y: Array, components: int | None = None) -> Domain:
        return self.fitted(X, y).domain_


class PLS(LatentModel, name="pls"):
    """Partial least squares, centred and not scaled."""

    vip_: Array = learned()

    def extract(self, centred: Array, y: Array, mean: Array, most: int) -> tuple[Domain, Array]:
        floor = rounding_floor(np.vecdot(centred, centred), mean, np.ones((1, len(y))))
        found = extract_components(
            lambda r: r @ centred.T @ centred, (y @ centred)[None], np.array([y @ y]), floor, most
        )
        kept = found.score_squares[0] > 0
        squares, y_loadings = found.score_squares[0, kept], found.y_loadings[0, kept]
        explained = y_loadings**2 * squares
        self.vip_ = np.sqrt(len(mean) * (explained / explained.sum()) @ found.weights[0, kept] ** 2)
        rotations, loadings = found.rotations[0, kept], found.loadings[0, kept]
        variances = squares / (len(y) - 1)
        return Domain(mean, np.ones(len(mean)), rotations, loadings, variances), y_loadings


class PCR(LatentModel, name="pcr"):
    """Principal component regression."""

    def extract(self, centred: Array, y: Array, mean: Array, most: int) -> tuple[Domain, Array]:
        squares, loadings = principal_axes(centred, most)
        domain = Domain(mean, np.ones(len(mean)), loadings, loadings, squares / (len(y) - 1))
        return domain, loadings @ (y @ centred) / squares
