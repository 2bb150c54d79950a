"""The panels of peak tables, peaks, curves, amounts and new-peak checks."""

from collections.abc import Iterator, Sequence

import numpy as np

from spectrail.api.figures.figure import BLUE, GREY, INK, LOG, ORANGE, RED, Figure, axis_title
from spectrail.api.figures.spectra import SIGNAL
from spectrail.api.pages.frame import path
from spectrail.api.pages.listings import linked
from spectrail.api.pages.panels import (
    Badge,
    Control,
    Form,
    Headline,
    Link,
    Measure,
    Notes,
    Panel,
    Table,
)
from spectrail.kg.records import laboratory as kinds
from spectrail.kg.records.facts import Spectrum
from spectrail.workflows.laboratory.comparing import comparison_report, runs_of
from spectrail.workflows.laboratory.integrating import peaks_of, table_report, trace_of
from spectrail.workflows.laboratory.quantifying import curve_report
from spectrail.workflows.workspace import Workspace


def _flags(flags: Sequence[str]) -> list[Badge]:
    return [Badge(flag, "warn") for flag in flags]


def _time_unit(workspace: Workspace, table: kinds.PeakTable) -> str:
    return workspace.records.get(table.spectrum, Spectrum).axis_unit or "no unit stated"


def _chromatogram(
    workspace: Workspace,
    table: kinds.PeakTable,
    peaks: Sequence[kinds.Peak],
    *,
    close: bool = False,
) -> Figure:
    records = workspace.records
    trace, (t, y) = records.get(table.spectrum, Spectrum), trace_of(records, table)
    if close:
        (peak,) = peaks
        near = np.abs(t - (peak.start + peak.end) / 2) <= peak.end - peak.start
        t, y = t[near], y[near]
    title = axis_title(trace.axis_unit) if trace.axis_unit else "Time"
    figure = Figure(f"Chromatogram {trace.id}", title, SIGNAL, wide=True).line(t, y, colour=BLUE)
    times: list[float | None] = []
    levels: list[float | None] = []
    for peak in peaks:
        first, last = np.interp([peak.start, peak.end], t, y).tolist()
        times += [peak.start, peak.start, peak.end, peak.end, None]
        levels += [first, *peak.baseline, last, None]
    style = {"color": RED, "width": 1}
    figure.trace("Baselines and drop lines", mode="lines", x=times, y=levels, line=style)
    for name, colour, flagged in (("Apex", BLUE, False), ("Apex, to review", ORANGE, True)):
        if group := [peak for peak in peaks if bool(peak.flags) == flagged]:
            at = [peak.retention_time for peak in group]
            links = [records.iri(peak.key) for peak in group]
            labels = [peak.id for peak in group]
            figure.points(at, np.interp(at, t, y), name, colour=colour, labels=labels, links=links)
    for window in () if close else table.windows:
        figure.limit(window.start, axis="x", colour=INK)
        figure.limit(window.end, window.name, axis="x", colour=INK)
    figure.layout["xaxis"].pop("autorangeoptions", None)
    return figure


def _by_hand(title: str, record: kinds.Peak | kinds.PeakTable, *fields: Control) -> Form:
    action = path("/app/laboratory/reintegrations", id=record.label)
    return Form(title, action, [*fields, Control("reason", "Reason", required=True)], folded=True)


def _ends(required: bool) -> list[Control]:
    return [
        Control(end, end.capitalize(), type="number", required=required) for end in ("start", "end")
    ]


def _peak_table(workspace: Workspace, table: kinds.PeakTable) -> Iterator[Panel]:
    report = table_report(workspace, table)
    (run,) = report.chromatograms
    shares = {window.name: Measure(window.area_percent, "%") for window in run.windows}
    flagged = sum(bool(peak.flags) for peak in report.peaks) + len(run.humps)
    yield Headline(
        {"Peaks": len(report.peaks), "To review": flagged, **shares, "Method": run.method}
    )
    unit = _time_unit(workspace, table)
    humps = [
        f"At {hump.time:.4g} ({unit}), of area about {hump.area:.3g}. If it is a peak, add it."
        for hump in run.humps
    ]
    yield Notes("Broad humps that were taken for baseline", humps, "warn")
    yield _chromatogram(workspace, table, peaks_of(workspace.records, table))
    yield Table(
        "Peaks",
        [
            "Peak",
            f"Time ({unit})",
            "Area",
            "Area %",
            "Height",
            "Resolution",
            "Tailing",
            "Window",
            "Review",
        ],
        [
            (p.iri, p.retention_time, p.area, p.area_percent, p.height)
            + (p.resolution, p.tailing, ", ".join(p.windows), _flags(p.flags))
            for p in report.peaks
        ],
        note="An area is signal × time.",
    )
    yield _by_hand("Add a peak", table, *_ends(required=True))


