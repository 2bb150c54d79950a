"""Measuring stored peaks again: between new bounds, or to replay them."""

from collections.abc import Iterator, Sequence
from typing import Any

from spectrail.chemometrics.laboratory import peaks as numerics
from spectrail.chemometrics.laboratory.peaks import Integration
from spectrail.kg.ledger.reader import Records
from spectrail.kg.records.facts import Spectrum
from spectrail.kg.records.laboratory import Peak, PeakTable
from spectrail.workflows.laboratory.integrating import (
    MEASURES,
    measures_of,
    peak_id,
    survey,
    trace_of,
)
from spectrail.workflows.session import Session


def _automatic(records: Records, table: PeakTable) -> dict[str, numerics.Peak]:
    spectrum = records.get(table.spectrum, Spectrum)
    t, y = records.array(spectrum.axis), records.array(spectrum.values)
    peaks, *_ = survey(spectrum.id, t, y, Integration(**table.settings), table.windows)
    return {peak_id(table, number): peak for number, peak in enumerate(peaks, 1)}


def measured(
    records: Records,
    table: PeakTable,
    bounds: tuple[float, float, tuple[float, float]],
    riders: Sequence[Peak],
) -> numerics.Peak | None:
    """Measure between a start and an end above a baseline, with the riders taken off."""
    t, y = trace_of(records, table)
    for rider in riders:
        y = numerics.skimmed(t, y, measures_of(rider))
    return numerics.measure(t, y, *bounds, table.noise)


def replay_table(workspace: Session, table: PeakTable) -> Iterator[tuple[str, Any, Any]]:
    records = workspace.records
    stored, now = records.json(table.findings, list[numerics.Peak]), _automatic(records, table)
    yield "peaks", len(stored), len(now)
    for name in MEASURES:
        before, after = ([getattr(p, name) for p in peaks] for peaks in (stored, now.values()))
        yield f"{name} of each peak", before, after


def replay_peak(workspace: Session, peak: Peak) -> Iterator[tuple[str, Any, Any]]:
    records = workspace.records
    table = records.get(peak.table, PeakTable)
    if "manual" in peak.flags:
        riders = [records.get(key, Peak) for key in peak.riders]
        now = measured(records, table, (peak.start, peak.end, peak.baseline), riders)
    else:
        now = _automatic(records, table).get(peak.id)
    for name in ("retention_time", "area", "height", "start", "end"):
        yield name, getattr(peak, name), getattr(now, name, None)
