"""Figures of merit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import TypedDict

from spectrail.chemometrics.arrays import Array, as_numbers, as_references, root_mean_square
from spectrail.errors import InputError


@dataclass(frozen=True)
class Accuracy:
    """Errors are predicted - reference. A figure that the rows cannot give is None."""

    rows: int
    rmse: float
    bias: float
    sep: float | None
    """The deviation of the errors, with n - 1."""
    rpd: float | None
    r2: float | None
    """1 - SSE/SST."""
    slope: float | None
    """Of predicted on reference."""


class AccuracyFields(TypedDict):
    """`Accuracy` as JSON."""

    rows: int
    rmse: float
    bias: float
    sep: float | None
    rpd: float | None
    r2: float | None
    slope: float | None


class LabelError(TypedDict):
    rows: int
    rmse: float
    bias: float


def figures_of_merit(predicted: ArrayLike, reference: ArrayLike) -> Accuracy:
    values = as_numbers(predicted, "predictions").ravel()
    if not values.size or not np.isfinite(values).all():
        raise InputError(
            "Figures of merit need finite predictions. Leave out the rejected spectra."
        )
    y = as_references(reference, len(values))
    errors = values - y
    sep = float(errors.std(ddof=1)) if len(y) > 1 else None
    varies = np.ptp(y) > 0
    return Accuracy(
        rows=len(y),
        rmse=root_mean_square(errors),
        bias=float(errors.mean()),
        sep=sep,
        rpd=float(y.std(ddof=1) / sep) if sep else None,
        r2=float(1 - np.mean(errors**2) / y.var()) if varies else None,
        slope=float((y - y.mean()) @ values / (len(y) * y.var())) if varies else None,
    )


def errors_by_label(errors: Array, labels: Sequence[str]) -> dict[str, LabelError]:
    names, codes, rows = np.unique(labels, return_inverse=True, return_counts=True)
    rmse, bias = np.sqrt(np.bincount(codes, errors**2) / rows), np.bincount(codes, errors) / rows
    return {
        str(name): {"rows": int(rows[n]), "rmse": float(rmse[n]), "bias": float(bias[n])}
        for n, name in enumerate(names)
    }
