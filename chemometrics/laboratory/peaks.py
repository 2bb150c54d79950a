"""Integrating a chromatogram. The same trace and settings always give the same peaks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from spectrail.chemometrics.arrays import Array, Mask, as_numbers
from spectrail.chemometrics.laboratory.apexes import (
    FWHM,
    Trace,
    find_apexes,
    find_humps,
    typical_sigma,
)
from spectrail.chemometrics.laboratory.boundaries import Span, find_spans, without_dips
from spectrail.errors import InputError, LimitError

LEAST_POINTS = 12
MAX_POINTS = 2_000_000

_DETECTION_LIMIT = 3.0  # signal to noise
_QUANTITATION_LIMIT = 10.0
_TAILING = (0.5, 2.0)
_LEAST_HUMP = 0.005  # of the area of the peaks


@dataclass(frozen=True, slots=True, kw_only=True)
class Integration:
    """How to integrate. Times and widths are in the unit of the trace's axis."""

    start: float | None = None
    end: float | None = None
    min_area_percent: float = 0.02
    min_height: float = 0.0
    max_width: float | None = None
    baseline: Literal["drop", "valley"] = "drop"
    shoulders: bool = True

    def __post_init__(self) -> None:
        for name in ("start", "end", "min_area_percent", "min_height", "max_width"):
            if not np.isfinite(value := getattr(self, name) or 0):
                raise InputError(f"The {name.replace('_', ' ')} is {value}. Give a finite number.")
        if self.start is not None and self.end is not None and self.start >= self.end:
            raise InputError(f"The start {self.start:g} must come before the end {self.end:g}.")
        if not 0 <= self.min_area_percent < 100 or self.min_height < 0:
            raise InputError("Give a least area from 0 to 100 %, and a least height of 0 or more.")
        if self.max_width is not None and self.max_width <= 0:
            raise InputError(f"The greatest width must be above 0, not {self.max_width:g}.")
        if self.baseline not in ("drop", "valley"):
            raise InputError(f"There is no baseline {self.baseline!r}. Use drop or valley.")


@dataclass(frozen=True, slots=True, kw_only=True)
class Peak:
    retention_time: float
    start: float
    end: float
    baseline: tuple[float, float]  # its level at the start and at the end
    area: float  # signal × time
    height: float
    width: float | None  # at half height; None where a neighbour hides it
    tailing: float | None  # the width at 5 % of the height over twice its front part
    signal_to_noise: float  # twice the height over the noise's range of six deviations
    flags: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Hump:
    """A broad rise that was left to the baseline. Its sizes are estimated from its curvature."""

    time: float
    width: float  # at half height
    area: float


def checked_trace(times: ArrayLike, values: ArrayLike, how: Integration) -> tuple[Array, Array]:
    """Return the measured points that lie in the range to integrate, in order of time."""
    t, y = as_numbers(times, "times"), as_numbers(values, "values")
    if t.ndim != 1 or t.shape != y.shape:
        raise InputError(
            f"There are {t.shape} times and {y.shape} values. Give one of each a point."
        )
    if len(t) > MAX_POINTS:
        raise LimitError(f"The trace has over {MAX_POINTS:,} points. Export it at a lower rate.")
    if len(t) and t[0] > t[-1]:
        t, y = t[::-1], y[::-1]
    if not (np.isfinite(t).all() and (np.diff(t) > 0).all()):
        raise InputError("The times must be finite and in order, with none repeated.")
    if (np.abs(y) > 1e100).any():
        raise InputError("The trace holds an infinite or absurd value. Export it again.")
    low, high = -np.inf if how.start is None else how.start, np.inf if how.end is None else how.end
    kept = (t >= low) & (t <= high) & ~np.isnan(y)
    if kept.sum() < LEAST_POINTS:
        extent = f", in a trace from {t[0]:g} to {t[-1]:g}" if len(t) else ""
        raise InputError(
            f"Only {kept.sum()} points are left to integrate{extent}. At least {LEAST_POINTS} are "
            "needed; give the start and end in the unit of the trace's time axis."
        )
    t, y = t[kept], y[kept]
    sound = ~_spikes(y)
    return t[sound], y[sound]


def _spikes(y: Array) -> Mask:
    """Return the single points that stand far out from the line through their four neighbours."""
    around = np.stack([y[:-4], y[1:-3], y[3:-1], y[4:]])
    around -= np.outer([-2, -1, 1, 2], (around[3] - around[0]) / 4)
    jump = np.abs(y[2:-2] - around.mean(axis=0))
    usual = np.median(np.abs(np.diff(y)))
    return np.pad((jump > 8 * np.ptp(around, axis=0)) & (jump > 15 * usual) & (usual > 0), 2)


