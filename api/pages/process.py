"""Pages: batch monitoring, end points and designed calibration."""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from fastapi import Form as FormData

from spectrail.api.figures.figure import BLUE, COLOURS, GREEN, GREY, LOG, RED, Figure, axis_title
from spectrail.api.figures.spectra import TREATED
from spectrail.api.http.guard import Analyst, Reader
from spectrail.api.pages import jobs
from spectrail.api.pages.frame import address, page, see
from spectrail.api.pages.listings import linked, listing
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
from spectrail.api.routes.process import (
    BatchModelRequest,
    BlendRequest,
    TargetRequest,
    UniformityRequest,
)
from spectrail.kg.records.base import id_of
from spectrail.kg.records.derived import Model
from spectrail.kg.records.facts import Batch
from spectrail.kg.records.process import BatchCheck, BatchModel, Design, EndPoint
from spectrail.workflows.process.batch_checks import BatchResult, Series, batch_result
from spectrail.workflows.process.batch_models import batch_model_summary, read_monitor
from spectrail.workflows.process.designs import saved_plan
from spectrail.workflows.process.end_points import BLOCK, HOLD, end_point_result
from spectrail.workflows.process.timing import as_text
from spectrail.workflows.workspace import Workspace

router = APIRouter()

_LISTED = 10
_HINTED = 50
_SCORES_SHOWN = 3
_PAIRS_SHOWN = 6


def _time_title(unit: str) -> str:
    return f"Process time ({unit})"


def _gapped(series: Series) -> list[float]:
    return [math.nan if value is None else value for value in series]


def _alarm(raised: bool) -> Badge:
    return Badge("alarm", "bad") if raised else Badge("no alarm", "good")


def _reached(reached: bool) -> Badge:
    return Badge("reached", "good") if reached else Badge("not reached", "warn")


