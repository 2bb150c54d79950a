"""Steps that remove the gain and offset of each spectrum."""

import numpy as np

from spectrail.chemometrics.arrays import Array, is_flat
from spectrail.chemometrics.steps.base import Step


class SNV(Step, name="snv"):
    """Standard normal variate: centre each spectrum and divide by its deviation (n - 1)."""

    def apply(self, X: Array) -> Array:
        centred: Array = X - X.mean(axis=1, keepdims=True)
        deviation = np.sqrt(np.vecdot(centred, centred) / (X.shape[1] - 1))
        deviation[is_flat(X) | np.isinf(deviation)] = np.nan
        centred /= deviation[:, None]
        return centred
