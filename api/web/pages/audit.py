"""The audit trail, proof that it is whole, and the validation report."""

from typing import Literal

from fastapi import APIRouter, Request, Response

from spectrail.api.encoding import to_json
from spectrail.api.http.guard import Reader
from spectrail.api.presenters.audit import trail
from spectrail.api.presenters.panels import Control, Form, Link
from spectrail.api.presenters.values import name_of, words
from spectrail.api.web.forms import form
from spectrail.api.web.frame import Position, attachment, page, path
from spectrail.workflows.views.paging import PAGE_ROWS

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
        steps = workspace.history(limit=PAGE_ROWS, before=before)
        more = bool(steps) and steps[-1].entry > 1
    links += [Link("Older", path("/app/audit", id=id, before=steps[-1].entry))] if more else []
    table = trail("", steps, links=links)
    if id:
        named = f"{words(record.kind)} {record.id}"
        actions = [Link("Open the record", record.key)]
        return page(request, workspace, "History", [table], kind=named, actions=actions)
    zone = workspace.timezone
    time = Control("as_of", f"Time ({zone})", type="datetime-local", required=True)
    only = [Link("States and signatures", "/records/transition"), Link("Files", "/records/file")]
    forms = [
        form(workspace, "verify", "Verify the ledger", submit="Verify"),
        Form(
            "Go back in time", "/", [time], submit="Show", role="viewer", method="get", folded=True
        ),
    ]
    return page(request, workspace, "Audit trail", [*forms, table], actions=only)


@router.get("/app/download")
def download(workspace: Reader, id: str, format: Literal["json", "jsonld", "turtle"]) -> Response:
    found, (ending, media_type) = workspace.show(id, format=format), _FORMATS[format]
    name = f"{name_of(workspace.records.resolve(id).key)}.{ending}"
    return attachment(name, found if isinstance(found, str) else to_json(found), media_type)
