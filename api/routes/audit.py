"""Routes that correct, trace, prove and export. A record is named by IRI, `kind:id` or id."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response, UploadFile
from pydantic import Field, FiniteFloat

from spectrail.api.bodies import Body, Reasoned
from spectrail.api.http.guard import Admin, Analyst, Reader, Viewer
from spectrail.api.http.responses import DOWNLOAD, download, json_response, saved
from spectrail.errors import AccessError, IntegrityError
from spectrail.workflows.audit.history import TrailEntry
from spectrail.workflows.audit.impact import Impact
from spectrail.workflows.audit.replaying import Replay, Replays
from spectrail.workflows.audit.verifying import Verification, failed_verification
from spectrail.workflows.monitoring.consequences import Change
from spectrail.workflows.outputs import ENDINGS

router = APIRouter(tags=["audit"])


class WithdrawalRequest(Reasoned):
    id: str
    parent: str | None = None


class CorrectionRequest(WithdrawalRequest):
    changes: dict[str, str | float] = {}


class RefitRequest(Body):
    id: str
    lower: FiniteFloat | None = None
    upper: FiniteFloat | None = None


class ReplayRequest(Body):
    id: str


class ReplayAllRequest(Body):
    kinds: Annotated[list[str], Field(min_length=1)]


def _leave_shapes_alone(workspace: Analyst, id: str) -> None:
    """Shapes bind analysts, so an analyst may not lift or restore them."""
    if workspace.records.candidates(id, ["shapes"]):
        raise AccessError("An approver withdraws shapes, with POST /shapes/{name}/withdrawal.")


@router.post("/corrections", response_model=Change, status_code=201)
def correct(workspace: Analyst, body: CorrectionRequest) -> Response:
    _leave_shapes_alone(workspace, body.id)
    change = workspace.correct(body.id, body.changes, reason=body.reason, parent=body.parent)
    return json_response(change, 201)


@router.post("/withdrawals", response_model=Change, status_code=201)
def withdraw(workspace: Analyst, body: WithdrawalRequest) -> Response:
    _leave_shapes_alone(workspace, body.id)
    return json_response(workspace.withdraw(**body.model_dump()), 201)


@router.get("/history", response_model=list[TrailEntry])
def history(
    workspace: Reader,
    id: str | None = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 50,
    before: Annotated[int | None, Query(ge=1, le=2**60)] = None,
) -> Response:
    """A record's trail or, with no id, the workspace's latest entries."""
    steps = workspace.history(id) if id else workspace.audit_trail(limit=limit, before=before)
    return json_response(steps)


@router.get("/impact", response_model=Impact)
def impact(workspace: Reader, id: str) -> Response:
    return json_response(workspace.impact(id))


@router.post("/impact/refit", response_model=Impact)
def refit(workspace: Analyst, body: RefitRequest) -> Response:
    return json_response(workspace.impact(refit=True, **body.model_dump()))


@router.get("/verification", response_model=Verification)
def verify(workspace: Viewer, head: str | None = None) -> Response:
    return json_response(workspace.verify(head=head))


@router.post("/replays", response_model=Replay)
def replay(workspace: Viewer, body: ReplayRequest) -> Response:
    return json_response(workspace.replay(body.id))


@router.post("/replays/all", response_model=Replays)
def replay_all(workspace: Analyst, body: ReplayAllRequest) -> Response:
    """Replay every record in force of some kinds, and list those that differ."""
    return json_response(workspace.replay_all(body.kinds))


@router.post("/crates/verification", response_model=Verification)
def verify_crate(workspace: Analyst, file: UploadFile) -> Response:
    with saved([file]) as (path,):
        try:
            return json_response(workspace.verify_crate(path))
        except IntegrityError as error:
            return json_response(failed_verification(error))


@router.get("/export", response_class=Response, responses=DOWNLOAD)
def export(
    workspace: Reader,
    what: Annotated[str, Query(description="A record's id, `rdf` or `predictions`.")],
    format: Literal["crate", "nquads", "ntriples", "turtle", "csv", "parquet"] | None = None,
    where: Annotated[list[str] | None, Query()] = None,
) -> Response:
    chosen = format or {"rdf": "nquads", "predictions": "csv"}.get(what, "crate")
    name = f"spectrail-export{ENDINGS[chosen][0]}"
    return download(name, lambda path: workspace.export(what, path, where=where))


@router.get("/backup", response_class=Response, responses=DOWNLOAD)
def backup(workspace: Admin) -> Response:
    return download("spectrail-backup.sqlite", workspace.backup)
