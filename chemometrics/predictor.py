"""Fitted recipes, a model on their output, and its domain."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spectrail.chemometrics.arrays import Array
from spectrail.chemometrics.domain import Domain
from spectrail.chemometrics.models import Model
from spectrail.chemometrics.recipe import Recipe
from spectrail.chemometrics.tuning import Member


@dataclass(frozen=True, eq=False)
class Predictor:
    recipes: tuple[Recipe, ...]
    model: Model
    domain: Domain

    @classmethod
    def fit(cls, members: Sequence[Member], X: Array, y: Array) -> "Predictor":
        (member,) = members
        recipe, inputs, targets = member.recipe.fit(X, y)
        model = member.model.fitted(inputs, targets)
        return cls((recipe,), model, model.domain(inputs))

    def preprocess(self, X: Array) -> Array:
        return np.hstack([recipe.apply(X) for recipe in self.recipes])
