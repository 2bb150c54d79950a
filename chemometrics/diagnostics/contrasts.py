"""How rows with a trait differ from those without, when only whole batches are independent.

A trait is compared between batches (their means against their shares of it) and within them (each
batch's rows with it against those without). The two scores are joined by their information. Chance
is found by permuting the batches' means and flipping the sign of each batch's own contrast, and
the largest score of each draw allows for the number of traits (Westfall and Young's max-T).
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectrail.chemometrics.arrays import Array

Labels = NDArray[np.intp]

DRAWS = 9_999
LEAST_MIXED = 3  # batches that hold both sides of a trait, for a comparison within them

_DRAWS_AT_ONCE = 1000
_ROUNDS = 8
_RATIOS = np.geomspace(0.01, 100, 17)
_TINY = 1e-9


def numbered(labels: Any) -> Labels:
    """Give each distinct label a number from 0 up, in sorted order."""
    return np.unique(labels, return_inverse=True)[1]


def means_by(labels: Labels, values: Array) -> Array:
    return np.asarray(np.bincount(labels, values) / np.bincount(labels))


def _ratio(above: Any, below: Any) -> Array:
    """Divide, giving 0 where there is nothing to divide by."""
    return np.asarray(above / np.where(below > 0, below, np.inf))


def relative_variances(by_sample: Array, batches: Labels, means: Array) -> Array:
    """Give the variance of each batch's mean, which is larger with fewer samples, over their mean.

    `means` are the batches' means, less what is already explained.
    """
    scatter = np.sum((by_sample - means_by(batches, by_sample)[batches]) ** 2)
    sampling = scatter / max(len(batches) - len(means), 1) / np.bincount(batches)
    if not sampling.any():
        return np.ones(len(means))
    whole = sampling + np.var(means)
    for _ in range(_ROUNDS):  # of the restricted likelihood's equation for the batches' own part
        weights = whole.min() / whole
        excess = (means - np.average(means, weights=weights)) ** 2 - sampling
        own = np.average(excess, weights=weights**2) + 1 / np.sum(1 / whole)
        # It has a floor, or a chance low estimate would let one long batch decide.
        whole = sampling + max(own, sampling.mean() / 4)
    return np.asarray(whole / whole.mean())


@lru_cache(maxsize=4)
def _draws(batches: int) -> tuple[NDArray[np.int16], NDArray[np.int8]]:
    """Give orders of the batches, and signs for them. The seed is fixed, so that results repeat."""
    random = np.random.default_rng(0)
    orders = random.permuted(np.tile(np.arange(batches, dtype=np.int16), (DRAWS, 1)), axis=1)
    return orders, 2 * random.integers(2, size=orders.shape, dtype=np.int8) - 1


class TraitTable:
    """Which rows have which traits, and how rows nest in samples and samples in batches.

    Parameters
    ----------
    traits : sparse (rows, traits), from 0 to 1
    batches, samples : (rows,), any labels
    """

    def __init__(self, traits: Any, batches: Any, samples: Any) -> None:
        from scipy import sparse

        self.traits = sparse.csc_array(traits, dtype=float)
        self.batches, self.samples = numbered(batches), numbered(samples)
        self.sizes = np.bincount(self.batches)
        self.batch_of_sample = self.batches[np.unique(self.samples, return_index=True)[1]]
        self.shares = self.totals(np.ones(len(self.batches))) / self.sizes[:, None]
        squares = (self._summing(np.ones(len(self.batches))) @ self.traits.power(2)).toarray()
        spread = squares - self.sizes[:, None] * self.shares**2
        mixed = spread > _TINY * self.sizes[:, None]
        self.spread = spread * (mixed & (mixed.sum(axis=0) >= LEAST_MIXED))

    def _summing(self, values: Array) -> Any:
        from scipy import sparse

        return sparse.csr_array((values, (self.batches, np.arange(len(values)))))

    def totals(self, values: Array) -> Array:
        """Sum the values of each trait's rows in each batch, as (batches, traits)."""
        return np.asarray((self._summing(values) @ self.traits).toarray())

    def columns(self, traits: Sequence[int]) -> Array:
        return np.asarray(self.traits[:, list(traits)].toarray())

    def deviations(self, traits: Sequence[int]) -> Array:
        """Give these traits less their batch's share, or 0 for those that few batches mix."""
        chosen = list(traits)
        centred = self.columns(chosen) - self.shares[:, chosen][self.batches]
        return np.asarray(centred * self.spread[:, chosen].any(axis=0))