def integrate(
    times: ArrayLike, values: ArrayLike, how: Integration | None = None
) -> tuple[list[Peak], float]:
    """Return the peaks of one trace in order, and the standard deviation of its noise."""
    return survey(times, values, how or Integration())[:2]


def survey(
    times: ArrayLike,
    values: ArrayLike,
    how: Integration,
    windows: Sequence[tuple[float, float]] = (),
) -> tuple[list[Peak], float, list[Hump]]:
    """Return the peaks, the noise, and the humps to review.

    A hump that fits one of the `windows` is a peak, unless `max_width` rules it out.
    """
    t, y = checked_trace(times, values, how)
    # Peaks are found on an even grid, and measured on the points as they were recorded.
    points = min(round((t[-1] - t[0]) / float(np.median(np.diff(t)))) + 1, 4 * len(t))
    grid, offset = np.linspace(t[0], t[-1], points), float(np.median(y))
    even = y if points == len(t) and np.abs(grid - t).max() < 0.2 * (grid[1] - grid[0]) else None
    grid, even = (grid, np.interp(grid, t, y)) if even is None else (t, even)
    trace = Trace(even - offset)
    widest = how.max_width and how.max_width * points / (t[-1] - t[0])
    dips = np.zeros(points, dtype=bool)
    apexes, left_out = find_apexes(trace, widest)
    if apexes:
        filled = without_dips(trace, apexes)
        if (dips := filled != trace.values).any():
            trace = Trace(filled)
            apexes, left_out = find_apexes(trace, widest)
    sigma = typical_sigma(apexes) if apexes else 0
    noise = trace.noise(int(2 * FWHM * sigma))
    valleys = how.baseline == "valley"
    spans = (
        find_spans(trace, apexes, noise, shoulders=how.shoulders, valleys=valleys) if apexes else []
    )
    peaks: list[Peak] = []
    for span in spans:
        if peak := _peak(t, y, grid, _clear_of(dips, span), offset, noise):
            peaks += _reported([peak], how)
            y = skimmed(t, y, peak) if "rider" in span.flags and peak in peaks[-1:] else y
    level = whole = trace.values + offset
    for peak in peaks:
        y, level = skimmed(t, y, peak), skimmed(grid, level, peak)
    rest, step, humps = Trace(level - offset), float(grid[1] - grid[0]), []
    least = _LEAST_HUMP * sum(peak.area for peak in peaks)
    for apex in find_humps(rest, sigma, level != whole, left_out):
        spread = apex.sigma * step
        hump = Hump(float(grid[apex.at]), FWHM * spread, (2 * np.pi) ** 0.5 * apex.height * spread)
        if hump.area < least:
            continue
        named = any(low <= hump.time < high and 2 * spread < high - low for low, high in windows)
        wanted = named and hump.width <= (how.max_width or np.inf)
        spans = find_spans(rest, [apex], noise, shoulders=False, valleys=False) if wanted else []
        if (
            spans
            and (broad := _peak(t, y, grid, spans[0], offset, noise))
            and _reported([broad], how)
        ):
            peaks = [*(_riding(peak, broad) for peak in peaks), _flagged(broad, "broad")]
            y = skimmed(t, y, broad)
        else:
            humps.append(hump)
    return sorted(_reported(peaks, how), key=lambda peak: peak.retention_time), noise, humps


def _flagged(peak: Peak, flag: str) -> Peak:
    return replace(peak, flags=tuple(dict.fromkeys((*peak.flags, flag))))


def _riding(peak: Peak, broad: Peak) -> Peak:
    return _flagged(peak, "rider") if peak.start < broad.end and peak.end > broad.start else peak


def skimmed(t: Array, y: Array, rider: Peak) -> Array:
    """Return the trace without a peak that rides on another's tail."""
    under = np.interp(t, (rider.start, rider.end), rider.baseline)
    return np.where((t > rider.start) & (t < rider.end), under, y)


def _clear_of(dips: Mask, span: Span) -> Span:
    """Shorten a peak that reaches into a negative one."""
    inside = span.start + np.flatnonzero(dips[span.start : span.end + 1])
    start = int(inside[inside < span.apex.at].max(initial=span.start))
    end = int(inside[inside > span.apex.at].min(initial=span.end))
    low, high = np.interp([start, end], [span.start, span.end], span.levels).tolist()
    return Span(start, end, (low, high), span.apex, span.flags + ["negative_peak"] * inside.size)


