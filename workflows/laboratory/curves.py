"""A calibration line through standards, with every area in the units of the first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import msgspec
import numpy as np

from spectrail.chemometrics.laboratory.curves import Line, fit_line
from spectrail.chemometrics.laboratory.peaks import Peak as MeasuredPeak
from spectrail.errors import InputError
from spectrail.kg.ledger.reader import Records
from spectrail.kg.records.base import id_of
from spectrail.kg.records.facts import Spectrum
from spectrail.kg.records.laboratory import (
    Curve,
    IntegrationMethod,
    Peak,
    PeakTable,
    RetentionWindow,
    Standard,
)
from spectrail.workflows.laboratory.integrating import holds, peaks_of
from spectrail.workflows.laboratory.scales import Scale
from spectrail.workflows.session import Session

LEAST_R2 = 0.99
UNLIKE_UNITS = "Areas in unlike units of time or signal were compared as if alike."

AnyPeak = TypeVar("AnyPeak", Peak, MeasuredPeak)


def _fit(
    records: Records, standards: Sequence[Standard], peaks: Sequence[Peak], weight: str
) -> tuple[Line, Scale, list[float]]:
    scales = [Scale.of_table(records, records.get(s.table, PeakTable)) for s in standards]
    scale = replace(scales[0], signal=next((s.signal for s in scales if s.signal), None))
    factors = [each.area_to(scale) for each in scales]
    amounts, areas = [s.amount for s in standards], [peak.area for peak in peaks]
    return fit_line(np.array(amounts), np.multiply(areas, factors), weight), scale, factors


@dataclass(frozen=True, slots=True)
class FittedCurve:
    """A stored curve, fitted again to the peaks of its standards on one scale."""

    record: Curve
    line: Line
    scale: Scale
    factors: list[float]  # from each standard's own units

    @classmethod
    def of(cls, records: Records, curve: Curve) -> Self:
        peaks = [records.get(key, Peak) for key in curve.peaks]
        return cls(curve, *_fit(records, curve.standards, peaks, curve.weight))

    @property
    def converted(self) -> bool:
        return set(self.factors) != {1}

    def method_for(self, records: Records, trace: Spectrum) -> IntegrationMethod:
        """Return a method for one injection. What names no unit is in that of the standards."""
        method = records.get(self.record.method, IntegrationMethod)
        factor = self.scale.signal_to(Scale.of_trace(records, trace, method))
        return msgspec.structs.replace(
            method,
            time_unit=method.time_unit or self.scale.time,
            settings=method.settings | {"min_height": method.settings["min_height"] * factor},
        )


def window_of(table: PeakTable, name: str) -> RetentionWindow:
    return next(window for window in table.windows if window.name == name)


def in_window(table: PeakTable, name: str, peaks: Sequence[AnyPeak]) -> list[AnyPeak]:
    window = window_of(table, name)
    return [peak for peak in peaks if holds(window, peak.retention_time)]


def curve_fields(
    records: Records, standards: Sequence[Standard], window: str, weight: str
) -> dict[str, Any]:
    """Return what follows from the standards' peaks as they now stand."""
    peaks = []
    for standard in standards:
        table = records.get(standard.table, PeakTable)
        if not (found := in_window(table, window, peaks_of(records, table))):
            raise InputError(
                f"The standard {id_of(table.spectrum)} has no peak in the window {window}. Check "
                "the window and its time unit, or make the curve without this standard."
            )
        peaks.append(max(found, key=lambda peak: peak.area))
    line, *_ = _fit(records, standards, peaks, weight)
    keys = tuple(peak.key for peak in peaks)
    return {"peaks": keys, "slope": line.slope, "intercept": line.intercept, "r2": line.r2}


def curve_flags(records: Records, curve: Curve) -> tuple[str, ...]:
    doubts = {
        "poor_curve": curve.r2 < LEAST_R2,
        "flagged_standard": any(records.get(key, Peak).flags for key in curve.peaks),
    }
    return tuple(flag for flag, raised in doubts.items() if raised)


def replay_curve(workspace: Session, curve: Curve) -> Iterator[tuple[str, Any, Any, str | None]]:
    try:
        fitted = FittedCurve.of(workspace.records, curve)
    except InputError as refusal:
        yield "slope", curve.slope, "refused", f"{UNLIKE_UNITS} {refusal}"
        return
    mended = f"{UNLIKE_UNITS} Create the curve again, giving a reason." * fitted.converted
    for name in ("slope", "intercept", "r2"):
        yield name, getattr(curve, name), getattr(fitted.line, name), mended
