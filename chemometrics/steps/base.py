"""The base of every preprocessing step."""

from dataclasses import field
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from spectrail.chemometrics.arrays import (
    Array,
    as_spectra,
    finite_rows,
    refuse_non_finite,
    refuse_rows,
)
from spectrail.chemometrics.axes import Grid, ascending
from spectrail.chemometrics.configurable import Configurable


class Step(Configurable, kind="step"):
    """A scikit-learn transformer that knows its axis. The output's axis is always ascending.

    Without `axis`, channels are numbered from 0. A subclass gives `apply`, and marks a spectrum
    that it cannot treat with NaN.
    """

    axis: Grid | ArrayLike | None = field(default=None, kw_only=True, repr=False)

    learns: ClassVar[bool] = False
    """Whether the result depends on the training rows, so that each fold must fit it again."""
    needs_even_axis: ClassVar[bool] = False
    affine: ClassVar[bool] = False
    """Whether `apply` is a fixed matrix and offset, which coefficients can take in."""

    def learn(self, X: Array) -> None:
        """Find the learned state from training rows."""

    def apply(self, X: Array) -> Array:
        """Transform rows on the ascending axis, without checks and without changing `X`."""
        raise NotImplementedError

    def widen(self, X: Array, y: Array) -> tuple[Array, Array]:
        """Add rows to the training side."""
        return X, y

    def prepare(self) -> None:
        if isinstance(self.axis, Grid):
            self.grid_, self.order_ = self.axis, slice(None)
        elif self.axis is None:
            self.grid_ = Grid(np.arange(self.n_features_in_, dtype=np.float64))
            self.order_ = slice(None)
        else:
            values, self.order_ = ascending(self.axis)
            self.grid_ = Grid.of(values)
        self.n_features_in_: int = len(self.grid_)
        self.output_grid_ = self.grid_
        self.require(
            not self.needs_even_axis or self.grid_.is_even,
            "the axis is unevenly spaced. Put resample before it",
        )

    def require_points(self, points: int, remedy: str) -> None:
        shortest = min(region.stop - region.start for region in self.grid_.regions)
        self.require(
            shortest >= points,
            f"a region of the axis has only {shortest} points where {points} are needed. {remedy}",
        )

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        self.check()
        self.n_features_in_ = as_spectra(X).shape[1]
        self.prepare()
        self.learn(self._checked(X))
        return self

    def transform(self, X: ArrayLike) -> Array:
        self.require(hasattr(self, "grid_"), "nothing is fitted yet. Call fit first")
        with np.errstate(all="ignore"):
            result = self.apply(self._checked(X))
        refuse_rows(~finite_rows(result), f"it is flat, so {self} cannot scale it")
        return result

    def fit_transform(self, X: ArrayLike, y: ArrayLike | None = None) -> Array:
        return self.fit(X, y).transform(X)

    def _checked(self, X: ArrayLike) -> Array:
        spectra = as_spectra(X, self.n_features_in_)
        refuse_non_finite(spectra)
        return np.ascontiguousarray(spectra[:, self.order_])

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags, TransformerTags

        return Tags(None, TargetTags(required=False), transformer_tags=TransformerTags())
