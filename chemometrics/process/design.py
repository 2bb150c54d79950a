"""Uniform designs: tables U_n(n^s) that minimise the centred L2 discrepancy.

With z the distance of a cell centre from 1/2, the squared discrepancy (Hickernell) is
(13/12)^s - 2/n sum_i prod_k a(i,k) + 1/n² sum_ij prod_k b(i,j,k), where
a = 1 + z/2 - z²/2 and b = 1 + (z_i + z_j - |x_i - x_j|)/2.
"""

import numpy as np
from numpy.typing import ArrayLike

from spectrail.chemometrics.arrays import Array, Indices
from spectrail.errors import InputError, LimitError

MOST_RUNS = 200
MOST_FACTORS = 20

# The effort is a count of swaps priced, not a time, so that a seed always gives one table.
_SWAPS_IN_ALL = 60_000_000
_SWAPS_A_STEP = 30_000
_STEPS_A_CELL = 25


def _kernels(runs: int) -> tuple[Array, Array]:
    centres = (np.arange(runs) + 0.5) / runs
    z = np.abs(centres - 0.5)
    return 1 + z / 2 - z**2 / 2, 1 + (z[:, None] + z - np.abs(centres[:, None] - centres)) / 2


def discrepancy(levels: ArrayLike) -> float:
    """Give the squared centred L2 discrepancy of levels 1 to n (runs, factors), at cell centres."""
    columns = np.asarray(levels).T - 1
    factors, runs = columns.shape
    single, paired = _kernels(runs)
    pairs = paired[columns[:, :, None], columns[:, None, :]].prod(axis=0)
    return float((13 / 12) ** factors - 2 * single[columns].prod(axis=0).mean() + pairs.mean())


def map_levels(levels: ArrayLike, low: ArrayLike, high: ArrayLike) -> Array:
    """Map levels 1 to n linearly, so that the first and last are the bounds themselves."""
    table = np.asarray(levels)
    steps: Array = np.linspace(np.asarray(low, float), np.asarray(high, float), len(table))
    return np.take_along_axis(steps, table - 1, axis=0)


def uniform_design(runs: int, factors: int, *, seed: int = 0) -> Indices:
    """Give levels (runs, factors). Each column holds 1 to `runs` once, and the first ascends."""
    if runs < 2 or factors < 1:
        raise InputError("A design needs 2 runs or more, and 1 factor or more.")
    if not 0 <= seed < 2**32:
        raise InputError(f"The seed {seed} cannot be used. Give one from 0 to {2**32 - 1}.")
    if runs > MOST_RUNS or factors > MOST_FACTORS:
        raise LimitError(
            f"A design may have {MOST_RUNS} runs and {MOST_FACTORS} factors, not {runs} and "
            f"{factors}. Plan it in parts."
        )
    if factors == 1:
        return np.arange(1, runs + 1)[:, None]
    # RandomState's stream is frozen across NumPy releases.
    found = _tabu_search(runs, factors, np.random.RandomState(seed))
    best = min((columns.T + 1 for columns in found), key=lambda t: round(discrepancy(t), 12))
    return np.asarray(best[best[:, 0].argsort()])


def _tabu_search(runs: int, factors: int, rng: np.random.RandomState) -> Indices:
    """Advance several tables together, and give the best that each reached.

    At each step a table makes its best swap of two cells of a column, even a worsening one, and
    those cells then rest for a while. Large tables price only some columns at a step.
    """
    width = int(np.clip(_SWAPS_A_STEP // runs**2, 1, factors))
    count = int(np.clip(_SWAPS_A_STEP // (width * runs**2), 1, 16))
    steps = min(_SWAPS_IN_ALL // (count * width * runs**2), _STEPS_A_CELL * runs * factors)
    tables = rng.rand(count, factors, runs).argsort(axis=2)
    single, paired = _kernels(runs)
    a, b = single[tables], paired[tables[..., None], tables[..., None, :]]
    rest_until = np.zeros(tables.shape)
    best, least = tables.copy(), np.full(count, np.inf)
    each = np.arange(count)
    for step in range(steps):
        singles, pairs = a.prod(axis=1), b.prod(axis=1)
        now = pairs.sum(axis=(1, 2)) - 2 * runs * singles.sum(axis=1)
        better = now < least - 1e-9
        best[better], least[better] = tables[better], now[better]
        priced = (step * width + np.arange(width)) % factors
        change = _swap_prices(singles[:, None], pairs[:, None], a[:, priced], b[:, priced])
        resting = rest_until[:, priced] > step
        barred = resting[..., None] | resting[..., None, :]
        # A resting cell may still move where that beats the table's best.
        change += 1e6 * (barred & (change > (least - now - 1e-9)[:, None, None, None]))
        change[..., np.arange(runs), np.arange(runs)] = np.inf
        # Rounded, so that ties between mirror images fall alike on every processor.
        chosen = change.reshape(count, -1).astype(np.float32).argmin(axis=1)
        column, i, j = np.unravel_index(chosen, change.shape[1:])
        k = priced[column]
        tables[each, k, i], tables[each, k, j] = tables[each, k, j], tables[each, k, i]
        moved = tables[each, k]
        a[each, k], b[each, k] = single[moved], paired[moved[..., None], moved[:, None]]
        for row in (i, j):
            rest_until[each, k, row] = step + 1 + rng.randint(0, 2 + runs * factors // 8, count)
    return best


def _swap_prices(singles: Array, pairs: Array, a: Array, b: Array) -> Array:
    """Give the change in n² times the squared discrepancy for every swap (i, j) in each column.

    The other columns' product weighs this column's kernel, as in a quadratic assignment, so one
    matrix product prices all swaps.
    """
    runs = a.shape[-1]
    diagonal = np.arange(runs)
    weights = pairs / b
    own_weight, own = weights[..., diagonal, diagonal], b[..., diagonal, diagonal]
    weights[..., diagonal, diagonal] = 0.0
    # What row i would cost at row j's level, with every other row left in place.
    cost = 2 * (weights @ b + weights * (b - own[..., None, :]))
    cost += own_weight[..., None] * own[..., None, :]
    cost -= (2 * runs * singles / a)[..., None] * a[..., None, :]
    cost -= cost[..., diagonal, diagonal][..., None]
    return np.asarray(cost + cost.swapaxes(-1, -2))
