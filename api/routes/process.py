"""Routes: batch monitoring, end points and designed calibration."""

import tempfile
import zipfile
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Response
from pydantic import Field

from spectrail.api.bodies import Body
from spectrail.api.http.guard import Analyst
from spectrail.api.http.responses import DOWNLOAD, download, json_response
from spectrail.workflows.process.batch_checks import BatchResult
from spectrail.workflows.process.batch_models import BatchModelSummary
from spectrail.workflows.process.designs import Plan
from spectrail.workflows.process.end_points import BLOCK, HOLD, EndPointResult

router = APIRouter(tags=["process"])


class DesignRequest(Body):
    runs: int
    factors: Annotated[list[str], Field(description="NAME=LOW:HIGH, then perhaps a unit")]
    seed: int = 0
    save: Annotated[str | None, Field(description="Store the mixtures under this name")] = None


class SimulationRequest(Body):
    process: Literal["drying", "blending", "ufdf"]
    batches: int | None = None
    seed: int = 0


class BatchModelRequest(Body):
    where: list[str] = []
    time: str | None = None
    preprocess: str | None = None
    components: int | None = None
    hold: int | None = None
    exclude_rejected: bool = False
    reason: str | None = None


class BatchRequest(Body):
    batch: str
    where: list[str] = []


class EndPointRequest(BatchRequest):
    hold: int = HOLD
    time: str | None = None


class TargetRequest(EndPointRequest):
    model: str
    below: float | None = None
    above: float | None = None


class BlendRequest(EndPointRequest):
    limit: float
    block: int = BLOCK
    preprocess: str = "snv"


class UniformityRequest(EndPointRequest):
    model: str
    range: tuple[float, float]
    max_rsd: float = 5.0
    block: int = BLOCK


@router.post("/designs", response_model=Plan)
def design(workspace: Analyst, body: DesignRequest) -> Response:
    """Plan a uniform design. With `save`, its mixtures become samples."""
    choice = body.model_dump(exclude={"save"})
    if body.save is None:
        return json_response(workspace.design(**choice))
    return json_response(workspace.save_design(body.save, **choice), 201)


@router.post("/simulations", response_class=Response, responses=DOWNLOAD)
def simulate(workspace: Analyst, body: SimulationRequest) -> Response:
    """Download a simulated process as a zip of CSV files. Nothing is stored."""

    def write(path: Path) -> None:
        with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(path, "w") as archive:
            for file in workspace.simulate(directory=folder, **body.model_dump()).files:
                archive.write(file, Path(file).name, zipfile.ZIP_DEFLATED, 1)

    return download(f"simulated-{body.process}.zip", write)


@router.post(
    "/batch-models/{name:path}/versions", response_model=BatchModelSummary, status_code=201
)
def train_batch_model(workspace: Analyst, name: str, body: BatchModelRequest) -> Response:
    return json_response(workspace.train_batch_model(name, **body.model_dump()), 201)


@router.post("/batch-models/{name:path}/checks", response_model=BatchResult, status_code=201)
def check_batch(workspace: Analyst, name: str, body: BatchRequest) -> Response:
    """Chart a batch. One that raises an alarm is recorded too, with `alarm` true."""
    return json_response(workspace.check_batch(name, **body.model_dump()), 201)


@router.post("/end-points/target", response_model=EndPointResult, status_code=201)
def target_end_point(workspace: Analyst, body: TargetRequest) -> Response:
    return json_response(workspace.target_end_point(**body.model_dump()), 201)


@router.post("/end-points/blend", response_model=EndPointResult, status_code=201)
def blend_end_point(workspace: Analyst, body: BlendRequest) -> Response:
    return json_response(workspace.blend_end_point(**body.model_dump()), 201)


@router.post("/end-points/uniformity", response_model=EndPointResult, status_code=201)
def uniformity_end_point(workspace: Analyst, body: UniformityRequest) -> Response:
    return json_response(workspace.uniformity_end_point(**body.model_dump()), 201)
