"""Control charts, alarms and events."""

from collections.abc import Iterator
from typing import Annotated

import fastapi
from fastapi import APIRouter, Request, Response

from spectrail.api.figures.control_charts import drift_charts, prediction_charts
from spectrail.api.http.guard import Analyst, Reader
from spectrail.api.pages.frame import page, see
from spectrail.api.pages.listings import linked, listing
from spectrail.api.pages.overview import state_badges
from spectrail.api.pages.panels import (
    Badge,
    Control,
    Form,
    Heading,
    Headline,
    Link,
    Notes,
    Panel,
    Table,
)
from spectrail.api.pages.rendering import name_of, words
from spectrail.api.routes.lifecycle import EventRequest
from spectrail.kg.records.derived import Model
from spectrail.kg.records.facts import Instrument
from spectrail.kg.records.governance import Monitor
from spectrail.workflows.monitoring.reporting import MonitorReport, monitor_report
from spectrail.workflows.session import Session
from spectrail.workflows.views.overview import latest_predictions, models_now

router = APIRouter()

NAVIGATION = [("Monitoring", "/app/monitoring")]


@router.get("/app/monitoring")
def monitoring(request: Request, workspace: Reader) -> Response:
    records = workspace.records
    watched = sorted(
        (now for now in models_now(records) if now.latest),
        key=lambda now: now.life.state != "approved",
    )
    rows = [
        (
            Link(name_of(now.model.key), records.ever_linking(now.model.key, Monitor)[0].key),
            state_badges(now),
            now.model.analyte,
            now.latest and now.latest.at,
        )
        for now in watched
    ]
    instruments = {"": "all"} | {i.id: i.id for i in records.all(Instrument)}
    fields = [
        Control("event", "Event", hints=("probe_swap", "cleaning", "scale_change"), required=True),
        Control("instrument", "Instrument", options=instruments),
        Control(
            "time",
            f"When ({records.origin.timezone})",
            type="datetime-local",
            help="If empty: now.",
        ),
        Control("note", "Note"),
    ]
    panels: list[Panel] = [
        Table(
            "Charts",
            ["Model", "State", "Analyte", "Last prediction"],
            rows,
            empty="No model in use has predicted yet.",
        ),
        Form("Record an event", "/app/events", fields, submit="Record", folded=True),
        *(listing(workspace, kind, limit=10) for kind in ("alarm", "event")),
    ]
    if watched:
        model = watched[0].model
        panels[2:2] = [Heading(name_of(model.key)), *_charts(workspace, model)]
    return page(request, workspace, "Monitoring", panels)


@router.post("/app/events")
def record_event(
    request: Request, workspace: Analyst, form: Annotated[EventRequest, fastapi.Form()]
) -> Response:
    workspace.record_event(**form.model_dump())
    return see(request, "/app/monitoring")


def rates(report: MonitorReport) -> dict[str, str]:
    names = {"high_t2": "Over the T² limit", "high_q": "Over the Q limit"}
    return {names.get(f, words(f).capitalize()): f"{r:.1%}" for f, r in report.rates.items()}


def _charts(workspace: Session, model: Model) -> Iterator[Panel]:
    records, report = workspace.records, monitor_report(workspace, model)
    zone = records.origin.timezone
    yield Notes("Due for revalidation", [Link(a.message, a.iri) for a in report.alarms], "warn")
    yield Headline(
        {
            "Model": linked(model.key),
            "State": Badge(report.status),
            "References compared": len(report.residuals),
            "Latest predictions": report.recent_predictions,
            **rates(report),
        }
    )
    if latest := latest_predictions(records, model):
        yield from prediction_charts(model, report, latest, records.base, zone)
    if report.residuals:
        yield from drift_charts(report, zone)
    else:
        yield Notes(
            "", ["No late reference since training, or since a drift alarm was closed."], "info"
        )


def _monitor(workspace: Session, record: Monitor) -> Iterator[Panel]:
    yield from _charts(workspace, workspace.records.get(record.model, Model))
    yield listing(workspace, "trigger", about=record.model, title="It is due for revalidation when")


PANELS = {"monitor": _monitor}
