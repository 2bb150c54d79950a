"""The panels of shelf lives and Arrhenius fits."""

from collections.abc import Iterator

import numpy as np

from spectrail.api.figures.figure import BLUE, GREY, LOG, RED, Figure
from spectrail.api.pages.panels import Headline, Measure, Notes, Panel, Table
from spectrail.api.rounding import months_down
from spectrail.chemometrics.laboratory.arrhenius import ZERO_CELSIUS
from spectrail.kg.records.laboratory import ArrheniusFit, ShelfLife, StabilityStudy
from spectrail.workflows.laboratory.stability import arrhenius_report, results_of, shelf_life_report
from spectrail.workflows.workspace import Workspace

_VALUE = "Result (in the file's unit)"


def _months(months: float | None, unit: str | None = "months") -> Measure:
    """An error of 0.01 asks for the three decimals that rounding down leaves."""
    return Measure(months and float(months_down(months)), unit, 0.01)


def _with_limits(figure: Figure, study: StabilityStudy) -> Figure:
    limits = {"Lower limit": study.lower, "Upper limit": study.upper}
    for name, limit in limits.items():
        if limit is not None:
            figure.limit(limit, name, side="left")
    figure.layout["yaxis"]["autorangeoptions"] = {
        "include": [x for x in limits.values() if x is not None]
    }
    return figure


def _rows_kept(study: StabilityStudy) -> dict[str, object]:
    return {"Rows kept": study.where} if study.where else {}


def _shelf_life(workspace: Workspace, study: ShelfLife) -> Iterator[Panel]:
    report = shelf_life_report(workspace, study)
    batches, months, values, _ = zip(*results_of(workspace, study), strict=True)
    tests = {"p, equal slopes": report.slopes_p, "p, equal intercepts": report.intercepts_p}
    months_found = {"Shelf life by the fit": _months(report.months)}
    yield Headline({**months_found, "Model": report.model, **tests, **_rows_kept(study)})
    yield Notes("", report.notes, "warn")
    worst = next(line for line in report.batches if line.batch == report.limiting_batch)
    t = np.linspace(0, 1.1 * max(*months, min(report.months or 0, 4 * max(months))), 80)
    note = f"The band is the {100 * study.confidence:g} % confidence bound for {worst.batch}."
    figure = Figure("Results over time", "Time (months)", _VALUE, wide=True, note=note)
    figure.band(t, *worst.band(t))
    for line in report.batches:
        figure.line(t, line.intercept + line.slope * t, colour=GREY, width=1, label=line.batch)
    figure.groups(months, values, batches)
    if odd := [row for row in report.out_of_trend if row.month is not None]:
        x, y = [row.month for row in odd], [row.value for row in odd]
        figure.points(x, y, "Out of trend", colour=RED, symbol="circle-open", size=16)
    yield _with_limits(figure, study)
    shared = report.hierarchical
    for title, lines in (
        ("By ICH Q1E", report.batches),
        ("By the hierarchical model", [*shared.lots, shared.new_lot] if shared else []),
    ):
        rows = [
            (line.batch, line.intercept, line.slope, _months(line.months, None)) for line in lines
        ]
        columns = ["Batch", "Intercept", "Slope a month", "Months"]
        yield Table(title, columns, rows, wide=False, empty="It needs three batches.")
    flags = [
        (row.batch, "its slope" if row.month is None else row.month, row.value, row.expected, row.p)
        for row in report.out_of_trend
    ]
    yield Table("Out of trend", ["Batch", "Month", "Value", "Expected", "p"], flags)


def _arrhenius(workspace: Workspace, study: ArrheniusFit) -> Iterator[Panel]:
    report = arrhenius_report(workspace, study)
    yield Headline(
        {
            f"Shelf life at {report.storage:g} °C": _months(report.months),
            "By the mean": _months(report.expected_months),
            "Activation energy": Measure(report.activation_energy, "kJ/mol"),
            **_rows_kept(study),
        }
    )
    yield Notes("", report.notes, "warn")
    _, months, values, temperatures = zip(*results_of(workspace, study), strict=True)
    figure = Figure("Results over time", "Time (months)", _VALUE)
    yield _with_limits(figure.groups(months, values, [f"{c:g} °C" for c in temperatures]), study)
    inverse = 1000 / (
        ZERO_CELSIUS + np.array([report.storage, *(r.temperature for r in report.rates)])
    )
    fitted = np.abs([report.rate, *(rate.fitted for rate in report.rates)])
    # A slope of the other sign has no logarithm, and is left off.
    seen = np.sign(report.rate) * np.array([rate.observed for rate in report.rates], dtype=float)
    yield (
        Figure("Arrhenius plot", "1000 / T (1/K)", "Change a month", yaxis=LOG)
        .line(inverse, fitted, colour=GREY)
        .points(inverse[1:], seen, "Observed", colour=BLUE)
        .points(inverse[:1], fitted[:1], "At storage", colour=RED, symbol="diamond", size=10)
    )


PANELS = {"shelf_life": _shelf_life, "arrhenius_fit": _arrhenius}
