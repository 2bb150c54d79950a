"""The lineage graph, and the impact of a record."""

from collections.abc import Iterator
from typing import Annotated

import fastapi
from fastapi import APIRouter, Request, Response

from spectrail.api.figures.graph import BOX_HEIGHT, BOX_WIDTH, lay_out
from spectrail.api.guard import Analyst, Reader
from spectrail.api.pages import jobs
from spectrail.api.pages.frame import attachment, page, path
from spectrail.api.pages.listings import linked, plural, table_of
from spectrail.api.pages.panels import Amount, Field, Figures, Form, Link, Notes, Panel, Part, Table
from spectrail.api.pages.rendering import name_of, short_name, words
from spectrail.api.routes.audit import RefitRequest
from spectrail.kg.derived import Derived, Model, Prediction
from spectrail.kg.facts import Reference, Spectrum
from spectrail.kg.record import Record, kind_of, label_of
from spectrail.workflows.analytes import as_reported
from spectrail.workflows.impact import Impact
from spectrail.workflows.session import Session
from spectrail.workflows.showing import find_record
from spectrail.workflows.spreadsheets import csv_text
from spectrail.workflows.views.graph import Graph, Node, lineage_graph
from spectrail.workflows.views.paging import count_linking, counted
from spectrail.workflows.views.touched import touched
from spectrail.workflows.workspace import Workspace

router = APIRouter()

NAVIGATION = [("Lineage", "/app/lineage"), ("Impact", "/app/impact")]

OWN_ROWS = 10


def _which(action: str, workspace: Session, id: str | None) -> Form:
    shown = label_of(id.removeprefix(workspace.base)) if id else None
    field = Field("id", "Record", shown, required=True, help="An id, or kind:id as in batch:B7.")
    return Form("", action, [field], submit="Show", role="viewer", method="get")


def _box(workspace: Session, graph: Graph, node: Node) -> dict[str, object]:
    records = workspace.records
    if node.count:
        name = f"{'over ' * node.capped}{node.count:,} {plural(node.kind)}"
        kind, about = node.listing
        target = path(f"/records/{kind}", about=about) if node.below else node.key
        return {"kind": "folded", "name": name, "target": target, "style": "folded"}
    record, name = records.load(node.key), short_name(node.key)
    if isinstance(record, Reference):
        name = f"{record.analyte} {as_reported(record)}"
    elif isinstance(record, Prediction):
        name = "rejected" if record.value is None else f"{record.value:.4g} {record.unit}"
    inside = f" · {graph.spectra[node]:,} spectra" if node in graph.spectra else ""
    centred = path("/app/lineage", id=records.iri(node.key))
    return {
        "kind": words(node.kind) + inside,
        "name": name,
        "target": node.key if node == graph.focus else centred,
        "style": "focus" if node == graph.focus else "derived" * isinstance(record, Derived),
    }


@router.get("/app/lineage")
def lineage(request: Request, workspace: Reader, id: str | None = None) -> Response:
    records = workspace.records
    latest = (
        found for kind in (Prediction, Model, Spectrum) for _, found in records.page(kind, limit=1)
    )
    record: Record | None = find_record(records, id) if id else next(latest, None)
    if record is None:
        hint = Notes(
            "", [Link("Import spectra, and their lineage shows here.", "/app/data")], "info"
        )
        return page(request, workspace, "Lineage", [hint])
    graph, iri = lineage_graph(records, record), records.iri(record.key)
    layout = lay_out(graph)
    boxes = [{**_box(workspace, graph, node), "at": at} for node, at in layout.places.items()]
    drawing = {"boxes": boxes, "layout": layout, "box": (BOX_WIDTH, BOX_HEIGHT)}
    cut = [] if graph.complete else ["The graph goes on. Choose a record at its edge to see more."]
    return page(
        request,
        workspace,
        "Lineage",
        [
            Part("graph.html", drawing),
            Notes("", cut, "info"),
            _which("/app/lineage", workspace, iri),
        ],
        kind=f"{words(record.kind)} {short_name(record.key)}",
        actions=[Link("Open the record", iri), Link("Impact", path("/app/impact", id=iri))],
    )


