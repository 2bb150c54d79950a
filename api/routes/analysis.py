"""Routes: looking at data and models: exploration, comparison, explanation and resampling."""

from typing import Annotated

from fastapi import APIRouter, Response
from pydantic import Field

from spectrail.api.bodies import Admission, Body
from spectrail.api.http.guard import Analyst, Reader
from spectrail.api.http.responses import json_response
from spectrail.kg.lineage.life import find_model
from spectrail.kg.records.derived import Prediction
from spectrail.workflows.analysis.assessing import AssessmentResult
from spectrail.workflows.analysis.comparing import ComparisonResult
from spectrail.workflows.analysis.explaining import ModelExplanation, PredictionExplanation
from spectrail.workflows.analysis.exploring import SetExploration

router = APIRouter(tags=["analysis"])


class ComparisonRequest(Admission):
    methods: Annotated[list[str], Field(description="The first is the baseline.")] = []
    preprocess: Annotated[list[str] | str, Field(description="Each method runs with each.")] = []
    group_by: str | None = None
    folds: int | None = None
    validation: str | None = None
    quality: str | None = None


class AssessmentRequest(Body):
    bootstrap: int | None = None
    permutations: int | None = None
    internal_external: bool = False
    source: str | None = None


@router.get("/sets/{name:path}/exploration", response_model=SetExploration)
def explore(
    workspace: Reader,
    name: str,
    preprocess: str | None = None,
    components: int | None = None,
    group_by: str | None = None,
) -> Response:
    """Describe the rows that the gate admits. Nothing is stored."""
    found = workspace.explore(name, preprocess=preprocess, components=components, group_by=group_by)
    return json_response(found)


@router.post("/comparisons", response_model=ComparisonResult, status_code=201)
def compare(workspace: Analyst, body: ComparisonRequest) -> Response:
    return json_response(workspace.compare(**body.model_dump()), 201)


@router.get("/models/{name:path}/explanation", response_model=ModelExplanation)
def explain_model(workspace: Reader, name: str) -> Response:
    records = workspace.records
    return json_response(workspace.explain(records.iri(find_model(records, name).key)))


@router.get("/predictions/{id}/explanation", response_model=PredictionExplanation)
def explain_prediction(workspace: Reader, id: str) -> Response:
    records = workspace.records
    return json_response(workspace.explain(records.iri(records.find(id, Prediction).key)))


@router.post("/models/{name:path}/assessments", response_model=AssessmentResult, status_code=201)
def assess(workspace: Analyst, name: str, body: AssessmentRequest) -> Response:
    return json_response(workspace.assess(name, **body.model_dump()), 201)
