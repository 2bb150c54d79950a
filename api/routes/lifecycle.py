"""Routes that validate, approve, monitor and retire a model, and release a lot."""

from fastapi import APIRouter, Response

from spectrail.api.bodies import Admission, Body, Reasoned
from spectrail.api.http.guard import Analyst, Approver, Reader
from spectrail.api.http.responses import json_response
from spectrail.workflows.lifecycle.approvals import Move
from spectrail.workflows.lifecycle.protocols import StoredProtocol
from spectrail.workflows.lifecycle.release import Release, StoredSpecification
from spectrail.workflows.lifecycle.validating import ValidationResult
from spectrail.workflows.monitoring.reporting import MonitorReport, RecordedEvent

router = APIRouter(tags=["lifecycle"])


class ProtocolRequest(Body):
    analyte: str
    unit: str
    claim: str = "batch"
    max_rmsep: float
    max_bias: float | None = None
    slope: tuple[float, float] | None = None
    min_r2: float | None = None
    max_repeatability: float | None = None
    max_flagged: float | None = None
    min_samples: int | None = None
    range: tuple[float, float] | None = None
    intended_use: str | None = None
    reference_method: str | None = None
    laboratory_error: float | None = None


class ValidationRequest(Admission):
    protocol: str


class ApprovalRequest(Body):
    password: str
    meaning: str | None = None


class TriggersRequest(Reasoned):
    drift_limit: float | None = None
    flagged: tuple[int, int] | None = None
    events: list[str] | None = None


class EventRequest(Body):
    event: str
    instrument: str | None = None
    batch: str | None = None
    time: str | None = None
    note: str | None = None


class SpecificationRequest(Body):
    limits: list[str]


class ReleaseRequest(Body):
    lot: str
    specification: str


@router.post("/protocols/{name:path}/versions", response_model=StoredProtocol, status_code=201)
def create_protocol(workspace: Analyst, name: str, body: ProtocolRequest) -> Response:
    return json_response(workspace.create_protocol(name, **body.model_dump()), 201)


@router.post("/models/{name:path}/validations", response_model=ValidationResult, status_code=201)
def validate(workspace: Analyst, name: str, body: ValidationRequest) -> Response:
    """Validate a model. One that fails is recorded too, with `passed` false."""
    return json_response(workspace.validate(name, **body.model_dump()), 201)


@router.post("/models/{name:path}/approval", response_model=Move, status_code=201)
def approve(workspace: Approver, name: str, body: ApprovalRequest) -> Response:
    """Sign as the token's user, whose password unlocks the signing key."""
    return json_response(workspace.approve(name, **body.model_dump()), 201)


@router.post("/models/{name:path}/suspension", response_model=Move, status_code=201)
def suspend(workspace: Approver, name: str, body: Reasoned) -> Response:
    return json_response(workspace.suspend(name, reason=body.reason), 201)


@router.post("/models/{name:path}/retirement", response_model=Move, status_code=201)
def retire(workspace: Approver, name: str, body: Reasoned) -> Response:
    return json_response(workspace.retire(name, reason=body.reason), 201)


@router.get("/models/{name:path}/monitor", response_model=MonitorReport)
def monitor(workspace: Reader, name: str) -> Response:
    return json_response(workspace.monitor(name))


@router.patch("/models/{name:path}/triggers", response_model=list[str])
def set_triggers(workspace: Approver, name: str, body: TriggersRequest) -> Response:
    return json_response(workspace.set_triggers(name, **body.model_dump()))


@router.post("/events", response_model=RecordedEvent, status_code=201)
def record_event(workspace: Analyst, body: EventRequest) -> Response:
    return json_response(workspace.record_event(**body.model_dump()), 201)


@router.post(
    "/specifications/{name:path}/versions", response_model=StoredSpecification, status_code=201
)
def create_specification(workspace: Approver, name: str, body: SpecificationRequest) -> Response:
    return json_response(workspace.create_specification(name, body.limits), 201)


@router.post("/releases", response_model=Release, status_code=201)
def release(workspace: Analyst, body: ReleaseRequest) -> Response:
    return json_response(workspace.release(**body.model_dump()), 201)