def _touched(workspace: Session, id: str) -> Iterator[Panel]:
    records = workspace.records
    found = touched(records, id)
    yield Figures(
        {
            words(found.of[0].kind).capitalize(): [linked(record.key) for record in found.of],
            "Sets touched": len(found.sets),
            "Models touched": len(found.models),
            "Validations touched": len(found.validations),
        }
    )
    for title, group in (
        ("Sets", found.sets),
        ("Models", found.models),
        ("Validations", found.validations),
    ):
        if group:
            yield table_of(workspace, title, group)
    counts = {
        model.key: count_linking(records, model.key, Prediction.kind) for model in found.models
    }
    rows = [
        (linked(key), Link(counted(count), path("/records/prediction", about=key)))
        for key, count in counts.items()
    ]
    if rows:
        yield Table("Predictions through those models", ["Model", "Predictions"], rows)
    if own := found.predictions:
        total = f"{'at least ' * found.more_spectra}{len(own):,}"
        note = f"{min(len(own), OWN_ROWS)} of {total}. The download has them all."
        yield table_of(workspace, "Predictions on its own spectra", own[:OWN_ROWS], note=note)
    elif found.more_spectra:
        yield Notes("", ["Its latest spectra have no prediction. The download covers all."], "info")
    which = Field("id", "", id, type="hidden")
    limits = [
        Field(side, f"{side.capitalize()} limit", type="number") for side in ("lower", "upper")
    ]
    note = "Each model is fitted again to the data as it now stands. Nothing is stored."
    yield Form(
        "How far would each prediction move?",
        "/app/refits",
        [which, *limits],
        submit="Refit",
        note=note,
    )


@router.get("/app/impact")
def impact(request: Request, workspace: Reader, id: str | None = None) -> Response:
    about = (
        "Name a reference, sample, batch, lot, cell bank or instrument to see all that it touched."
    )
    panels = _touched(workspace, id) if id else [Notes("", [about], "info")]
    actions = [Link("Download all that it touched", path("/app/impact.csv", id=id))] if id else []
    form = _which("/app/impact", workspace, id)
    return page(request, workspace, "Impact", [form, *panels], actions=actions)


@router.get("/app/impact.csv")
def impact_list(workspace: Reader, id: str) -> Response:
    found = workspace.impact(id)
    keys = (iri.removeprefix(workspace.base) for iris in found.lists.values() for iri in iris)
    rows = [(kind_of(key), name_of(key), workspace.base + key) for key in keys]
    return attachment("impact.csv", csv_text([("kind", "id", "iri"), *rows]), "text/csv")


def _shifts(found: Impact) -> Iterator[Panel]:
    shifts = found.shifts or []
    largest = max((abs(shift.shift or 0) for shift in shifts), default=0)
    crossing = sum(bool(shift.crosses) for shift in shifts)
    yield Figures({"Of": found.of, "Predictions": len(shifts), "Cross a limit": crossing})
    rows = [
        (
            Link(s.spectrum, s.prediction),
            s.model,
            *(Amount(value, s.unit, largest / 10) for value in (s.before, s.after, s.shift)),
            s.crosses,
        )
        for s in sorted(shifts, key=lambda shift: not shift.crosses)
    ]
    columns = ["Prediction", "Model", "Reported", "Refitted", "Shift", "Crosses"]
    yield Table("Crossings first, then the largest shifts", columns, rows)


@router.post("/app/refits")
def refit(
    request: Request, workspace: Analyst, form: Annotated[RefitRequest, fastapi.Form()]
) -> Response:
    def work(own: Workspace) -> Iterator[Panel]:
        return _shifts(own.impact(refit=True, **form.model_dump()))

    return jobs.start(request, workspace, "Impact of a refit", work)