def deviance(design: TraitTable, values: Array, traits: Sequence[int]) -> float:
    """Give minus twice the log likelihood of a bias for each trait and a level for each batch.

    It sees what the scores do not: whether the values step where a trait changes in mid-batch.
    """
    batch = design.batch_of_sample
    columns = (np.ones(len(values)), *design.columns(traits).T, values)
    table = np.column_stack([means_by(design.samples, column) for column in columns])
    sizes = np.bincount(batch)
    means = np.column_stack([means_by(batch, column) for column in table.T])

    def at(ratio: float) -> float:
        """`ratio` is the variance between batches over that within them."""
        whitened = table - (means * (1 - (1 + ratio * sizes) ** -0.5)[:, None])[batch]
        X, y = whitened[:, :-1], whitened[:, -1]
        left = y - X @ np.linalg.lstsq(X, y)[0]
        squares = max(left @ left, _TINY**2 * (y @ y))
        return float(len(y) * np.log(squares) + np.log1p(ratio * sizes).sum())

    return min(map(at, _RATIOS))


class Contrasts:
    """Every trait's score for one measure, after allowing for the `given` traits."""

    def __init__(self, design: TraitTable, values: Array, given: Sequence[int] = ()) -> None:
        self.design, self._given = design, list(given)
        self._noise = _TINY**2 * float(values @ values)  # a sum of squares that is only rounding
        means = means_by(design.batches, values)
        between = self._between(values, means)
        within = self._within(values - means[design.batches])
        self._weights = np.sqrt(_ratio(np.array([between, within]), between + within))
        self.testable = between + within > 0
        self.scores: Array = self._joined(self._means[None], self._sums.sum(axis=0))[0]

    def _between(self, values: Array, means: Array) -> Array:
        """Prepare the comparison of batches, and return each trait's information in it."""
        design, shares = self.design, self.design.shares
        known = np.column_stack([np.ones(len(means)), shares[:, self._given]])
        unexplained = means - known @ np.linalg.lstsq(known, means)[0]
        by_sample = means_by(design.samples, values)
        scale = relative_variances(by_sample, design.batch_of_sample, unexplained) ** -0.5
        vectors, sizes, _ = np.linalg.svd(known * scale[:, None], full_matrices=False)
        self._basis = basis = vectors[:, sizes > _TINY * sizes[0]]
        self._freedom = len(means) - basis.shape[1]
        self._means, self._shares = (
            each - basis @ (basis.T @ each) for each in (means * scale, shares * scale[:, None])
        )
        squares = np.sum(self._shares**2, axis=0)
        self._share_squares = squares * (squares > _TINY) * (self._freedom > 1)
        total = self._means @ self._means
        return _ratio(self._share_squares * self._freedom, total * (total > self._noise))

    def _within(self, deviations: Array) -> Array:
        """Prepare the comparison inside batches, and return each trait's information in it."""
        design = self.design
        self._known = known = design.deviations(self._given)
        inverse, crossed = np.linalg.pinv(known.T @ known), (design.traits.T @ known).T
        self._slopes = inverse @ crossed
        self._rows = rows = deviations - known @ (inverse @ (known.T @ deviations))
        self._sums = design.totals(rows)
        for column, slopes in zip(known.T, self._slopes, strict=True):
            self._sums -= np.outer(np.bincount(design.batches, column * rows), slopes)
        whole = design.spread.sum(axis=0)
        left = whole - np.sum(crossed * self._slopes, axis=0)
        left *= (whole > 0) & (left > _TINY * whole) & (rows @ rows > self._noise)
        scatter = _ratio(np.bincount(design.batches, rows**2), design.sizes - 1)
        # A rare flag misses a rare trait in batch after batch, and those sums all have one sign.
        # So the variance is at least what shuffling the rows of each batch would give.
        shuffled = scatter @ design.spread * _ratio(left, whole)
        self._sum_variance = np.maximum(np.sum(self._sums**2, axis=0), shuffled)
        return _ratio(left**2, self._sum_variance)

    def _joined(self, means: Array, sums: Array) -> Array:
        left = np.sum(means**2, axis=1) - np.sum((means @ self._basis) ** 2, axis=1)
        between = _ratio(means, np.sqrt(_ratio(left.clip(0), self._freedom))[:, None])
        between = between @ _ratio(self._shares * self._weights[0], np.sqrt(self._share_squares))
        return between + sums * _ratio(self._weights[1], np.sqrt(self._sum_variance))

    @cached_property
    def _extremes(self) -> Array:
        """The lowest and the highest score of each draw, as (2, draws)."""
        sums = self._sums * np.sqrt(_ratio(self._sum_variance, np.sum(self._sums**2, axis=0)))
        orders, signs = _draws(len(self._means))
        parts = (slice(at, at + _DRAWS_AT_ONCE) for at in range(0, DRAWS, _DRAWS_AT_ONCE))
        drawn = (self._joined(self._means[orders[part]], signs[part] @ sums) for part in parts)
        return np.hstack([(scores.min(axis=1), scores.max(axis=1)) for scores in drawn])

    def p(self, trait: int, *, excess: bool = False) -> float:
        """Give the chance that any trait scores as far from 0 or, for an `excess`, as high."""
        score = self.scores[trait] if excess else abs(self.scores[trait])
        chance = self._extremes[1] if excess else np.abs(self._extremes).max(axis=0)
        return float(1 + np.sum(chance >= score - 1e-7)) / (1 + DRAWS)

    def estimate(self, trait: int) -> tuple[float, float]:
        """Give a trait's difference, and the half width of its 95 % interval."""
        from scipy import stats

        parts = (self._between_estimate, self._within_estimate)
        used = [part(trait) for part, on in zip(parts, self._weights[:, trait], strict=True) if on]
        slopes, variances, freedoms = np.array(used).T
        variances = variances.clip(self._noise)
        weights = 1 / variances / np.sum(1 / variances)
        freedom = 1 / np.sum(weights**2 / freedoms)  # Satterthwaite's
        half = stats.t.ppf(0.975, freedom) * np.sum(1 / variances) ** -0.5
        return float(weights @ slopes), float(half)

    def _between_estimate(self, trait: int) -> tuple[float, float, float]:
        shares, squares = self._shares[:, trait], self._share_squares[trait]
        slope, freedom = shares @ self._means / squares, self._freedom - 1
        return slope, np.sum((self._means - slope * shares) ** 2) / freedom / squares, freedom

    def _within_estimate(self, trait: int) -> tuple[float, float, float]:
        design = self.design
        column = design.deviations([trait])[:, 0] - self._known @ self._slopes[:, trait]
        squares, mixed = column @ column, np.count_nonzero(design.spread[:, trait])
        slope = column @ self._rows / squares
        errors = self._rows - slope * column
        by_batch = np.sum(np.bincount(design.batches, column * errors) ** 2) * mixed / (mixed - 1)
        by_row = errors @ errors / max(len(errors) - len(design.sizes) - 1, 1) * squares
        return slope, max(by_batch, by_row) / squares**2, float(mixed - 1)
