"""Routes: chromatograms, glycans and stability: where reference values come from."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, File, Response, UploadFile
from pydantic import Field

from spectrail.api.bodies import Body, InspectionUpload, Reasoned, TableUpload
from spectrail.api.http.guard import Analyst
from spectrail.api.http.responses import json_response, saved
from spectrail.errors import InputError
from spectrail.workflows.laboratory.comparing import NewPeaks
from spectrail.workflows.laboratory.glycans import GlycanResult
from spectrail.workflows.laboratory.integrating import Integrated
from spectrail.workflows.laboratory.methods import StoredMethod
from spectrail.workflows.laboratory.quantifying import CurveReport, Quantified
from spectrail.workflows.laboratory.reintegrating import Reintegration
from spectrail.workflows.laboratory.stability import ArrheniusReport, ShelfLifeReport
from spectrail.workflows.workspace import Workspace

router = APIRouter(tags=["laboratory"])

T = TypeVar("T")


class IntegrationSettings(Body):
    start: float | None = None
    end: float | None = None
    min_area_percent: float | None = None
    min_height: float | None = None
    max_width: float | None = None
    baseline: Literal["drop", "valley"] | None = None
    shoulders: bool | None = None


class MethodRequest(IntegrationSettings):
    windows: dict[str, tuple[float, float]] = {}
    time_unit: str | None = None


class Traces(Body):
    ids: list[str] = []
    where: list[str] = []


class IntegrationRequest(IntegrationSettings, Traces):
    method: str | None = None
    windows: dict[str, tuple[float, float]] = {}


class ChromatogramUpload(IntegrationSettings, InspectionUpload):
    method: str | None = None
    sample: str | None = None
    window: Annotated[list[str], Field(description="NAME=START:END")] = []


class ReintegrationRequest(Reasoned):
    start: float | None = None
    end: float | None = None
    baseline: tuple[float, float] | None = None
    remove: bool = False


class CurveRequest(Traces):
    method: str
    unit: str
    window: str | None = None
    analyte: str | None = None
    amount: str | None = None
    weight: str = "none"
    reason: str | None = None


class AmountsRequest(Traces):
    curve: str | None = None
    method: str | None = None
    dilution: float = 1
    reason: str | None = None


class Changes(Body):
    time_tolerance: float | None = None
    fold: float = 5
    min_percent: float = 0.1


class ComparisonRequest(Changes):
    run: str
    reference: str
    method: str | None = None


class NumbersUpload(TableUpload):
    decimal: Literal[".", ","] | None = None


class FeaturesUpload(NumbersUpload, Changes):
    """`files` holds the run's table."""

    reference_file: Annotated[UploadFile, Field(description="The reference run's table")]
    ppm: float = 10


class MassesUpload(NumbersUpload):
    reason: str | None = None


class GlycansUpload(MassesUpload):
    molar: bool = False


class StabilityUpload(NumbersUpload):
    lower: float | None = None
    upper: float | None = None
    confidence: float = 0.95
    where: list[str] = []


class ArrheniusUpload(StabilityUpload):
    storage: float
    order: int = 0


def _options(form: TableUpload) -> dict[str, Any]:
    """Return a form's options, those that are 0 or false too."""
    return {**form.options(), **{k: v for k, v in form if isinstance(v, int | float)}}


def on_one_file(form: TableUpload, workflow: Callable[..., T]) -> T:
    if len(form.files) != 1:
        raise InputError(f"Send one file, not {len(form.files)}.")
    with saved(form.files) as (path,):
        return workflow(path, **_options(form))


def integrate_upload(workspace: Workspace, form: ChromatogramUpload) -> Integrated:
    options = _options(form)
    windows = dict(text.rpartition("=")[::2] for text in options.pop("window", ()))
    with saved(form.files) as paths:
        return workspace.integrate(paths, windows=windows, **options)


def compare_upload(workspace: Workspace, form: FeaturesUpload) -> NewPeaks:
    def compare(run: Any, reference_file: UploadFile, **options: Any) -> NewPeaks:
        with saved([reference_file]) as (reference,):
            return workspace.new_features(run, reference, **options)

    return on_one_file(form, compare)


@router.post(
    "/integration-methods/{name:path}/versions", response_model=StoredMethod, status_code=201
)
def create_integration_method(workspace: Analyst, name: str, body: MethodRequest) -> Response:
    return json_response(workspace.create_integration_method(name, **body.model_dump()), 201)


@router.post("/chromatograms", response_model=Integrated, status_code=201)
def integrate_files(workspace: Analyst, form: Annotated[ChromatogramUpload, File()]) -> Response:
    """Store chromatograms, and integrate them."""
    return json_response(integrate_upload(workspace, form), 201)


@router.post("/integrations", response_model=Integrated, status_code=201)
def integrate_stored(workspace: Analyst, body: IntegrationRequest) -> Response:
    return json_response(workspace.integrate(**body.model_dump()), 201)


@router.post("/peaks/{id:path}/revisions", response_model=Reintegration, status_code=201)
def reintegrate(workspace: Analyst, id: str, body: ReintegrationRequest) -> Response:
    """Revise or remove a peak. The id of a peak table adds one."""
    return json_response(workspace.reintegrate(id, **body.model_dump()), 201)


@router.put("/curves/{name:path}", response_model=CurveReport)
def create_curve(workspace: Analyst, name: str, body: CurveRequest) -> Response:
    return json_response(workspace.create_curve(name, **body.model_dump()))


@router.post("/amounts", response_model=list[Quantified], status_code=201)
def quantify(workspace: Analyst, body: AmountsRequest) -> Response:
    return json_response(workspace.quantify(**body.model_dump()), 201)


@router.post("/peak-comparisons", response_model=NewPeaks, status_code=201)
def new_peaks(workspace: Analyst, body: ComparisonRequest) -> Response:
    """Compare two stored chromatograms or peak tables."""
    return json_response(workspace.new_peaks(**body.model_dump()), 201)


@router.post("/feature-comparisons", response_model=NewPeaks, status_code=201)
def new_features(workspace: Analyst, form: Annotated[FeaturesUpload, File()]) -> Response:
    return json_response(compare_upload(workspace, form), 201)


@router.post("/glycans/rates", response_model=list[GlycanResult], status_code=201)
def glycosylation(workspace: Analyst, form: Annotated[MassesUpload, File()]) -> Response:
    return json_response(on_one_file(form, workspace.glycosylation), 201)


@router.post("/glycans/compositions", response_model=list[GlycanResult], status_code=201)
def monosaccharides(workspace: Analyst, form: Annotated[GlycansUpload, File()]) -> Response:
    return json_response(on_one_file(form, workspace.monosaccharides), 201)


@router.post("/shelf-lives", response_model=ShelfLifeReport, status_code=201)
def shelf_life(workspace: Analyst, form: Annotated[StabilityUpload, File()]) -> Response:
    return json_response(on_one_file(form, workspace.shelf_life), 201)


@router.post("/arrhenius-fits", response_model=ArrheniusReport, status_code=201)
def arrhenius(workspace: Analyst, form: Annotated[ArrheniusUpload, File()]) -> Response:
    return json_response(on_one_file(form, workspace.arrhenius), 201)
