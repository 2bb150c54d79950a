"""A model's control charts."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from spectrail.api.figures.figure import BLUE, GREY, ORANGE, RED, Figure
from spectrail.kg.derived import Model
from spectrail.workflows.charts import MonitorReport
from spectrail.workflows.views.overview import Timed

MOST_EVENTS = 20


def _with_events(figure: Figure, report: MonitorReport, first: datetime, last: datetime) -> Figure:
    for event in report.events[-MOST_EVENTS:]:
        if first <= event.time <= last:
            figure.limit(event.time, event.kind.replace("_", " "), axis="x", colour=GREY)
    return figure


def drift_charts(report: MonitorReport, zone: str) -> Iterator[Figure]:
    points, unit = report.residuals, report.unit
    times, samples = [p.time for p in points], [p.sample for p in points]
    links = [point.prediction for point in points]
    figure = Figure(
        "Residuals against late references", f"Time ({zone})", f"Predicted − reference ({unit})"
    )
    figure.points(times, [p.residual for p in points], labels=samples, links=links)
    for sign, side in ((1, "+"), (-1, "−")):
        figure.limit(2 * sign * report.standard_error, f"{side}2 RMSECV")
    yield _with_events(figure, report, times[0], times[-1])

    figure = Figure("CUSUM of the residuals", "Reference, in time order", "Sum (standard errors)")
    order = list(range(1, len(points) + 1))
    for name, colour, symbol, sums in (
        ("Reading high", BLUE, "triangle-up", [point.cusum_high for point in points]),
        ("Reading low", ORANGE, "triangle-down", [point.cusum_low for point in points]),
    ):
        style: dict[str, Any] = {"colour": colour, "symbol": symbol, "mode": "lines+markers"}
        figure.points(order, sums, name, labels=samples, links=links, **style)
    yield figure.limit(report.cusum_limit, "alarm") if report.cusum_limit else figure


def prediction_charts(
    model: Model, report: MonitorReport, latest: Sequence[Timed], base: str, zone: str
) -> Iterator[Figure]:
    note = f"The last {len(latest):,} predictions."
    x = f"Time ({zone})"
    trend = Figure("Predictions", x, f"{model.analyte} ({model.unit})", note=note, wide=True)
    t2 = Figure("Hotelling's T²", x, "T²", yaxis={"type": "log"})
    q = Figure("Squared residual Q", x, "Q", yaxis={"type": "log"})
    for status, colour, symbol in (("ok", BLUE, "circle"), ("suspect", RED, "x")):
        rows = [row for row in latest if row.prediction.status == status]
        for figure, field in ((trend, "value"), (t2, "t2"), (q, "q")):
            figure.points(
                [row.time for row in rows],
                [getattr(row.prediction, field) for row in rows],
                status,
                colour=colour,
                symbol=symbol,
                labels=[row.spectrum for row in rows],
                links=[base + row.prediction.key for row in rows],
            )
    first, last = latest[0].time, latest[-1].time
    assays = [point for point in report.residuals if point.time >= first]
    trend.points(
        [point.time for point in assays],
        [point.reference for point in assays],
        "reference",
        colour=ORANGE,
        symbol="diamond",
        labels=[point.sample for point in assays],
    )
    for figure in (trend, t2.limit(model.t2_limit, "limit"), q.limit(model.q_limit, "limit")):
        yield _with_events(figure, report, first, last)