def _peak(t: Array, y: Array, grid: Array, span: Span, offset: float, noise: float) -> Peak | None:
    levels = span.levels[0] + offset, span.levels[1] + offset
    peak = measure(t, y, float(grid[span.start]), float(grid[span.end]), levels, noise)
    if peak and "shoulder" in span.flags:
        # Its highest point is the drop line, so the curvature places it.
        time = float(grid[span.apex.at])
        height = float(np.interp(time, t, y) - np.interp(time, (peak.start, peak.end), levels))
        peak = replace(peak, retention_time=time, height=height, width=None, tailing=None)
    return peak and replace(peak, flags=tuple(dict.fromkeys((*span.flags, *peak.flags))))


def _reported(peaks: list[Peak], how: Integration) -> list[Peak]:
    peaks = [
        peak
        for peak in peaks
        if peak.signal_to_noise >= _DETECTION_LIMIT
        and peak.height >= how.min_height
        # The rim of a negative peak curves down too.
        and not {"negative_peak", "low_signal"} <= set(peak.flags)
    ]
    least = how.min_area_percent / 100 * sum(peak.area for peak in peaks)
    return [peak for peak in peaks if peak.area >= least]


def measure(
    t: Array, y: Array, start: float, end: float, baseline: tuple[float, float], noise: float
) -> Peak | None:
    """Measure what lies above a straight baseline, by the trapezoid rule. None if nothing does."""
    first, stop = int(np.searchsorted(t, start, "right")), int(np.searchsorted(t, end))
    time = np.concatenate([[start], t[first:stop], [end]])
    near = slice(max(first - 1, 0), stop + 1)
    signal = np.interp(time, t[near], y[near])
    net = signal - np.interp(time, (start, end), baseline)
    area = float(np.trapezoid(net, time))
    if area <= 0 or len(time) < 3:
        return None
    top = int(net.argmax())
    apex, height = _vertex(time, net, top, noise)
    half, foot = (_crossings(time, net, top, share * height) for share in (0.5, 0.05))
    tailing = (foot[1] - foot[0]) / (2 * (apex - foot[0])) if foot and apex > foot[0] else None
    ratio = height / (3 * noise)
    edges = max(net[0], net[-1]) - 3 * noise
    doubts = {
        "low_signal": ratio < _QUANTITATION_LIMIT,
        "fused": edges > 0.1 * height,
        "asymmetric": tailing is not None and not _TAILING[0] <= tailing <= _TAILING[1],
        "saturated": ratio > 100 and (signal == signal.max()).sum() > max(3, len(time) / 25),
        "steep_baseline": abs(baseline[1] - baseline[0]) > 0.5 * height,
        "cut_off": (start <= t[0] and apex - start < 1.5 * area / height)
        or (end >= t[-1] and end - apex < 1.5 * area / height),
        "missing_points": np.diff(time).max() > 1.8 * np.median(np.diff(time)),
    }
    return Peak(
        retention_time=apex,
        start=start,
        end=end,
        baseline=baseline,
        area=area,
        height=height,
        width=half[1] - half[0] if half else None,
        tailing=tailing,
        signal_to_noise=ratio,
        flags=tuple(flag for flag, raised in doubts.items() if raised),
    )


def _vertex(time: Array, net: Array, top: int, noise: float) -> tuple[float, float]:
    """Return the top of a parabola through the points that noise cannot tell from the highest."""
    high = np.flatnonzero(net >= max(net[top] - 8 * noise, 0.7 * net[top]))
    around = slice(max(high[0] - 1, 0), high[-1] + 2)
    x = time[around] - time[top]
    if len(x) > 2:
        c, b, a = np.polynomial.polynomial.polyfit(x, net[around], 2)
        if a < 0 and x[0] < (shift := -b / (2 * a)) < x[-1]:
            return float(time[top] + shift), float(c + b * shift / 2)
    return float(time[top]), float(net[top])


def _crossings(time: Array, net: Array, top: int, level: float) -> tuple[float, float] | None:
    below = np.flatnonzero(net < level)
    before, after = below[below < top], below[below > top]
    if not (len(before) and len(after)):
        return None
    rising, falling = [before[-1], before[-1] + 1], [after[0], after[0] - 1]
    front, back = (float(np.interp(level, net[side], time[side])) for side in (rising, falling))
    return front, back


def resolution(before: Peak, after: Peak) -> float | None:
    """Return 1.18 × the distance over the sum of the widths at half height."""
    if before.width is None or after.width is None:
        return None
    return 1.18 * (after.retention_time - before.retention_time) / (before.width + after.width)
