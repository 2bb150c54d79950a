"""A record, in the format that a request accepts. `api.web` answers those that want a page."""

from typing import Any

from fastapi import APIRouter, Request, Response

from spectrail.api.http.guard import Reader, Viewer
from spectrail.api.http.responses import json_response, not_acceptable, preferred
from spectrail.api.workspace import Workspace
from spectrail.workflows.audit.showing import Format
from spectrail.workflows.prediction.cards import Card
from spectrail.workflows.queries.describing import ontology_document
from spectrail.workflows.queries.querying import GRAPH_TYPES

router = APIRouter(tags=["records"])


_FORMATS: dict[str, Format] = {
    "application/json": "json",
    "application/ld+json": "jsonld",
    "text/turtle": "turtle",
}
_AS_RDF: dict[int | str, dict[str, Any]] = {
    200: {"content": {"application/ld+json": {}, "text/turtle": {}, "text/html": {}}}
}


def negotiated(
    request: Request, workspace: Workspace, name: str, format: Format | None = None
) -> Response:
    named = next((media for media, each in _FORMATS.items() if each == format), None)
    if (media_type := named or preferred(request, list(_FORMATS))) is None:
        raise not_acceptable([*_FORMATS, "text/html"])
    found = workspace.show(name, format=_FORMATS[media_type])
    if isinstance(found, str):
        return Response(found, media_type=media_type, headers={"Vary": "Accept"})
    return json_response(found, Vary="Accept")


@router.get("/predictions/{id:path}", response_model=Card, responses=_AS_RDF)
def card(request: Request, workspace: Reader, id: str) -> Response:
    """The anatomy card of a prediction, by its id or IRI."""
    return negotiated(request, workspace, id if ":" in id else f"prediction:{id}")


@router.get("/records/{kind}/{id:path}", response_model=dict[str, Any], responses=_AS_RDF)
def show(request: Request, workspace: Reader, kind: str, id: str) -> Response:
    """Any record. `id@N` picks a revision or version."""
    return negotiated(request, workspace, f"{kind}:{id}")


@router.get("/records", response_model=dict[str, Any], responses=_AS_RDF)
def find(request: Request, workspace: Reader, id: str, format: Format | None = None) -> Response:
    """Any record, by its IRI, `kind:id` or id."""
    return negotiated(request, workspace, id, format)


_AS_GRAPH: dict[int | str, dict[str, Any]] = {200: {"content": {each: {} for each in GRAPH_TYPES}}}


@router.get("/ontology", response_class=Response, responses=_AS_GRAPH)
def ontology(request: Request, workspace: Viewer) -> Response:
    if (media_type := preferred(request, GRAPH_TYPES)) is None:
        raise not_acceptable([*GRAPH_TYPES, "text/html"])
    return Response(ontology_document(media_type), 200, {"Vary": "Accept"}, media_type)
