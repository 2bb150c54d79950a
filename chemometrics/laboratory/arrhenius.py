"""Rates at several temperatures, fitted at once by the Arrhenius equation."""

import math
from dataclasses import dataclass

import numpy as np

from spectrail.chemometrics.arrays import Array
from spectrail.chemometrics.laboratory.trends import Series, StabilityLimits
from spectrail.errors import InputError

GAS_CONSTANT = 8.314462618e-3  # kJ/(mol K)
ZERO_CELSIUS = 273.15

_ENERGIES = np.arange(0.0, 801, 10)  # kJ/mol


@dataclass(frozen=True, slots=True)
class Rate:
    temperature: float  # °C
    observed: float | None  # the slope of that temperature's results alone
    fitted: float


@dataclass(frozen=True, kw_only=True)
class Kinetics:
    """Rates are changes a month: of the value at order 0, and of its logarithm at order 1."""

    activation_energy: float  # kJ/mol
    activation_energy_se: float
    rate: float  # at the storage temperature
    expected_months: float | None  # until the mean of the worst batch meets a limit
    months: float | None  # the lower confidence bound of that time
    rates: list[Rate]


def _transformed(
    series: Series, limits: StabilityLimits, order: int
) -> tuple[Array, list[float | None]]:
    bounds = [limits.lower, limits.upper]
    if order == 0:
        return series.y, bounds
    if min(series.y.min(), *(bound for bound in bounds if bound is not None)) <= 0:
        raise InputError("A first-order fit needs values and limits above 0. Use order 0.")
    return np.log(series.y), [bound and math.log(bound) for bound in bounds]


def fit_arrhenius(
    series: Series, temperatures: Array, storage: float, limits: StabilityLimits, order: int = 0
) -> Kinetics:
    """Fit value = start + rate × exp(−E/R × (1/T − 1/T_storage)) × months, a start a batch."""
    from scipy.optimize import brentq

    if not all(-100 <= celsius <= 200 for celsius in (storage, *temperatures.tolist())):
        raise InputError("Give temperatures in °C, from -100 to 200.")
    freedom = len(series.t) - len(series.names) - 2
    if len(set(temperatures[series.t > 0].tolist())) < 2 or freedom < 1:
        raise InputError(
            "An Arrhenius fit needs aged results at two or more temperatures, and three more "
            "results than batches."
        )
    y, (lower, upper) = _transformed(series, limits, order)
    warmth = (1 / (storage + ZERO_CELSIUS) - 1 / (temperatures + ZERO_CELSIUS)) / GAS_CONSTANT
    changes = series.centred(y)

    def fit(energy: float) -> tuple[Array, float, Array]:
        age = series.t * np.exp(energy * warmth)
        x = series.centred(age)
        rate = float(x @ changes / (x @ x or 1))
        return age, rate, changes - rate * x

    def gradient(energy: float) -> float:
        age, rate, residuals = fit(energy)
        return float(rate * residuals @ (age * warmth))

    best = int(np.argmin([np.sum(fit(energy)[2] ** 2) for energy in _ENERGIES]))
    low, high = _ENERGIES[[max(best - 1, 0), min(best + 1, len(_ENERGIES) - 1)]]
    if not gradient(low) > 0 > gradient(high):
        raise InputError(
            "The rates do not rise with temperature in a way that gives an activation energy. "
            "Check the data, or add a temperature at which the change is clear."
        )
    energy = float(brentq(gradient, low, high))
    age, rate, residuals = fit(energy)
    # Derivatives by the logarithm of the rate and by the energy.
    jacobian = rate * np.array([age, age * warmth])
    within = np.array([series.centred(row) for row in jacobian])
    variance = float(residuals @ residuals) / freedom
    covariance = variance * np.linalg.pinv(within @ within.T)
    limit, expected, months = lower if rate < 0 else upper, None, None
    if limit is not None:
        times = (limit - series.sums(y - rate * age) / series.counts) / rate
        expected = months = max(float(times.min()), 0.0)
    if expected:
        # The delta method on the logarithm of the time, which keeps the bound above 0.
        distances = times * rate
        slopes = np.array([series.sums(row) / series.counts for row in jacobian]) / distances
        slopes[0] -= 1
        own = variance / series.counts / distances**2
        errors = np.sqrt(own + np.einsum("ib,ij,jb->b", slopes, covariance, slopes))
        months = float((times * np.exp(-limits.quantile(freedom) * errors)).min())
    rates = []
    for celsius in np.unique(temperatures[series.t > 0]).tolist():
        rows = (temperatures == celsius) | (series.t == 0)
        observed = (
            np.polyfit(series.t[rows], (residuals + rate * age)[rows], 1)[0]
            if np.ptp(series.t[rows])
            else None
        )
        fitted = rate * math.exp(energy * warmth[temperatures == celsius][0])
        rates.append(Rate(celsius, observed and float(observed), fitted))
    return Kinetics(
        activation_energy=energy,
        activation_energy_se=float(covariance[1, 1] ** 0.5),
        rate=rate,
        expected_months=expected,
        months=months,
        rates=rates,
    )
