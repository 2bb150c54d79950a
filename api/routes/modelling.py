"""Routes from a set to a prediction."""

from typing import Annotated

from fastapi import APIRouter, File, Header, Response, UploadFile
from pydantic import FailFast, Field

from spectrail.api.bodies import Body, Reasoned, SpectraUpload
from spectrail.api.http.guard import Analyst, Approver, Viewer
from spectrail.api.http.responses import json_response, saved, saved_text
from spectrail.readers import Technique
from spectrail.workflows.calibration.gating import GateResult, StoredShapes
from spectrail.workflows.calibration.methods import Methods
from spectrail.workflows.calibration.sets import SetSummary
from spectrail.workflows.models.storing import ModelSummary
from spectrail.workflows.monitoring.consequences import Change
from spectrail.workflows.prediction.cards import Card, CardSummary, Delayed

router = APIRouter(tags=["modelling"])

IdempotencyKey = Annotated[str | None, Header(description="A retry with it stores nothing new.")]


class SetRequest(Body):
    analyte: str
    where: list[str] | dict[str, str] = []
    query: Annotated[str | None, Field(description="A SPARQL SELECT of ?spectrum.")] = None
    unit: str | None = None
    referenced_only: bool = False


class GateRequest(Body):
    shapes: Annotated[str | None, Field(description="Turtle to try. It binds nothing.")] = None
    engine: str | None = None


class TrainRequest(Body):
    set: str | list[str]
    analyte: str | list[str] | None = None
    exclude_rejected: bool = False
    reason: str | None = None
    group_by: str | None = None
    preprocess: str | None = None
    method: str | None = None
    components: int | None = None
    folds: int | None = None
    search: bool = False
    validation: str | None = None
    quality: str | None = None
    seed: int | None = None
    focus: list[float] | None = None


class TransferRequest(Body):
    model: Annotated[str, Field(description="The model to adapt.")]
    to: Annotated[str, Field(description="The instrument to adapt it to.")]
    standards: int | None = None
    where: list[str] | dict[str, str] = []
    method: Annotated[str | None, Field(description="bias, slope, ds or pds.")] = None


class PredictionRequest(Body):
    axis: Annotated[list[float], FailFast()]
    axis_unit: str | None = None
    values: Annotated[
        list[float | None], FailFast(), Field(description="null marks a missing point.")
    ]
    technique: Technique | None = None
    id: str | None = None
    sample: str | None = None
    batch: str | None = None
    instrument: str | None = None
    time: str | None = None


class DelayedCards(Body):
    cards: list[Card]
    waiting: Annotated[list[str], Field(description="Stored spectra that have no value yet.")]
    message: str | None


class StoredSpectraRequest(Body):
    set: str | None = None
    where: list[str] | dict[str, str] = []


@router.post("/sets/{name:path}/versions", response_model=SetSummary, status_code=201)
def create_set(workspace: Analyst, name: str, body: SetRequest) -> Response:
    return json_response(workspace.create_set(name, **body.model_dump()), 201)


@router.post("/shapes", response_model=StoredShapes, status_code=201)
def add_shapes(workspace: Approver, file: UploadFile) -> Response:
    """Store shapes that bind every later gate and training."""
    with saved([file]) as (path,):
        return json_response(workspace.add_shapes(path), 201)


@router.post("/shapes/{name:path}/withdrawal", response_model=Change, status_code=201)
def withdraw_shapes(workspace: Approver, name: str, body: Reasoned) -> Response:
    return json_response(workspace.withdraw(f"shapes:{name}", reason=body.reason), 201)


@router.post("/sets/{name:path}/gate", response_model=GateResult)
def gate(workspace: Analyst, name: str, body: GateRequest | None = None) -> Response:
    """Check a set. A set that fails still answers 200, with `conforms` false."""
    body = body or GateRequest()
    with saved_text(body.shapes, "shapes.ttl") as trial:
        return json_response(workspace.gate(name, shapes=trial, engine=body.engine))


@router.get("/methods", response_model=Methods)
def methods(workspace: Viewer) -> Response:
    return json_response(workspace.methods())


@router.post(
    "/models/{name:path}/versions",
    response_model=ModelSummary | list[ModelSummary],
    status_code=201,
)
def train(workspace: Analyst, name: str, body: TrainRequest) -> Response:
    """Train a model. Several sets or analytes give a list, a model an analyte."""
    return json_response(workspace.train(name, **body.model_dump()), 201)


@router.post("/models/{name:path}/transfer", response_model=ModelSummary, status_code=201)
def transfer(workspace: Analyst, name: str, body: TransferRequest) -> Response:
    """Adapt another model to an instrument, as the next version of `name`."""
    return json_response(workspace.transfer(name, **body.model_dump()), 201)


@router.post("/models/{name:path}/predictions", response_model=Card | DelayedCards, status_code=201)
def predict(
    workspace: Analyst, name: str, body: PredictionRequest, idempotency_key: IdempotencyKey = None
) -> Response:
    """Predict one spectrum. The record is on disk before the answer.

    A model with a centred window answers with the cards that have become computable, and with
    status 202 if there is none yet.
    """
    fields = dict(body)
    card = workspace.predict(name, fields.pop("values"), idempotency_key=idempotency_key, **fields)
    if isinstance(card, Delayed):
        answer = {"cards": card, "waiting": card.waiting, "message": card.message}
        return json_response(answer, 201 if card else 202)
    return json_response(card, 201, Location=f"/predictions/{card.id}")


@router.post(
    "/models/{name:path}/predictions/stored", response_model=list[CardSummary], status_code=201
)
def predict_stored(
    workspace: Analyst,
    name: str,
    body: StoredSpectraRequest,
    idempotency_key: IdempotencyKey = None,
) -> Response:
    cards = workspace.predict(name, idempotency_key=idempotency_key, **body.model_dump())
    return json_response(cards, 201)


@router.post(
    "/models/{name:path}/predictions/files", response_model=list[CardSummary], status_code=201
)
def predict_files(
    workspace: Analyst,
    name: str,
    form: Annotated[SpectraUpload, File()],
    idempotency_key: IdempotencyKey = None,
) -> Response:
    with saved(form.files) as paths:
        cards = workspace.predict(name, paths, idempotency_key=idempotency_key, **form.options())
    waiting = {"Spectrail-Waiting": str(len(cards.waiting))} if isinstance(cards, Delayed) else {}
    return json_response(cards, 201 if cards else 202, **waiting)
