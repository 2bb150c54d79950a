"""Finding apexes: places where a trace curves down more than its noise can, at any width."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spectrail.chemometrics.arrays import Array, Mask

FWHM = 2.3548  # of a Gaussian, in standard deviations

_DETECTED = 5.5  # curvature, in standard deviations of its noise
_PROMINENT = 7.0
_WELL_MEASURED = 25.0
_LEAST_HEIGHT = 2e-4  # of the tallest peak
_HUMP = 8.0  # typical peak widths


def _quiet_deviation(changes: Array) -> float:
    """Return the deviation of normal noise from its smallest values, which peaks leave alone."""
    twentieth, quarter = np.quantile(np.abs(changes), [0.05, 0.25])
    return float(min(quarter / 0.3186, 2 * twentieth / 0.0627 or np.inf))


class Smoothed:
    """An evenly sampled trace under a Gaussian of `scale` points, with its derivatives."""

    def __init__(self, values: Array, scale: int, white: Array, most: float) -> None:
        self._most = most
        self._values, self.scale, self._white = values, scale, white

    @cached_property
    def level(self) -> Array:
        from scipy.signal import fftconvolve

        reach = 5 * self.scale
        kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / self.scale) ** 2)
        # Turning the trace about its ends continues a drift without bending it.
        padded = np.pad(self._values, reach, "reflect", reflect_type="odd")
        return np.asarray(fftconvolve(padded, kernel / kernel.sum(), "valid"))

    @cached_property
    def slope(self) -> Array:
        return np.asarray(np.gradient(self.level))

    @cached_property
    def curvature(self) -> Array:
        """Minus the second derivative, so that it is positive at an apex."""
        return np.pad(-np.diff(self.level, 2), 1)

    @cached_property
    def curvature_noise(self) -> Array:
        lag = 3 * self.scale
        measured = _quiet_deviation(self.curvature[lag:] - self.curvature[:-lag]) / 2**0.5
        return np.asarray(
            np.maximum(min(measured, self._most), 0.46 * self._white * self.scale**-2.5)
        )


class Trace:
    def __init__(self, values: Array) -> None:
        from scipy.ndimage import median_filter

        self.values = values
        steps = np.diff(np.unique(values))
        rounding = float(steps.min()) / 12**0.5 if len(steps) > 8 else 0.0
        white = _quiet_deviation(np.diff(values, 4)) / 70**0.5
        self._least_noise = max(white, rounding, 1e-6 * float(np.ptp(values)), 1e-300)
        # Counting noise grows with the signal, and must not break up the top of a peak.
        rough = median_filter(np.abs(np.pad(np.diff(values, 4), 2, "edge")), 31) / 0.6745 / 70**0.5
        self._white = np.where(rough > 2 * self._least_noise, 1.3 * rough, self._least_noise)
        self._smoothed: dict[int, Smoothed] = {}

    def at(self, scale: float) -> Smoothed:
        """Return the trace smoothed over the power of two at or below `scale`."""
        points = 2 ** int(np.log2(max(scale, 1)))
        if points not in self._smoothed:
            most = np.inf
            if 1 < points <= 8 and self.at(1).curvature_noise.min() < 0.7 * self._least_noise:
                # White noise fades with smoothing. What stays in a crowded run is its peaks.
                most = 0.7 * self._least_noise * points**-2
            self._smoothed[points] = Smoothed(self.values, points, self._white, most)
        return self._smoothed[points]

    def noise(self, points: int) -> float:
        """Return the deviation from a straight line in the quieter stretches of that length."""
        points = min(max(points, 16), max(len(self.values) // 8, 6))
        # In a crowded run, only short stretches are free of peaks.
        found = (self._scatter(points // k) * k for k in (1, 2, 4, 8) if points // k >= 4)
        return max(min(found), self._least_noise)

    def _scatter(self, points: int) -> float:
        stretches = self.values[: len(self.values) // points * points].reshape(-1, points).T
        squares = np.polyfit(np.arange(points), stretches, 1, full=True)[1]
        return float(np.sqrt(np.quantile(squares, 0.25) / (points - 2)))


@dataclass(frozen=True, slots=True)
class Apex:
    """Positions are in points. `left` and `right` are the inflection points."""

    at: int
    left: int
    right: int
    scale: int
    curvature: float
    clarity: float  # the curvature over its noise

    @property
    def sigma(self) -> float:
        """The standard deviation of a Gaussian peak with these inflection points."""
        return float(max(((self.right - self.left) / 2) ** 2 - self.scale**2, 0.5) ** 0.5)

    @property
    def height(self) -> float:
        return self.curvature / self._curvature_per_height(self.scale)

    def curvature_at(self, scale: int) -> float:
        return self.height * self._curvature_per_height(scale)

    def _curvature_per_height(self, scale: int) -> float:
        return float(self.sigma / (self.sigma**2 + scale**2) ** 1.5)


def _candidates(smoothed: Smoothed) -> list[Apex]:
    from scipy.signal import find_peaks

    curvature, noise, slope = smoothed.curvature, smoothed.curvature_noise, smoothed.slope
    tops = find_peaks(curvature, height=_DETECTED * noise, prominence=_PROMINENT * noise)[0]
    straight = np.flatnonzero(curvature <= 0)
    found: list[Apex] = []
    for top in tops.tolist():
        after = int(np.searchsorted(straight, top))
        left, right = int(straight[after - 1]), int(straight[after])
        clarity = float(curvature[top] / noise[top])
        if found:
            # With no upward bend between them, these are the two corners of one flat top.
            last = found[-1]
            lesser = min(curvature[top], curvature[last.at])
            if -curvature[last.at : top].min() < max(
                0.01 * lesser, min(0.1 * lesser, 3 * noise[top])
            ):
                left, clarity = found.pop().left, max(clarity, last.clarity)
                top = max(top, last.at, key=lambda at: curvature[at])
        # A Gaussian's slope falls by 1.213 × its curvature × its deviation between inflections.
        mean = float(slope[left] - slope[right]) / (1.213 * (right - left) / 2)
        if mean > 0:
            found.append(Apex(top, left, right, smoothed.scale, mean, clarity))
    return found


def _shows_better(trace: Trace, new: Apex, known: list[Apex]) -> bool:
    """Tell whether apexes from less smoothing were only noisy glimpses of this one."""
    scale = max(apex.scale for apex in known)
    if 4 * scale < new.scale or max(a.clarity for a in known) > min(_WELL_MEASURED, new.clarity):
        return False
    smoothed, between = trace.at(scale), slice(known[0].at, known[-1].at + 1)
    return bool((-smoothed.curvature[between] < 3.5 * smoothed.curvature_noise[between]).all())


def _is_new(new: Apex, apexes: list[Apex]) -> bool:
    """Tell whether an apex is more than known ones, blurred and pushed aside by smoothing."""
    near = (a for a in apexes if a.right >= new.left and a.left <= new.right)
    explained = sum(apex.curvature_at(new.scale) for apex in near)
    return new.right - new.left >= 1.6 * new.scale and explained < 0.1 * new.curvature


def find_apexes(trace: Trace, max_width: float | None = None) -> tuple[list[Apex], list[Apex]]:
    """Return apexes in order, each from the least smoothing that shows it well, and those left out.

    What is wider than `max_width` points at half height is taken for a hump of the baseline.
    """
    apexes = _from_scale(trace, 1)
    kept = _without_humps(apexes, len(trace.values), max_width) if apexes else []
    return kept, sorted(set(apexes) - set(kept), key=lambda apex: apex.at)


def find_humps(rest: Trace, sigma: float, cut: Mask, left_out: list[Apex]) -> list[Apex]:
    """Return what still rises and falls once peaks of `sigma` points are `cut` from a trace."""

    def is_real(apex: Apex) -> bool:
        # Cutting a peak out leaves a bend, so near one the whole trace must have shown it too.
        reach = int(3 * apex.sigma)
        return not cut[max(apex.at - reach, 0) : apex.at + reach].any() or any(
            apex.left < seen.at < apex.right and 0.5 < seen.height / apex.height < 2
            for seen in left_out
        )

    return [
        apex
        for apex in _from_scale(rest, 2 ** int(np.log2(max(sigma, 1))))
        # A drift bends all the way to an end.
        if apex.sigma > _HUMP / 2 * sigma
        and apex.scale < apex.left
        and apex.right + apex.scale < len(rest.values)
        and is_real(apex)
    ]


def _from_scale(trace: Trace, scale: int) -> list[Apex]:
    apexes: list[Apex] = []
    while scale == 1 or scale <= len(trace.values) / 24:
        places = [apex.at for apex in apexes]
        replaced: set[int] = set()
        added = []
        for new in _candidates(trace.at(scale)):
            inside = range(*np.searchsorted(places, [new.left, new.right + 1]))
            known = [apexes[number] for number in inside]
            if known and _shows_better(trace, new, known):
                replaced.update(inside)
                added.append(new)
            elif _is_new(new, apexes):
                added.append(new)
        kept = (apex for number, apex in enumerate(apexes) if number not in replaced)
        apexes = sorted([*kept, *added], key=lambda apex: apex.at)
        scale *= 2
    return apexes


def taller(apexes: list[Apex]) -> list[Apex]:
    tallest = max(apex.height for apex in apexes)
    return [apex for apex in apexes if apex.height >= 0.1 * tallest]


def typical_sigma(apexes: list[Apex]) -> float:
    return float(np.median([apex.sigma for apex in taller(apexes)]))


def _without_humps(apexes: list[Apex], points: int, max_width: float | None) -> list[Apex]:
    if max_width is not None:
        apexes = [apex for apex in apexes if FWHM * apex.sigma <= max_width]
    else:
        apexes = [apex for apex in apexes if apex.sigma < points / 16] or apexes
        tallest, widest = max(apex.height for apex in apexes), _HUMP * typical_sigma(apexes)
        # Peaks widen by degrees along a run; a hump is far wider than any of them.
        for apex in sorted(apexes, key=lambda apex: apex.sigma):
            if apex.height >= (0.01 if apex.sigma <= widest else 0.2) * tallest:
                widest = max(widest, _HUMP / 2 * apex.sigma)
        apexes = [apex for apex in apexes if apex.sigma <= widest]
    least = _LEAST_HEIGHT * max((apex.height for apex in apexes), default=0)
    return [apex for apex in apexes if apex.height >= least]
