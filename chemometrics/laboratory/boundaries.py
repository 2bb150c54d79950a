"""Where peaks start and end: baselines under clusters, and drop lines inside them."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from spectrail.chemometrics.arrays import Array
from spectrail.chemometrics.laboratory.apexes import FWHM, Apex, Trace, taller, typical_sigma

_TOUCHDOWN = 0.001  # of the slope at the inflection points
_PATIENCE = 3.0  # peak standard deviations that a tail may run without flattening further
_LEAST_SHOULDER = 0.005  # of its neighbour's height
_FLAT = 0.05  # of the usual curvature of the taller peaks
_STEP = 0.04  # of the fall in slope across the apex
_RIDER = 0.2  # of the height of the peak whose tail it is on
_APART = 6.0  # summed standard deviations: a resolution of 3


@dataclass(slots=True)
class Cluster:
    """Peaks that do not return to the baseline between them."""

    start: int
    end: int
    apexes: list[Apex]


@dataclass(slots=True)
class Span:
    """One peak, in points, with the baseline's level at its ends."""

    start: int
    end: int
    levels: tuple[float, float]
    apex: Apex
    flags: list[str] = field(default_factory=list)


def without_dips(trace: Trace, apexes: list[Apex]) -> Array:
    """Return the trace with its negative peaks filled, so that no baseline hangs from one."""
    from scipy.ndimage import percentile_filter

    width = FWHM * typical_sigma(apexes)
    step = max(int(width / 4), 1)
    level, size = trace.at(step / 2).level, int(20 * width / step) | 1
    every = np.arange(len(level))
    low, middle = (
        np.interp(every, every[::step], percentile_filter(level[::step], percent, size))
        for percent in (20, 40)
    )
    # A valley between peaks is low too, but has no level stretch of baseline above it.
    deep = low - level > 4 * (middle - low) + 5 * trace.noise(int(2 * width))
    stretch = np.cumsum(np.diff(level < low, prepend=False))
    dips = np.setdiff1d(stretch[deep], stretch[[0, -1]])
    return np.where(np.isin(stretch, dips), low, trace.values)


def _flattest(steepness: Array, patience: int) -> int:
    """Return how far a tail runs before it stops flattening, as it does on a curved drift."""
    records = np.flatnonzero(steepness <= np.minimum.accumulate(steepness))
    stalls = np.flatnonzero(np.diff(records) > patience)
    return int(records[stalls[0] if len(stalls) else -1])


def _widen(trace: Trace, cluster: Cluster) -> None:
    """Move both ends out until the trace runs parallel to the line between them."""
    main = max(cluster.apexes, key=lambda apex: apex.height * apex.sigma)
    smoothed = trace.at(max(main.sigma / 2, main.scale))
    level, slope = smoothed.level, smoothed.slope
    flat = _TOUCHDOWN * 0.6 * min(apex.height / apex.sigma for apex in cluster.apexes)
    patience, reach = int(_PATIENCE * main.sigma) + 2, int(60 * main.sigma)
    start, end = cluster.start, cluster.end
    first = start - _flattest(slope[start::-1][:reach], patience)
    last = end + _flattest(-slope[end : end + reach], patience)
    while True:
        drift = (level[end] - level[start]) / (end - start)
        front = slope[start] - drift if start > first else 0
        tail = drift - slope[end] if end < last else 0
        if max(front, tail) <= flat:
            break
        start, end = (start - 1, end) if front > tail else (start, end + 1)
    cluster.start, cluster.end = start, end


def _alone(trace: Trace, apex: Apex) -> Cluster:
    _widen(trace, cluster := Cluster(apex.left, apex.right, [apex]))
    return cluster


def _apart(before: Apex, after: Apex) -> bool:
    return after.at - before.at > _APART * (before.sigma + after.sigma)


def _is_step(trace: Trace, cluster: Cluster) -> bool:
    """Tell whether an apex is the edge of a plateau, from which the trace never comes down."""
    (apex,) = cluster.apexes
    slope, reach = trace.at(max(apex.sigma / 2, apex.scale)).slope, int(3 * apex.sigma) + 2
    if apex.left < reach or apex.right + reach >= len(slope):
        return False
    front = slope[apex.left] - slope[min(cluster.start, apex.left - reach) : apex.left].min()
    tail = slope[apex.right : max(cluster.end, apex.right + reach)].max() - slope[apex.right]
    return bool(min(front, tail) < _STEP * (slope[apex.left] - slope[apex.right]))


def _skim(trace: Trace, apexes: list[Apex]) -> tuple[Trace, list[Cluster], list[Span]]:
    """Take small peaks off the long tails that they ride on. Return the rest, and the riders."""
    riders: list[Span] = []
    while True:
        singles, values, found = [_alone(trace, apex) for apex in apexes], trace.values.copy(), []
        for first, second in pairwise(singles):
            (parent,), (apex,), start, end = first.apexes, second.apexes, second.start, second.end
            if first.end >= start and _apart(parent, apex) and apex.height < _RIDER * parent.height:
                levels = _level(trace, start, apex), _level(trace, end, apex)
                floor = _level(trace, first.start, parent) + 0.05 * apex.height
                if levels[0] > levels[1] > floor:
                    found.append(Span(start, end, levels, apex, ["rider"]))
                    values[start : end + 1] = np.linspace(*levels, end + 1 - start)
        if not found:
            return trace, singles, riders
        riders += found
        trace, apexes = Trace(values), [a for a in apexes if all(a != r.apex for r in found)]


