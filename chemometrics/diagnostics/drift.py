"""Finding a lasting bias in a stream of residuals."""

from collections.abc import Iterable

ALLOWANCE = 1.0  # half of the bias sought, which is two standard errors
LIMIT = 4.0
# A lone wrong assay adds at most 3 to a sum, so it cannot raise an alarm by itself.
LARGEST_STEP = 4.0


def cusum(residuals: Iterable[float], standard_error: float) -> list[tuple[float, float]]:
    """Return Page's upper and lower cumulative sums after each residual, in standard errors."""
    high = low = 0.0
    sums = []
    for residual in residuals:
        step = max(-LARGEST_STEP, min(LARGEST_STEP, residual / max(standard_error, 1e-300)))
        high, low = max(0.0, high + step - ALLOWANCE), max(0.0, low - step - ALLOWANCE)
        sums.append((high, low))
    return sums