def _peak(workspace: Workspace, peak: kinds.Peak) -> Iterator[Panel]:
    table = workspace.records.get(peak.table, kinds.PeakTable)
    unit, times = (
        _time_unit(workspace, table),
        {"Time": peak.retention_time, "Start": peak.start, "End": peak.end},
    )
    shape = {"Area": Measure(peak.area, f"signal × {unit}"), "Tailing": peak.tailing}
    yield Headline(
        {n: Measure(t, unit) for n, t in times.items()} | {**shape, "Review": _flags(peak.flags)}
    )
    yield _chromatogram(workspace, table, [peak], close=True)
    if not workspace.records.successor(peak):
        remove = Control("remove", "Remove this peak", type="checkbox")
        yield _by_hand("Re-integrate", peak, *_ends(required=False), remove)


def _method(workspace: Workspace, method: kinds.IntegrationMethod) -> Iterator[Panel]:
    rows = [(window.name, window.start, window.end) for window in method.windows]
    unit = method.time_unit or "in each trace's unit"
    yield Table("Retention windows", ["Name", f"Start ({unit})", f"End ({unit})"], rows)


def _line(workspace: Workspace, curve: kinds.Curve) -> Figure:
    report = curve_report(workspace, curve)
    points, area = report.standards, f"Peak area ({report.area_unit or 'unlike units'})"
    known, links = np.array([p.amount for p in points]), [p.peak for p in points]
    ends = np.array([known.min(), known.max()])
    return (
        Figure(f"Curve {curve.id}", f"{curve.analyte} ({curve.unit})", area)
        .line(ends, curve.slope * ends + curve.intercept, colour=GREY)
        .points(known, [p.area for p in points], "Standards", colour=BLUE, links=links)
    )


def _curve(workspace: Workspace, curve: kinds.Curve) -> Iterator[Panel]:
    slope = Measure(curve.slope, f"area per {curve.unit}")
    fit = {"Slope": slope, "Intercept": Measure(curve.intercept, "area"), "R²": f"{curve.r2:.5f}"}
    yield Headline({**fit, "Weight": curve.weight, "Method": linked(curve.method)})
    yield _line(workspace, curve)
    points = curve_report(workspace, curve).standards
    rows = [(p.peak, p.amount, p.found, _flags(p.flags)) for p in points]
    yield Table(
        "Standards",
        ["Peak", f"Known ({curve.unit})", f"Found ({curve.unit})", "Review"],
        rows,
        wide=False,
    )


def _amount(workspace: Workspace, amount: kinds.Amount) -> Iterator[Panel]:
    records = workspace.records
    error = Measure(amount.uncertainty, amount.unit)
    value = "not detected" if amount.value is None else Measure(amount.value, amount.unit)
    found = {amount.analyte: value, "Standard error": error, "Dilution": amount.dilution}
    yield Headline(
        {**found, "Review": _flags(amount.flags), "From": Link("Peak table", amount.table)}
    )
    peaks = [records.get(key, kinds.Peak) for key in amount.peaks]
    yield _chromatogram(workspace, records.get(amount.table, kinds.PeakTable), peaks)
    if amount.curve and amount.value is not None:
        curve = records.get(amount.curve, kinds.Curve)
        figure = _line(workspace, curve)
        at = amount.value / amount.dilution
        area = curve.slope * at + curve.intercept
        yield figure.points([at], [area], "This injection", colour=RED, symbol="diamond", size=10)


def _comparison(workspace: Workspace, record: kinds.PeakComparison) -> Iterator[Panel]:
    report = comparison_report(workspace, record)
    limits = report.tolerances
    verdict = Badge(f"{report.new} new or increased", "bad" if report.new else "good")
    stated = {"Time tolerance": Measure(limits.time, report.time_unit), "Fold change": limits.fold}
    yield Headline(
        {"Result": verdict, **stated, **({"Mass (ppm)": limits.ppm} if limits.ppm else {})}
    )
    title = axis_title(report.time_unit) if report.time_unit else "Time"
    figure = Figure("The two runs", title, "Area or intensity", wide=True, yaxis=LOG)
    for features, name, colour, symbol in zip(
        runs_of(workspace, record),
        (report.run, report.reference_run),
        (BLUE, GREY),
        ("circle", "x-thin-open"),
        strict=True,
    ):
        x, y = [f.time for f in features], [f.intensity for f in features]
        figure.points(x, y, name, colour=colour, symbol=symbol, size=8)
    found = report.differences
    sizes = [d.intensity or d.reference_intensity for d in found]
    yield figure.points(
        [d.retention_time for d in found],
        sizes,
        "Differences",
        colour=RED,
        symbol="circle-open",
        size=16,
    )
    yield Table(
        "Differences",
        ["Status", title, "Mass (Da)", "Size", "In the reference", "Fold"],
        [
            (Badge(d.status, "warn"), d.retention_time, d.mass and f"{d.mass:.4f}")
            + (d.intensity, d.reference_intensity, d.fold)
            for d in found
        ],
    )


PANELS = {
    "peak_table": _peak_table,
    "peak": _peak,
    "integration_method": _method,
    "curve": _curve,
    "amount": _amount,
    "peak_comparison": _comparison,
}
