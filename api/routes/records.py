"""Routes that read and check what is stored."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from spectrail.api.http.guard import Analyst, Reader, Viewer
from spectrail.api.http.responses import json_response, not_acceptable, preferred, wants_page
from spectrail.api.pages.console import ontology_page
from spectrail.api.pages.records import list_page, record_page
from spectrail.kg.vocabulary.shipped import ontology_text
from spectrail.workflows.prediction.cards import Card
from spectrail.workflows.queries.querying import Consistency
from spectrail.workflows.workspace import Workspace

router = APIRouter(tags=["records"])

MAX_PAGE = 10_000

_FORMATS = {"application/json": "json", "application/ld+json": "jsonld", "text/turtle": "turtle"}
_AS_RDF: dict[int | str, dict[str, Any]] = {
    200: {"content": {"application/ld+json": {}, "text/turtle": {}, "text/html": {}}}
}


def _negotiated(request: Request, workspace: Workspace, name: str) -> Response:
    if wants_page(request):
        return record_page(request, workspace, name)
    if (media_type := preferred(request, list(_FORMATS))) is None:
        raise not_acceptable([*_FORMATS, "text/html"])
    found = workspace.show(name, format=_FORMATS[media_type])
    if isinstance(found, str):
        return Response(found, media_type=media_type, headers={"Vary": "Accept"})
    return json_response(found, Vary="Accept")


@router.get("/predictions/{id:path}", response_model=Card, responses=_AS_RDF)
def card(request: Request, workspace: Reader, id: str) -> Response:
    """The anatomy card of a prediction, by its id or IRI."""
    return _negotiated(request, workspace, id if ":" in id else f"prediction:{id}")


@router.get("/records/{kind}", response_model=list[dict[str, Any]])
def list_records(
    request: Request,
    workspace: Reader,
    kind: str,
    where: Annotated[list[str] | None, Query(description="KEY=VALUE")] = None,
    limit: Annotated[int, Query(ge=0, le=MAX_PAGE)] = 1000,
    offset: Annotated[int, Query(ge=0, le=10**7)] = 0,
    before: Annotated[int | None, Query(ge=1, le=2**60, include_in_schema=False)] = None,
    about: Annotated[str | None, Query(include_in_schema=False)] = None,
) -> Response:
    if wants_page(request) and not where:
        return list_page(request, workspace, kind, before, about)
    return json_response(workspace.list(kind, where=where, limit=limit, offset=offset))


@router.get("/records/{kind}/{id:path}", response_model=dict[str, Any], responses=_AS_RDF)
def show(request: Request, workspace: Reader, kind: str, id: str) -> Response:
    """Any record. `id@N` picks a revision or version."""
    return _negotiated(request, workspace, f"{kind}:{id}")


@router.get("/records", response_model=dict[str, Any], responses=_AS_RDF)
def find(request: Request, workspace: Reader, id: str) -> Response:
    """Any record, by its IRI, `kind:id` or id."""
    return _negotiated(request, workspace, id)


@router.get("/ontology", response_class=Response, responses={200: {"content": {"text/turtle": {}}}})
def ontology(request: Request, workspace: Viewer) -> Response:
    if wants_page(request):
        return ontology_page(request, workspace)
    return Response(ontology_text(), media_type="text/turtle")


@router.post("/ontology/check", response_model=Consistency)
def check_ontology(workspace: Analyst) -> Response:
    return json_response(workspace.check_ontology())
