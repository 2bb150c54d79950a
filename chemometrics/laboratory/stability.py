"""Shelf life by ICH Q1E: lines for the batches, pooled as far as the data allow."""

from dataclasses import dataclass

import numpy as np

from spectrail.chemometrics.arrays import Array
from spectrail.chemometrics.laboratory.trends import Series, StabilityLimits, Trend, shortest, trend
from spectrail.errors import InputError
from spectrail.messages import option

COMMON = "common intercept and slope"
COMMON_SLOPE = "separate intercepts, common slope"
SEPARATE = "separate fits"
POOLING_LEVEL = 0.25
TREND_LEVEL = 0.01


@dataclass(frozen=True, slots=True, kw_only=True)
class Pooling:
    model: str
    slopes_p: float | None  # None for one batch
    intercepts_p: float | None  # None where the slopes differ already
    trends: list[Trend]

    @property
    def limiting(self) -> Trend:
        return shortest(self.trends)


@dataclass(frozen=True, slots=True, kw_only=True)
class OutOfTrend:
    """A result far from its batch's other results or, with no month, a slope far from the rest."""

    batch: str
    month: float | None
    value: float
    expected: float
    p: float


@dataclass(frozen=True, slots=True)
class _Lines:
    """Least squares with an intercept for each batch. Arrays have one item a batch."""

    slopes: Array
    leverage: Array  # the slope's variance over that of a result
    residuals: Array  # one for each result

    @classmethod
    def of(cls, series: Series, *, common_slope: bool = False) -> "_Lines":
        t, y = series.centred(series.t), series.centred(series.y)
        xx, xy = series.sums(t * t), series.sums(t * y)
        if common_slope:
            xx, xy = np.full_like(xx, xx.sum()), np.full_like(xy, xy.sum())
        return cls(xy / xx, 1 / xx, y - (xy / xx)[series.codes] * t)

    def squares(self, series: Series) -> float:
        return float(self.residuals @ self.residuals) + series.rounding


def _check(series: Series) -> None:
    for code, name in enumerate(series.names):
        if not np.ptp(series.t[series.codes == code]):
            raise InputError(
                f"Batch {name} has results at one time only, so it has no trend. "
                f"Add later results, or leave it out with {option('where', f'batch!={name}')}."
            )
    if len(series.t) <= 2 * len(series.names):
        raise InputError("With two results a batch, the error is unknown. Add a time point.")


def _f_test(simpler: float, fuller: float, fewer: int, freedom: int) -> float:
    from scipy.special import fdtrc

    return float(fdtrc(fewer, freedom, max(simpler - fuller, 0) / fewer / (fuller / freedom)))


def pool(series: Series, limits: StabilityLimits) -> Pooling:
    """Test slopes, then intercepts, at 0.25, and bound the lines of the model that they choose."""
    _check(series)
    rows, batches = len(series.t), len(series.names)
    together = Series([", ".join(series.names)], np.zeros_like(series.codes), series.t, series.y)
    own, parallel = _Lines.of(series), _Lines.of(series, common_slope=True)
    single, slopes_p, intercepts_p = _Lines.of(together), None, None
    model, fitted, lines, freedom = COMMON, together, single, rows - 2
    if batches > 1:
        full, middle = own.squares(series), parallel.squares(series)
        slopes_p = _f_test(middle, full, batches - 1, rows - 2 * batches)
        if slopes_p < POOLING_LEVEL:
            model, fitted, lines, freedom = SEPARATE, series, own, rows - 2 * batches
        else:
            intercepts_p = _f_test(single.squares(series), middle, batches - 1, rows - batches - 1)
            if intercepts_p < POOLING_LEVEL:
                model, fitted, lines, freedom = COMMON_SLOPE, series, parallel, rows - batches - 1
    # Q1E, B.2.2.1: separate fits, too, take the mean square error pooled over all batches.
    variance = fitted.sums(lines.residuals**2).sum() / freedom
    counts, trends = fitted.counts, []
    times, levels = fitted.sums(fitted.t) / counts, fitted.sums(fitted.y) / counts
    for code, name in enumerate(fitted.names):
        centre = np.array([-times[code], 1])
        unscaled = np.diag([1 / counts[code], 0]) + lines.leverage[code] * np.outer(centre, centre)
        line = np.array([levels[code], 0]) + lines.slopes[code] * centre
        trends.append(trend(name, line, variance * unscaled, freedom, limits))
    return Pooling(model=model, slopes_p=slopes_p, intercepts_p=intercepts_p, trends=trends)


def out_of_trend(series: Series) -> list[OutOfTrend]:
    """Flag what lies outside the 99 % prediction interval of a fit that left it out."""
    lines = _Lines.of(series)
    return _odd_results(series, lines) + _odd_slopes(series, lines)


def _two_sided(t: Array, freedom: int) -> Array:
    from scipy.special import stdtr

    return np.asarray(2 * stdtr(freedom, -np.abs(t)))


def _odd_results(series: Series, lines: _Lines) -> list[OutOfTrend]:
    codes, freedom = series.codes, len(series.t) - 2 * len(series.names) - 1
    free = 1 - 1 / series.counts[codes] - series.centred(series.t) ** 2 * lines.leverage[codes]
    rows = np.flatnonzero(free > 1e-9)
    if freedom < 1:
        return []
    missed = lines.residuals[rows] / free[rows]
    others = np.maximum(lines.squares(series) - missed * lines.residuals[rows], series.rounding)
    p = _two_sided(missed * np.sqrt(free[rows] * freedom / others), freedom)
    return [
        OutOfTrend(
            batch=series.names[codes[row]],
            month=float(series.t[row]),
            value=float(series.y[row]),
            expected=float(series.y[row] - miss),
            p=float(chance),
        )
        for row, miss, chance in zip(rows, missed, p, strict=True)
        if chance < TREND_LEVEL
    ]


def _odd_slopes(series: Series, lines: _Lines) -> list[OutOfTrend]:
    batches, found = len(series.names), []
    noise = lines.squares(series) / (len(series.t) - 2 * batches) * lines.leverage
    for code, name in enumerate(series.names if batches > 3 else ()):
        slope, others = lines.slopes[code], np.delete(lines.slopes, code)
        variance = max(others.var(ddof=1), noise[code]) * (1 + 1 / len(others))
        p = float(_two_sided((slope - others.mean()) / variance**0.5, len(others) - 1))
        if p < TREND_LEVEL:
            usual = float(others.mean())
            found.append(
                OutOfTrend(batch=name, month=None, value=float(slope), expected=usual, p=p)
            )
    return found
