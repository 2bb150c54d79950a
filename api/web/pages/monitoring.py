"""Control charts, alarms and events."""

from fastapi import APIRouter, Request, Response

from spectrail.api.http.guard import Reader
from spectrail.api.presenters.diagnosis import diagnosis_link
from spectrail.api.presenters.panels import Heading, Link, Panel, Table
from spectrail.api.presenters.presenting import present
from spectrail.api.presenters.values import name_of
from spectrail.api.web.forms import form
from spectrail.api.web.frame import page
from spectrail.api.web.listings import listing
from spectrail.api.web.pages.overview import state_badges
from spectrail.workflows.views.overview import models_now
from spectrail.workflows.views.records import Monitor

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
            diagnosis_link("Diagnosis", now.model.label),
        )
        for now in watched
    ]
    panels: list[Panel] = [
        Table(
            "Charts",
            ["Model", "State", "Analyte", "Last prediction", ""],
            rows,
            empty="No model in use has predicted yet.",
        ),
        form(workspace, "record_event", "Record an event", then="/app/monitoring", submit="Record"),
        *(listing(workspace, kind, limit=10) for kind in ("alarm", "event")),
    ]
    if watched:
        model = watched[0].model
        panels[2:2] = [Heading(name_of(model.key)), *present(workspace.monitor(model.label))]
    return page(request, workspace, "Monitoring", panels)
