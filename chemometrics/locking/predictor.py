"""Fitted recipes, a model on their output, and its domain."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spectrail.chemometrics.arrays import Array
from spectrail.chemometrics.calibration.tuning import Member, Tick, no_tick
from spectrail.chemometrics.diagnostics.domain import Domain
from spectrail.chemometrics.folds import Folds
from spectrail.chemometrics.models import Model
from spectrail.chemometrics.models.linear import Average
from spectrail.chemometrics.steps.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Predictor:
    """With several recipes, the model and domain take their outputs end to end."""

    recipes: tuple[Recipe, ...]
    model: Model
    domain: Domain

    @classmethod
    def fit(cls, members: Sequence[Member], X: Array, y: Array) -> "Predictor":
        fits = [member.recipe.fit(X, y) for member in members]
        models = [m.model.fitted(*rows) for m, (_, *rows) in zip(members, fits, strict=True)]
        model = models[0] if len(models) == 1 else Average.of(models, [m.weight for m in members])
        return cls(tuple(fit[0] for fit in fits), model, _domain(members, fits))

    def preprocess(self, X: Array) -> Array:
        return np.hstack([recipe.apply(X) for recipe in self.recipes])

    def predict(self, X: Array) -> Array:
        return self.model.apply(self.preprocess(X))


def _domain(
    members: Sequence[Member],
    fits: Sequence[tuple[Recipe, Array, Array]],
    components: int | None = None,
) -> Domain:
    if len(members) == 1:
        return members[0].model.domain(*fits[0][1:], components)
    rows = min(len(inputs) for _, inputs, _ in fits)
    blocks = [inputs[:rows] for _, inputs, _ in fits]
    # Each member gets the same total variance, whatever the unit of its output.
    weights = [np.full(b.shape[1], (b.var(axis=0).sum() or 1.0) ** -0.5) for b in blocks]
    return Domain.by_pca(np.hstack(blocks), components, np.concatenate(weights))


def held_out_distances(
    members: Sequence[Member],
    X: Array,
    y: Array,
    folds: Folds,
    components: int,
    tick: Tick = no_tick,
) -> tuple[Array, Array]:
    """Give T² and the residuals of each test cell, in a domain fitted without its group."""
    stages = [member.recipe.split_at_learning() for member in members]
    prepared = [(rowwise.apply(X), learning) for rowwise, learning in stages]
    pieces = []
    for train, test in zip(folds.train, folds.test, strict=True):
        fits = [learning.fit(inputs[train], y[train]) for inputs, learning in prepared]
        new = [fit[0].apply(inputs[test]) for fit, (inputs, _) in zip(fits, prepared, strict=True)]
        pieces.append(_domain(members, fits, components).distances(np.hstack(new)))
        tick(len(pieces) / len(folds))
    return np.concatenate([p.t2 for p in pieces]), np.vstack([p.residuals for p in pieces])
