"""Lots whose intercepts and slopes come from one population, so that they share strength."""

from dataclasses import dataclass

import numpy as np

from spectrail.chemometrics.arrays import Array
from spectrail.chemometrics.laboratory.trends import Series, StabilityLimits, Trend, trend

LEAST_LOTS = 3


@dataclass(frozen=True, slots=True, kw_only=True)
class Hierarchy:
    residual_sd: float
    intercept_sd: float  # between lots
    slope_sd: float
    lots: list[Trend]  # each drawn towards the population, the more so the less data it has
    new_lot: Trend


class _Model:
    """The linear mixed model, worked on each lot's 2 × 2 sums of products."""

    def __init__(self, series: Series, t: Array, y: Array) -> None:
        sums, self.freedom = series.sums, len(y) - 2
        self.xx = np.array([[series.counts, sums(t)], [sums(t), sums(t * t)]]).transpose(2, 0, 1)
        self.xy = np.array([sums(y), sums(t * y)]).T[..., None]
        self.yy = float(y @ y)

    def deviance(self, ratios: Array) -> float:
        """Fit for given variances between lots, over the residual's. Return −2 log REML."""
        between = np.diag(ratios)
        inflation = np.eye(2) + between @ self.xx
        self.gain = np.linalg.solve(inflation, between[None])
        self.pull = np.eye(2) - self.gain @ self.xx
        precision = (self.xx @ self.pull).sum(axis=0)
        score = (self.pull.mT @ self.xy).sum(axis=0)
        self.covariance = np.linalg.inv(precision)
        self.mean = self.covariance @ score
        explained = (self.xy.mT @ self.gain @ self.xy).sum() + (score * self.mean).sum()
        self.variance = max(self.yy - float(explained), 1e-14 * self.yy, 1e-300) / self.freedom
        sizes = np.linalg.slogdet(inflation)[1].sum() + np.linalg.slogdet(precision)[1]
        return float(self.freedom * np.log(self.variance) + sizes)


def fit_hierarchy(series: Series, limits: StabilityLimits) -> Hierarchy | None:
    """Fit independent random intercepts and slopes by REML. None with fewer than three lots."""
    from scipy.optimize import minimize

    lots = len(series.names)
    if lots < LEAST_LOTS:
        return None
    span, level = float(series.t.max()), float(series.y.mean())
    model = _Model(series, series.t / span, series.y - level)

    def deviance(point: Array) -> float:
        return model.deviance(np.sinh(point) ** 2)

    starts = (np.array([a, b]) for a in (0.1, 1, 3) for b in (0.1, 1, 3))
    options = {"xatol": 1e-8, "fatol": 1e-10}
    best = minimize(
        deviance,
        min(starts, key=deviance),
        method="Nelder-Mead",
        bounds=[(-8, 8)] * 2,
        options=options,
    )
    # Finer digits differ between processors, and would not replay.
    ratios = np.sinh(best.x.round(4)) ** 2
    model.deviance(ratios)
    scale = np.array([1, 1 / span])

    def bounded(name: str, line: Array, unscaled: Array, freedom: int) -> Trend:
        covariance = model.variance * unscaled * np.outer(scale, scale)
        return trend(name, line.ravel() * scale + [level, 0], covariance, freedom, limits)

    lines = model.pull @ model.mean + model.gain @ model.xy
    errors = model.gain + model.pull @ model.covariance @ model.pull.mT
    within = len(series.t) - 2 * lots
    intercept_sd, slope_sd = (np.sqrt(model.variance * ratios) * scale).tolist()
    return Hierarchy(
        residual_sd=model.variance**0.5,
        intercept_sd=intercept_sd,
        slope_sd=slope_sd,
        lots=[bounded(*lot, within) for lot in zip(series.names, lines, errors, strict=True)],
        new_lot=bounded("a new lot", model.mean, model.covariance + np.diag(ratios), lots - 1),
    )