def _batch_model(workspace: Workspace, record: BatchModel) -> Iterator[Panel]:
    summary = batch_model_summary(workspace, record)
    monitor, batches = read_monitor(workspace.records, record), len(summary.held_out)
    yield Headline(
        {
            "Good batches": batches,
            "Components": summary.components,
            "Held-out spectra past a limit": f"{summary.alarm_rate:.1%}",
            "Held-out batches in alarm": f"{len(summary.batches_alarmed)} of {batches}",
            "In a row for an alarm": summary.hold,
        }
    )
    yield Notes("About the limits", summary.notes, "warn")
    fields = [
        Control("name", "", record.label, type="hidden"),
        Control("batch", "Batch", required=True),
    ]
    yield Form("Check a batch", "/app/process/checks", fields, submit="Check")
    trajectory, along = monitor.trajectory, _time_title(summary.time_unit)
    axis, across = (
        trajectory.recipe.output_grid.values,
        axis_title(record.axis_unit, record.technique),
    )
    course = Figure("Mean of the good batches", across, TREATED)
    for knot in sorted({0, len(trajectory.knots) // 2, len(trajectory.knots) - 1}):
        course.line(
            axis, trajectory.means[knot], as_text(trajectory.knots[knot], summary.time_unit)
        )
    yield course
    limits = Figure("Limits from held-out batches", along, "Limit", yaxis=LOG)
    limits.line(monitor.limits.times, monitor.limits.t2, "T²")
    yield limits.line(monitor.limits.times, monitor.limits.q, "Q")
    rows = [
        (linked(key), o.spectra, o.past_limits, o.isolated, _alarm(o.alarm))
        for key, o in zip(record.batches, summary.held_out, strict=True)
    ]
    columns = ["Batch", "Spectra", "Past a limit", "Odd by isolation score", "Result"]
    yield Table("Each good batch, held out", columns, rows)


def _control_chart(
    title: str,
    result: BatchResult,
    values: Series,
    limit: list[float],
    links: list[str],
    **how: Any,
) -> Figure:
    times, series = result.arrays.time, _gapped(values)
    figure = Figure(title, _time_title(result.time_unit), title, **how)
    figure.line(times, limit, "Limit", colour=RED, dash="dash", width=1)
    figure.line(times, series, result.batch, colour=BLUE)
    if past := [row for row, value in enumerate(series) if value > limit[row]]:
        x, y = ([column[row] for row in past] for column in (times, series))
        figure.points(x, y, "Past the limit", colour=RED, links=[links[row] for row in past])
    return figure


def _batch_check(workspace: Workspace, record: BatchCheck) -> Iterator[Panel]:
    result = batch_result(workspace, record)
    charts, links = result.arrays, [workspace.records.iri(key) for key in record.spectra]
    figures = {
        "Batch": linked(record.batch),
        "Result": _alarm(result.alarm),
        "Past a limit": f"{result.past_limits:,} of {result.spectra:,}",
        "Judged by": linked(record.batch_model),
    }
    if result.alarm_time is not None and record.decided_at:
        figures["Alarm at"] = Link(as_text(result.alarm_time, result.time_unit), record.decided_at)
    yield Headline(figures)
    yield Notes("Notes", result.notes, "warn")
    yield _control_chart("T²", result, charts.t2, charts.t2_limit, links, yaxis=LOG)
    yield _control_chart("Q", result, charts.q, charts.q_limit, links, yaxis=LOG)
    scores = Figure("Scores", _time_title(result.time_unit), "Standard deviations of good batches")
    scores.band(charts.time, [-3] * result.spectra, [3] * result.spectra, "±3")
    for number, series in enumerate(charts.scores[:_SCORES_SHOWN], 1):
        scores.line(charts.time, _gapped(series), f"PC {number}", colour=COLOURS[number - 1])
    yield scores
    flat, note = [charts.isolation_limit] * result.spectra, "A second opinion: it raises no alarm."
    yield _control_chart("Isolation score", result, charts.isolation, flat, links, note=note)
    technique = workspace.records.get(record.batch_model, BatchModel).technique
    over = "all spectra" if result.strongest_channel is None else "the spectra past a limit"
    for name, shares in (("T²", charts.t2_contributions), ("Q", charts.q_contributions)):
        across = axis_title(result.axis_unit, technique)
        figure = Figure(f"Contributions to {name}", across, name, note=f"The mean over {over}.")
        yield figure.line(charts.axis, shares)


def _end_point(workspace: Workspace, record: EndPoint) -> Iterator[Panel]:
    result = end_point_result(workspace, record)
    trace, asked, along = result.arrays, record.criteria, _time_title(result.time_unit)
    figures: dict[str, object] = {"Batch": linked(record.batch), "Result": _reached(result.reached)}
    if result.time is not None and record.decided_at:
        figures["At"] = Link(as_text(result.time, result.time_unit), record.decided_at)
    if result.possible_from is not None:
        figures["Possible from"] = as_text(result.possible_from, result.time_unit)
    figures["Value" if result.reached else "Last value"] = Measure(result.value, result.unit_symbol)
    yield Headline(figures)
    yield Notes("Notes", result.notes, "warn")
    title, values = f"Done when {result.criterion}", _gapped(trace.value)
    if record.model is None:
        plots = [Figure(title, along, "Moving-block deviation", wide=True, yaxis=LOG)]
        plots[0].line(trace.time, values).line(
            trace.time, [asked.limit] * len(values), "Limit", colour=RED, dash="dash", width=1
        )
    else:
        analyte = f"{workspace.records.get(record.model, Model).analyte} ({result.unit_symbol})"
        plots = [Figure(title, along, analyte, wide=True)]
        if asked.range:
            plots[0].points(trace.time, values, "Prediction", colour=GREY, size=4)
            plots[0].line(trace.time, _gapped(trace.mean), "Block mean", colour=BLUE)
            plots[0].limit(asked.range[0]).limit(asked.range[1])
            plots.append(Figure("Relative standard deviation", along, "RSD (%)", wide=True))
            plots[1].line(trace.time, _gapped(trace.rsd)).limit(asked.max_rsd, "Limit")
        else:
            known = [row for row, low in enumerate(trace.low) if low is not None]
            times, low, high = (
                [s[row] for row in known] for s in (trace.time, trace.low, trace.high)
            )
            plots[0].band(times, low, high, "Interval").line(
                trace.time, values, "Prediction", colour=BLUE
            )
            target, side = (asked.above, "right") if asked.below is None else (asked.below, "left")
            plots[0].limit(target, "Target", side=side)
    for plot in plots:
        yield (
            plot.limit(result.time, "End point", axis="x", colour=GREEN) if result.reached else plot
        )


def _design(workspace: Workspace, record: Design) -> Iterator[Panel]:
    plan = saved_plan(workspace, record)
    headers, rows = plan.sheet()
    yield Headline(
        {
            "Mixtures": len(rows),
            "Factors": len(record.factors),
            "Squared centred discrepancy": plan.discrepancy,
        }
    )
    named = [[linked(key), *row[1:]] for key, row in zip(record.samples, rows, strict=True)]
    yield Table("Mixtures to make", headers, named)
    columns, labels = list(zip(*plan.values, strict=True)), [id_of(k) for k in record.samples]
    for x, y in list(combinations(range(len(columns)), 2))[:_PAIRS_SHOWN]:
        title = f"{record.factors[y].name} against {record.factors[x].name}"
        figure = Figure(title, headers[x + 1], headers[y + 1])
        yield figure.points(columns[x], columns[y], labels=labels, size=8)


PANELS = {
    "batch_model": _batch_model,
    "batch_check": _batch_check,
    "end_point": _end_point,
    "design": _design,
}
NAVIGATION = [("Process", "/app/process")]


def _forms(workspace: Workspace) -> Iterator[Form]:
    models = [model.id for model in workspace.records.all(Model)]
    batches = [b.id for _, b in workspace.records.page(Batch, limit=_HINTED)]
    model = Control("model", "Model", options=models, required=True)
    batch = Control("batch", "Batch", hints=batches, required=True)
    hold = Control("hold", "Times in a row", HOLD)
    time = Control(
        "time", "Process time", hints=["hours", "clock"], help="Or a column, such as day."
    )
    name, block = (
        Control("name", "Name", required=True),
        Control("block", "Block of spectra", BLOCK),
    )
    good = Control("where", "Good batches", type="textarea", help="A line each, as in split=train.")
    runs = Control("runs", "Mixtures", 15, type="number", required=True)
    ranges = "A line each, as in sucrose=0:200 mg/mL."
    factors = Control("factors", "Factors", type="textarea", help=ranges, required=True)
    sides = [Control("below", "Falls below"), Control("above", "Or rises above")]
    limit = Control("limit", "Largest deviation", required=True)
    means = [Control("range", f"{side} mean", required=True) for side in ("Least", "Greatest")]
    rsd = Control("max_rsd", "Largest RSD (%)", 5)
    for title, action, fields in (
        (
            "Model good batches",
            "models",
            [name, good, time, Control("preprocess", "Preprocessing")],
        ),
        ("End point: a target", "target", [model, batch, *sides, hold, time]),
        ("End point: a steady blend", "blend", [batch, limit, block, hold, time]),
        ("End point: uniformity", "uniformity", [model, batch, *means, rsd, block, hold, time]),
        ("Design mixtures", "designs", [name, runs, factors]),
    ):
        if models or model not in fields:
            yield Form(title, f"/app/process/{action}", fields, submit="Record", folded=True)


def _check_row(record: BatchCheck) -> dict[str, object]:
    about = {"Batch": linked(record.batch), "Judged by": linked(record.batch_model)}
    return {"Check": linked(record.key), **about, "Result": _alarm(record.alarm), "When": record.at}


def _end_point_row(record: EndPoint) -> dict[str, object]:
    about = {"Batch": linked(record.batch), "Rule": record.rule, "Result": _reached(record.reached)}
    return {"End point": linked(record.key), **about, "When": record.at}


def _model_row(record: BatchModel) -> dict[str, object]:
    rate = {"Held-out spectra past a limit": f"{record.alarm_rate:.1%}"}
    return {"Model": linked(record.key), "Batches": len(record.batches), **rate, "When": record.at}


def _design_row(record: Design) -> dict[str, object]:
    sizes = {"Mixtures": len(record.samples), "Factors": [f.name for f in record.factors]}
    return {"Design": linked(record.key), **sizes, "When": record.at}


@router.get("/app/process")
def process(request: Request, workspace: Reader) -> Response:
    lists = [
        listing(workspace, "batch_model", limit=_LISTED, row=_model_row),
        listing(workspace, "batch_check", limit=_LISTED, row=_check_row),
        listing(workspace, "end_point", limit=_LISTED, row=_end_point_row),
        listing(workspace, "design", limit=_LISTED, row=_design_row),
    ]
    return page(request, workspace, "Process", [*_forms(workspace), *lists])


def _lines(text: str) -> list[str]:
    return [line for line in text.splitlines() if line.strip()]


class _NamedBatchModel(BatchModelRequest):
    name: str


@router.post("/app/process/models")
def train(
    request: Request, workspace: Analyst, form: Annotated[_NamedBatchModel, FormData()]
) -> Response:
    choice: dict[str, Any] = form.model_dump() | {"where": _lines("\n".join(form.where))}

    def work(own: Workspace) -> str:
        return address(own, own.train_batch_model(**choice).iri)

    return jobs.start(request, workspace, f"Modelling {form.name}", work)


@router.post("/app/process/checks")
def check(
    request: Request,
    workspace: Analyst,
    name: Annotated[str, FormData()],
    batch: Annotated[str, FormData()],
) -> Response:
    return see(request, address(workspace, workspace.check_batch(name, batch=batch).iri))


@router.post("/app/process/target")
def target(
    request: Request, workspace: Analyst, form: Annotated[TargetRequest, FormData()]
) -> Response:
    return see(request, address(workspace, workspace.target_end_point(**form.model_dump()).iri))


@router.post("/app/process/blend")
def blend(
    request: Request, workspace: Analyst, form: Annotated[BlendRequest, FormData()]
) -> Response:
    return see(request, address(workspace, workspace.blend_end_point(**form.model_dump()).iri))


@router.post("/app/process/uniformity")
def uniformity(
    request: Request, workspace: Analyst, form: Annotated[UniformityRequest, FormData()]
) -> Response:
    return see(request, address(workspace, workspace.uniformity_end_point(**form.model_dump()).iri))


@router.post("/app/process/designs")
def design(
    request: Request,
    workspace: Analyst,
    name: Annotated[str, FormData()],
    runs: Annotated[int, FormData()],
    factors: Annotated[str, FormData()],
) -> Response:
    plan = workspace.save_design(name, runs, _lines(factors))
    return see(request, address(workspace, plan.iri or ""))
