"""The audit trail, proof that it is whole, and the validation report."""

from collections.abc import Iterator
from typing import Annotated, Literal

import fastapi
from fastapi import APIRouter, Request, Response

from spectrail.api.encoding import to_json
from spectrail.api.http.guard import Reader, Viewer
from spectrail.api.pages import jobs
from spectrail.api.pages.frame import Position, attachment, page, path
from spectrail.api.pages.listings import trail, verdict
from spectrail.api.pages.panels import (
    Badge,
    Code,
    Control,
    Form,
    Headline,
    Link,
    Notes,
    Panel,
    Table,
)
from spectrail.api.pages.rendering import name_of, words
from spectrail.api.reports import report_html
from spectrail.api.rounding import as_shown
from spectrail.kg.lineage.life import find_model
from spectrail.workflows.views.paging import PAGE_ROWS
from spectrail.workflows.workspace import Workspace

router = APIRouter()

NAVIGATION = [("Audit trail", "/app/audit")]

_FORMATS = {
    "json": ("json", "application/json"),
    "jsonld": ("jsonld", "application/ld+json"),
    "turtle": ("ttl", "text/turtle"),
}


@router.get("/app/audit")
def audit(
    request: Request, workspace: Reader, id: str | None = None, before: Position = None
) -> Response:
    links = [Link("Newest", path("/app/audit", id=id))] if before else []
    if id:
        record = workspace.records.resolve(id)
        found = [s for s in workspace.history(id)[::-1] if before is None or s.entry < before]
        steps, more = found[:PAGE_ROWS], len(found) > PAGE_ROWS
    else:
        steps = workspace.audit_trail(limit=PAGE_ROWS, before=before)
        more = bool(steps) and steps[-1].entry > 1
    links += [Link("Older", path("/app/audit", id=id, before=steps[-1].entry))] if more else []
    table = trail("", steps, links=links)
    if id:
        named = f"{words(record.kind)} {record.id}"
        actions = [Link("Open the record", record.key)]
        return page(request, workspace, "History", [table], kind=named, actions=actions)
    head = Control(
        "head", "An earlier head (optional)", help="It shows a ledger that was cut short."
    )
    zone = workspace.records.origin.timezone
    time = Control("as_of", f"Time ({zone})", type="datetime-local", required=True)
    only = [Link("States and signatures", "/records/transition"), Link("Files", "/records/file")]
    forms = [
        Form(
            "Verify the ledger",
            "/app/verifications",
            [head],
            submit="Verify",
            role="viewer",
            folded=True,
        ),
        Form(
            "Go back in time", "/", [time], submit="Show", role="viewer", method="get", folded=True
        ),
    ]
    return page(request, workspace, "Audit trail", [*forms, table], actions=only)


@router.post("/app/verifications")
def verify(
    request: Request, workspace: Viewer, head: Annotated[str | None, fastapi.Form()] = None
) -> Response:
    def work(own: Workspace) -> Iterator[Panel]:
        found = own.verify(head=head)
        counts = {
            n.capitalize(): getattr(found, n) for n in ("entries", "arrays", "models", "signatures")
        }
        yield Headline({"Result": verdict(found.ok), **counts})
        yield Notes("Problems", found.problems, "bad")
        yield Notes("Keep this head elsewhere, for the next check", [Code(found.head)])

    return jobs.start(request, workspace, "Verification", work)


@router.post("/app/replays")
def replay(request: Request, workspace: Viewer, id: Annotated[str, fastapi.Form()]) -> Response:
    def work(own: Workspace) -> Iterator[Panel]:
        found = own.replay(id)
        yield Headline({"Result": verdict(found.matches), "Record": found.iri})
        yield Notes("A rule has been mended since it was made", found.mended, "warn")
        rows = [
            (c.quantity, *(as_shown(c.quantity, value) for value in (c.stored, c.recomputed)))
            + (Badge("mended rule", "warn") if c.mended else verdict(c.matches),)
            for c in found.comparisons
        ]
        yield Table("", ["Quantity", "Stored", "Recomputed", "Agreement"], rows)

    return jobs.start(request, workspace, "Replay", work)


@router.get("/app/download")
def download(workspace: Reader, id: str, format: Literal["json", "jsonld", "turtle"]) -> Response:
    found, (ending, media_type) = workspace.show(id, format=format), _FORMATS[format]
    name = f"{name_of(workspace.records.resolve(id).key)}.{ending}"
    return attachment(name, found if isinstance(found, str) else to_json(found), media_type)


@router.get("/app/report")
def report(workspace: Reader, model: str) -> Response:
    name = name_of(find_model(workspace.records, model).key)
    return attachment(f"{name} report.html", report_html(workspace, model), "text/html")
