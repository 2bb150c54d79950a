"""What one injection holds: an amount by a curve, or a window's share of the area."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import msgspec

from spectrail.errors import InputError
from spectrail.kg.ledger.reader import Records
from spectrail.kg.records.facts import Spectrum
from spectrail.kg.records.laboratory import Amount, Curve, Peak, PeakTable
from spectrail.workflows.laboratory.curves import (
    UNLIKE_UNITS,
    AnyPeak,
    FittedCurve,
    curve_flags,
    in_window,
    window_of,
)
from spectrail.workflows.laboratory.integrating import holds, open_humps, survey
from spectrail.workflows.laboratory.integration_methods import in_unit
from spectrail.workflows.laboratory.scales import Scale
from spectrail.workflows.session import Session


def amount_fields(
    records: Records,
    table: PeakTable,
    window: str,
    peaks: Sequence[AnyPeak],
    curve: FittedCurve | None,
    dilution: float,
) -> dict[str, Any]:
    inside, own = in_window(table, window, peaks), window_of(table, window)
    scale, humps = Scale.of_table(records, table), open_humps(table.humps, peaks)
    if own.end <= scale.span[0] or own.start >= scale.span[1]:
        raise InputError(
            f"{scale.name} runs from {scale.span[0]:g} to {scale.span[1]:g}, which misses the "
            f"window {window} ({own.start:g} to {own.end:g}). Check the time units of the trace "
            "and the method."
        )
    value = error = None
    doubts = {
        "not_detected": not inside,
        "hump": any(curve is None or holds(own, hump.time) for hump in humps),
    }
    if curve is None:
        total = sum(peak.area for peak in peaks)
        value = 100 * sum(peak.area for peak in inside) / total if total else None
    else:
        # Asked for with no peak too: in the wrong unit, "not detected" is as false as a number.
        factor = scale.area_to(curve.scale)
        if inside:
            doubts["several_peaks"] = len(inside) > 1
            inside = [max(inside, key=lambda peak: peak.area)]
            found, spread = curve.line.amount(inside[0].area * factor)
            known = [standard.amount for standard in curve.record.standards]
            doubts["outside_curve"] = not min(known) <= found <= max(known)
            value, error = found * dilution, spread and spread * dilution
    flags = [flag for peak in inside for flag in peak.flags]
    flags += (flag for flag, raised in doubts.items() if raised)
    flags += curve_flags(records, curve.record) if curve else ()
    return {"value": value, "uncertainty": error, "flags": tuple(dict.fromkeys(flags))}


def _replayed(records: Records, amount: Amount) -> tuple[dict[str, Any], bool]:
    """Return an amount's fields, and whether a unit had to be converted for them."""
    table, curve, converted = records.get(amount.table, PeakTable), None, False
    peaks: Sequence[Any] = [records.get(key, Peak) for key in amount.peaks]
    if amount.curve:
        curve = FittedCurve.of(records, records.get(amount.curve, Curve))
        trace, scale = records.get(table.spectrum, Spectrum), Scale.of_table(records, table)
        factors = {scale.time_to(curve.scale), scale.signal_to(curve.scale)}
        converted = curve.converted or factors != {1}
        how, windows = in_unit(curve.method_for(records, trace), trace.axis_unit)
        if (table.settings, table.windows) != (asdict(how), windows):
            t, y = records.array(trace.axis), records.array(trace.values)
            peaks, _, humps = survey(trace.id, t, y, how, windows)
            table = msgspec.structs.replace(table, windows=windows, humps=humps)
    return amount_fields(records, table, amount.window, peaks, curve, amount.dilution), converted


def replay_amount(workspace: Session, amount: Amount) -> Iterator[tuple[str, Any, Any, str | None]]:
    try:
        fields, converted = _replayed(workspace.records, amount)
    except InputError as refusal:
        yield "value", amount.value, "refused", f"Units went unchecked. {refusal}"
        return
    mended = f"{UNLIKE_UNITS} Quantify it again, giving a reason." * converted
    for name, now in fields.items():
        yield name, getattr(amount, name), now, mended
