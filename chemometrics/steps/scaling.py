"""Steps that weight channels."""

from typing import ClassVar

import numpy as np

from spectrail.chemometrics.arrays import Array
from spectrail.chemometrics.configurable import learned
from spectrail.chemometrics.steps.base import Step

CONSTANT_VARIANCE = 1e-12


def inverse_variances(variances: Array, means: Array) -> Array:
    """Give 1/variance along the last axis, and 0 for a channel that only rounding moves."""
    floor = CONSTANT_VARIANCE * variances.mean(axis=-1, keepdims=True) + 1e-24 * means**2
    weights: Array = np.divide(1, variances, out=np.zeros_like(variances), where=variances > floor)
    return weights


class Autoscale(Step, name="autoscale"):
    """Centre each channel and divide by its deviation (n - 1) over the training rows."""

    mean_: Array = learned()
    weights_: Array = learned()
    learns: ClassVar[bool] = True
    affine: ClassVar[bool] = True

    def learn(self, X: Array) -> None:
        self.mean_ = X.mean(axis=0)
        variances = ((X - self.mean_) ** 2).sum(axis=0) / max(len(X) - 1, 1)
        self.weights_ = np.sqrt(inverse_variances(variances, self.mean_))

    def apply(self, X: Array) -> Array:
        return (X - self.mean_) * self.weights_
