"""A straight calibration line of peak area on amount."""

from dataclasses import dataclass

import numpy as np

from spectrail.chemometrics.arrays import Array
from spectrail.errors import InputError

# The power of the amount that weights a standard's squared residual.
WEIGHTS = {"none": 0, "1/x": -1, "1/x2": -2}


@dataclass(frozen=True, slots=True)
class Line:
    slope: float
    intercept: float
    r2: float
    variance: float | None  # of an area of unit weight; None with two standards
    covariance: Array  # of the slope and intercept, over the variance
    power: int

    def amount(self, area: float) -> tuple[float, float | None]:
        """Return the amount of one injection, and its standard error."""
        amount = (area - self.intercept) / self.slope
        if self.variance is None:
            return amount, None
        at = np.array([amount, 1])
        spread = self.variance * (abs(amount) ** -self.power + at @ self.covariance @ at)
        return amount, float(spread**0.5 / self.slope)


def fit_line(amounts: Array, areas: Array, weight: str = "none") -> Line:
    if len(set(amounts.tolist())) < 2:
        raise InputError("A curve needs standards of at least two different amounts.")
    if WEIGHTS[weight] and amounts.min() <= 0:
        raise InputError(f"The weight {weight} needs amounts above 0. Leave out the blank.")
    weights = amounts ** WEIGHTS[weight]
    (slope, intercept), covariance = np.polyfit(amounts, areas, 1, w=weights**0.5, cov="unscaled")
    if slope <= 0 or not np.ptp(areas):
        raise InputError("The areas do not rise with the amounts. Check the window and standards.")
    squares = float(weights @ (areas - slope * amounts - intercept) ** 2)
    total = float(weights @ (areas - np.average(areas, weights=weights)) ** 2)
    variance = squares / (len(areas) - 2) if len(areas) > 2 else None
    r2 = 1 - squares / total
    return Line(float(slope), float(intercept), r2, variance, covariance, WEIGHTS[weight])
