"""Routes that bring data in. Files come as multipart uploads."""

from typing import Annotated

from fastapi import APIRouter, File, Form, Response, UploadFile

from spectrail.api.bodies import (
    Body,
    InspectionUpload,
    ReferencesUpload,
    SpectraUpload,
    TableUpload,
)
from spectrail.api.http.guard import Analyst
from spectrail.api.http.responses import json_response, saved
from spectrail.workflows.data.analytes import DeclaredAnalyte
from spectrail.workflows.data.importing import Imported, Inspection

router = APIRouter(tags=["data"])


class AnalyteRequest(Body):
    unit: str | None = None
    molar_mass: float | None = None


@router.post("/inspections", response_model=Inspection)
def inspect(workspace: Analyst, form: Annotated[InspectionUpload, File()]) -> Response:
    options = {"timezone": workspace.records.origin.timezone, **form.options()}
    with saved(form.files) as paths:
        return json_response(workspace.inspect(paths, **options))


@router.post("/imports/spectra", response_model=Imported)
def import_spectra(workspace: Analyst, form: Annotated[SpectraUpload, File()]) -> Response:
    with saved(form.files) as paths:
        return json_response(workspace.import_spectra(paths, **form.options()))


@router.post("/imports/references", response_model=Imported)
def import_references(workspace: Analyst, form: Annotated[ReferencesUpload, File()]) -> Response:
    with saved(form.files) as paths:
        return json_response(workspace.import_references(paths, **form.options()))


@router.post("/imports/lineage", response_model=Imported)
def import_lineage(workspace: Analyst, form: Annotated[TableUpload, File()]) -> Response:
    with saved(form.files) as paths:
        return json_response(workspace.import_lineage(paths, **form.options()))


@router.post("/imports/rdf", response_model=Imported)
def import_rdf(
    workspace: Analyst, file: UploadFile, reason: Annotated[str | None, Form()] = None
) -> Response:
    with saved([file]) as (path,):
        return json_response(workspace.import_rdf(path, reason=reason))


@router.put("/analytes/{name:path}", response_model=DeclaredAnalyte)
def declare_analyte(workspace: Analyst, name: str, body: AnalyteRequest) -> Response:
    return json_response(workspace.declare_analyte(name, **body.model_dump()))