def _clusters(trace: Trace, singles: list[Cluster]) -> list[Cluster]:
    clusters: list[Cluster] = []
    for cluster in singles:
        while clusters and cluster.start - clusters[-1].end <= 1 + cluster.apexes[0].sigma:
            before = clusters[-1]
            start, end = min(before.start, cluster.start), max(before.end, cluster.end)
            a, b = before.apexes[-1], cluster.apexes[0]
            if _apart(a, b):
                # A low, wide valley is the baseline, however a drift has raised it.
                at = min(max((before.end + cluster.start) // 2, a.right), b.left)
                chord = np.interp(at, (start, end), [_level(trace, x, a) for x in (start, end)])
                if _level(trace, at, a) - chord < 0.25 * min(a.height, b.height):
                    before.end = cluster.start = at
                    break
            cluster = Cluster(start, end, clusters.pop().apexes + cluster.apexes)
            _widen(trace, cluster)
        clusters.append(cluster)
    return [c for c in clusters if c.apexes[1:] or not _is_step(trace, c)]


def _level(trace: Trace, at: int, apex: Apex) -> float:
    return float(trace.at(max(apex.sigma / 2, apex.scale)).level[at])


def _divide(trace: Trace, a: Apex, b: Apex, drift: float, noise: float) -> tuple[int, str]:
    """Return the border of two apexes, and whether it is a valley, a shoulder or neither."""
    smoothed = trace.at(max(min(a.sigma, b.sigma) / 4, min(a.scale, b.scale)))
    between = slice(a.at, b.at + 1)
    net = smoothed.level[between] - drift * np.arange(b.at + 1 - a.at)
    depth = np.minimum(np.maximum.accumulate(net), np.maximum.accumulate(net[::-1])[::-1]) - net
    if depth.max() > noise / smoothed.scale**0.5:
        return a.at + int(depth.argmax()), "valley"
    bend = -trace.at(max(a.scale, b.scale)).curvature[between]
    lesser, greater = sorted((a.height, b.height))
    distinct = bend.max() > 0.05 * min(a.curvature, b.curvature)
    kind = "shoulder" if distinct and lesser > _LEAST_SHOULDER * greater else "none"
    return a.at + int(bend.argmax()), kind


def _lower_hull(points: list[tuple[int, float]]) -> list[tuple[int, float]]:
    hull: list[tuple[int, float]] = []
    for x, y in points:
        while len(hull) > 1:
            (x0, y0), (x1, y1) = hull[-2:]
            if (y1 - y0) * (x - x0) < (y - y0) * (x1 - x0):
                break
            hull.pop()
        hull.append((x, y))
    return hull


def _end_levels(trace: Trace, cluster: Cluster, noise: float) -> tuple[float, float]:
    """Return the baseline at both ends, averaged outward where the trace is level there."""
    start, end, first, last = cluster.start, cluster.end, cluster.apexes[0], cluster.apexes[-1]
    levels = [_level(trace, start, first), _level(trace, end, last)]
    outside = (
        np.arange(max(start - int(3 * first.sigma), 0), start + 1),
        np.arange(end, min(end + int(3 * last.sigma) + 1, len(trace.values))),
    )
    means = [trace.values[points].mean() for points in outside]
    line = np.polyfit([points.mean() - start for points in outside], means, 1)
    averaged = np.polyval(line, [0, end - start])
    low, high = averaged if np.abs(averaged - levels).max() < 1.5 * noise else levels
    return float(low), float(high)


def find_spans(
    trace: Trace, apexes: list[Apex], noise: float, *, shoulders: bool, valleys: bool
) -> list[Span]:
    """Return each peak's extent, riders first. `valleys` takes the baseline through each valley."""
    # The undulations of a low, flat hump are flagged, and are no peaks of their own.
    usual = float(np.median([apex.curvature_at(0) for apex in taller(apexes)]))
    sharp = _FLAT * usual if shoulders else np.inf
    trace, singles, spans = _skim(trace, apexes)
    for cluster in _clusters(trace, singles):
        spans += _cut(trace, cluster, noise, sharp, valleys)
    return spans


def _cut(trace: Trace, cluster: Cluster, noise: float, sharp: float, valleys: bool) -> list[Span]:
    start, end, ends = cluster.start, cluster.end, _end_levels(trace, cluster, noise)
    drift = (ends[1] - ends[0]) / (end - start)
    spans, anchors = [Span(start, end, ends, cluster.apexes[0])], [(start, ends[0])]
    for before, after in pairwise(cluster.apexes):
        at, kind = _divide(trace, before, after, drift, noise)
        last, pair = spans[-1], (spans[-1].apex, after)
        parent = max(pair, key=lambda apex: apex.height)
        split = kind == "valley" or (kind == "shoulder" and parent.curvature_at(0) >= sharp)
        if not (split and last.start < at < end):
            last.apex = parent
            last.flags += ["unsplit_shoulder"] * (kind == "shoulder")
            continue
        last.end = at
        spans.append(Span(at, end, ends, after))
        if kind == "shoulder":
            lower = trace.values[last.apex.at] < trace.values[after.at]
            (last if lower else spans[-1]).flags.append("shoulder")
        else:
            scale = min(max(apex.sigma / 4, apex.scale) for apex in pair)
            anchors.append((at, float(trace.at(scale).level[at])))
    anchors.append((end, ends[1]))
    places, levels = np.transpose(anchors if valleys else _lower_hull(anchors))
    for span in spans:
        low, high = np.interp([span.start, span.end], places, levels).tolist()
        span.levels = low, high
    return spans
