"""How good batches run: their mean spectrum along process time, and PCA of what is left."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from spectrail.chemometrics.arrays import Array, Indices, Mask
from spectrail.chemometrics.axes import Grid
from spectrail.chemometrics.diagnostics.domain import Domain
from spectrail.chemometrics.process.isolation import Isolation
from spectrail.chemometrics.steps.recipe import Recipe
from spectrail.errors import InputError

MOST_KNOTS = 30
LEAST_SPREAD = 0.1
"""A share of the overall spread, for times at which the good batches happen to agree."""
FOREST_TREES = 64


class Departures(NamedTuple):
    scores: Array
    """(rows, components), in standard deviations of the good batches."""
    t2: Array
    q: Array
    isolation: Array


def _place(knots: Array, times: Array) -> tuple[Indices, Array]:
    """Give the knot to the left of each time, and the share of the way to the next."""
    position = np.interp(times, knots, np.arange(len(knots)))
    left = np.minimum(position.astype(np.intp), len(knots) - 2)
    return left, position - left


def knot_weights(knots: Array, times: Array) -> Array:
    """Give (rows, knots): each row's weights on the two knots around its time."""
    left, share = _place(knots, times)
    weights, rows = np.zeros((len(times), len(knots))), np.arange(len(times))
    weights[rows, left], weights[rows, left + 1] = 1 - share, share
    return weights


def choose_knots(times: Array, batches: Indices) -> Array:
    """Give no more knots than a usual batch has times, so that several batches settle each."""
    counts = [len(np.unique(times[batches == batch])) for batch in np.unique(batches)]
    shares = np.linspace(0, 1, int(np.clip(np.median(counts), 2, MOST_KNOTS)))
    return np.unique(np.quantile(times, shares, method="inverted_cdf"))


@dataclass(frozen=True, eq=False)
class Trajectory:
    """`means` (knots, channels) and `spreads` (knots,) are joined by straight lines in time."""

    recipe: Recipe
    knots: Array
    means: Array
    spreads: Array
    domain: Domain
    forest: Isolation

    @classmethod
    def fit(
        cls, recipe: Recipe, X: Array, times: Array, batches: Indices, components: int | None
    ) -> "Trajectory":
        recipe = recipe.fit(X, times)[0]
        X, knots = recipe.apply(X), choose_knots(times, batches)
        if len(knots) < 2:
            raise InputError(
                "The good batches' spectra all have one process time, so there is no course to "
                "follow. Choose another time."
            )
        hats = knot_weights(knots, times)
        # Every knot is some row's time, so these normal equations have full rank.
        means = np.asarray(np.linalg.solve(hats.T @ hats, hats.T @ X))
        deviations = X - hats @ means
        squares = np.vecdot(deviations, deviations)
        if not squares.mean() > 1e-20 * np.vecdot(X, X).mean():
            raise InputError(
                "The good batches do not differ from each other, so no limit can be set. "
                "Check that they are not copies of one batch."
            )
        spreads = np.sqrt(
            np.maximum(squares @ hats / hats.sum(axis=0), LEAST_SPREAD**2 * squares.mean())
        )
        deviations /= (hats @ spreads)[:, None]
        domain = Domain.by_pca(deviations, components)
        forest = Isolation(trees=FOREST_TREES).grown_on(_project(domain, deviations)[0])
        return cls(recipe, knots, means, spreads, domain, forest)

    def covers(self, times: Array) -> Mask:
        """Tell which times good batches have seen, give or take half a step."""
        knots = self.knots
        early, late = 1.5 * knots[0] - 0.5 * knots[1], 1.5 * knots[-1] - 0.5 * knots[-2]
        return np.asarray((times >= early) & (times <= late))

    def deviations(self, X: Array, times: Array) -> Array:
        left, share = _place(self.knots, times)
        usual = self.means[left] * (1 - share[:, None]) + self.means[left + 1] * share[:, None]
        spread = np.interp(times, self.knots, self.spreads)
        return np.asarray((self.recipe.apply(X) - usual) / spread[:, None])

    def departures(self, X: Array, times: Array) -> Departures:
        features, t2, q = _project(self.domain, self.deviations(X, times))
        return Departures(features[:, :-1], t2, q, self.forest.oddness(features))

    def lock(self, arrays: dict[str, Array]) -> dict[str, Any]:
        grid = self.recipe.grid
        arrays.update(axis=grid.values, knots=self.knots, means=self.means, spreads=self.spreads)
        arrays |= {f"domain.{f.name}": getattr(self.domain, f.name) for f in fields(Domain)}
        return {
            "axis_breaks": list(grid.breaks),
            "recipe": self.recipe.lock("recipe", arrays),
            "forest": self.forest.lock("forest", arrays),
        }

    @classmethod
    def unlock(cls, description: Mapping[str, Any], arrays: Mapping[str, Array]) -> "Trajectory":
        grid = Grid(arrays["axis"], tuple(description["axis_breaks"]))
        return cls(
            Recipe.unlock(description["recipe"], "recipe", arrays, grid),
            arrays["knots"],
            arrays["means"],
            arrays["spreads"],
            Domain(**{f.name: arrays[f"domain.{f.name}"] for f in fields(Domain)}),
            Isolation.unlock(description["forest"], "forest", arrays),
        )


def _project(domain: Domain, deviations: Array) -> tuple[Array, Array, Array]:
    """Give what the forest sees (the standard scores, then the root of Q), T² and Q."""
    scores, _, t2, q = domain.distances(deviations)
    return np.column_stack([scores / np.sqrt(domain.variances), np.sqrt(q)]), t2, q
