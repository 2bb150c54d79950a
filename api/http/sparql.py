"""The read-only SPARQL 1.1 Protocol endpoint, and the named queries."""

from functools import partial
from typing import Annotated, Any

import anyio.to_thread
from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response

from spectrail.api.http.arguments import refuse_unknown
from spectrail.api.http.guard import Reader
from spectrail.api.http.responses import not_acceptable, preferred
from spectrail.api.workspace import Workspace
from spectrail.errors import InputError, LimitError, NotFoundError
from spectrail.workflows.declaring.operation import OPERATIONS
from spectrail.workflows.queries.describing import service_description
from spectrail.workflows.queries.querying import (
    GRAPH_TYPES,
    RESULT_TYPES,
    Answer,
    answer_query,
    queries,
)

router = APIRouter(tags=["sparql"])

_READ_ONLY = "This endpoint only reads. Add facts through /imports."
_FORM, _DIRECT = "application/x-www-form-urlencoded", "application/sparql-query"
_IN_A_FORM = ("query", "default-graph-uri", "format", "output", "results")
# What clients ask for that know only the general type.
_GENERAL = {
    "application/json": ("application/sparql-results+json", "application/ld+json"),
    "application/xml": ("application/sparql-results+xml", "application/rdf+xml"),
    "text/xml": ("application/sparql-results+xml", "application/rdf+xml"),
}
_ANSWERS: dict[int | str, dict[str, Any]] = {
    200: {"content": {media_type: {} for media_type in (*RESULT_TYPES, *GRAPH_TYPES)}}
}
_BODIES = {
    _DIRECT: {"schema": {"type": "string"}},
    _FORM: {
        "schema": {
            "title": "QueryRequest",
            "type": "object",
            "properties": {"query": {"type": "string"}},
        }
    },
}


async def in_turn(
    request: Request, workspace: Workspace, text: str, about: str | None = None, **types: str
) -> Answer:
    """Answer a query within the server's limits on time and on queries at once."""
    limit, asked = OPERATIONS["query"].parameters["time_limit"], request.query_params
    seconds = limit.from_text(asked.getlist(limit.name)) if limit.name in asked else None
    job = partial(answer_query, workspace, text, about, time_limit=seconds, **types)
    return await anyio.to_thread.run_sync(job, limiter=request.app.state.query_turns)


def _chosen(request: Request, offered: tuple[str, ...]) -> str | None:
    found = preferred(request, [*offered, *_GENERAL]) or ""
    return next((each for each in _GENERAL.get(found, [found]) if each in offered), None)


async def _answer(
    request: Request, workspace: Workspace, text: str, about: str | None = None
) -> Response:
    results_type, graph_type = _chosen(request, RESULT_TYPES), _chosen(request, GRAPH_TYPES)
    if not (results_type or graph_type):
        raise not_acceptable([*RESULT_TYPES, *GRAPH_TYPES])
    try:
        answer = await in_turn(
            request,
            workspace,
            text,
            about,
            results_type=results_type or RESULT_TYPES[0],
            graph_type=graph_type or GRAPH_TYPES[0],
        )
    except (LimitError, NotFoundError):
        raise
    except InputError as error:
        # The protocol asks for 400 where our other routes answer 422.
        raise HTTPException(400, str(error)) from None
    if answer.media_type not in (results_type, graph_type):
        raise not_acceptable(GRAPH_TYPES if results_type else RESULT_TYPES)
    return Response(answer.body, media_type=answer.media_type, headers={"Vary": "Accept"})


def _queries(workspace: Workspace, parameters: list[tuple[str, Any]]) -> list[str]:
    for name, value in parameters:
        if name == "update":
            raise HTTPException(400, _READ_ONLY)
        ours = str(value) in (workspace.base, workspace.base[:-1])
        if name == "named-graph-uri" or (name == "default-graph-uri" and not ours):
            raise HTTPException(
                400, f"The one graph here is the default, <{workspace.base}>. Leave out `{name}`."
            )
    return [str(value) for name, value in parameters if name == "query"]


def _only(found: list[str]) -> str:
    if len(found) != 1:
        raise HTTPException(400, "Send exactly one `query`.")
    return found[0]


_Unlisted = Annotated[str | None, Query(include_in_schema=False)]


async def _protocol(
    time_limit: float | None = None,
    update: _Unlisted = None,
    default: Annotated[
        str | None, Query(alias="default-graph-uri", include_in_schema=False)
    ] = None,
    named: Annotated[str | None, Query(alias="named-graph-uri", include_in_schema=False)] = None,
    format: _Unlisted = None,
    output: _Unlisted = None,
    results: _Unlisted = None,
) -> None:
    """Declare what an address may hold. SPARQLWrapper repeats its Accept in the last three."""


@router.get(
    "/sparql", response_class=Response, responses=_ANSWERS, dependencies=[Depends(_protocol)]
)
async def query_by_get(request: Request, workspace: Reader, query: str | None = None) -> Response:
    """Answer a query. Without one, describe the service."""
    if found := _queries(workspace, request.query_params.multi_items()):
        return await _answer(request, workspace, _only(found))
    if (media_type := _chosen(request, GRAPH_TYPES)) is None:
        raise not_acceptable(GRAPH_TYPES)
    endpoint = str(request.url.replace(query=""))
    description = service_description(workspace, endpoint, media_type)
    return Response(description, media_type=media_type, headers={"Vary": "Accept"})


@router.post(
    "/sparql",
    response_class=Response,
    responses=_ANSWERS,
    dependencies=[Depends(_protocol)],
    openapi_extra={"requestBody": {"content": _BODIES}},
)
async def query_by_post(request: Request, workspace: Reader) -> Response:
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    fields: list[tuple[str, Any]] = []
    if media_type == _FORM:
        fields += (await request.form()).multi_items()
    elif media_type == _DIRECT:
        fields.append(("query", (await request.body()).decode(errors="replace")))
    elif media_type == "application/sparql-update":
        raise HTTPException(400, _READ_ONLY)
    else:
        raise HTTPException(415, f"Send the query as {_DIRECT} or {_FORM}.")
    found = _queries(workspace, [*request.query_params.multi_items(), *fields])
    refuse_unknown(dict(fields), _IN_A_FORM)
    return await _answer(request, workspace, _only(found))


@router.get("/queries/{name}", response_class=Response, responses=_ANSWERS)
async def named_query(
    request: Request,
    workspace: Reader,
    name: str,
    about: str | None = None,
    time_limit: float | None = None,
) -> Response:
    if name not in queries():
        raise NotFoundError(f"There is no query {name!r}. GET /queries lists them.")
    return await _answer(request, workspace, name, about)
