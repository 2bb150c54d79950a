"""Single samples and single batches that stand apart. These tests assume normal scatter."""

import numpy as np

from spectrail.chemometrics.arrays import Array
from spectrail.chemometrics.diagnostics.contrasts import Labels, means_by, numbered

MOST_OUTLIERS = 20

_LEAST_GROUP = 3  # of two values that differ, either may be the odd one
_LEAST_FREEDOM = 4
_VALUES_AN_OUTLIER = 8


def outlying(values: Array, groups: Labels, level: float) -> dict[int, float]:
    """Give the positions of the values that stand apart from their group, each with its p.

    The most extreme is removed in turn, and all up to the last significant one count, so that
    outliers cannot hide each other (Rosner's generalised ESD test). Each p is Bonferroni's, for
    the externally studentised residual.
    """
    from scipy import stats

    left, removed, chances = np.arange(len(values)), [], []
    for _ in range(min(max(len(values) // _VALUES_AN_OUTLIER, 1), MOST_OUTLIERS)):
        group = numbered(groups[left])
        sizes, freedom = np.bincount(group)[group], len(left) - group.max() - 2
        deviations = values[left] - means_by(group, values[left])[group]
        explained = deviations**2 * sizes / (sizes - 1).clip(1) * (sizes >= _LEAST_GROUP)
        worst, total = explained.argmax(), deviations @ deviations
        if freedom < _LEAST_FREEDOM or explained[worst] <= 1e-18 * (values @ values):
            break
        t = np.sqrt(explained[worst] * freedom / max(total - explained[worst], 1e-18 * total))
        chances.append(float(2 * stats.t.sf(t, freedom) * np.sum(sizes >= _LEAST_GROUP)))
        removed.append(int(left[worst]))
        left = np.delete(left, worst)
    least = (min(chances[at:]) for at in range(len(chances)))
    return {position: p for position, p in zip(removed, least, strict=True) if p <= level}
