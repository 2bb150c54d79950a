"""The read-only SPARQL 1.1 Protocol endpoint, and the named queries."""

from functools import partial
from typing import Any

import anyio.to_thread
from fastapi import APIRouter, HTTPException, Request, Response

from spectrail.api.http.guard import Reader
from spectrail.api.http.responses import preferred
from spectrail.api.workspace import Workspace
from spectrail.errors import InputError, LimitError, NotFoundError
from spectrail.workflows.declaring.operation import OPERATIONS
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


async def _answer(
    request: Request, workspace: Workspace, text: str, about: str | None = None
) -> Response:
    try:
        answer = await in_turn(
            request,
            workspace,
            text,
            about,
            results_type=preferred(request, RESULT_TYPES) or RESULT_TYPES[0],
            graph_type=preferred(request, GRAPH_TYPES) or GRAPH_TYPES[0],
        )
    except (LimitError, NotFoundError):
        raise
    except InputError as error:
        # The protocol asks for 400 where our other routes answer 422.
        raise HTTPException(400, str(error)) from None
    return Response(answer.body, media_type=answer.media_type, headers={"Vary": "Accept"})


def _the_query(parameters: list[tuple[str, Any]]) -> str:
    names = [name for name, _ in parameters]
    if "update" in names:
        raise HTTPException(400, _READ_ONLY)
    if "default-graph-uri" in names or "named-graph-uri" in names:
        raise HTTPException(400, "A workspace has one graph. Leave out the graph parameters.")
    if names.count("query") != 1:
        raise HTTPException(400, "Send exactly one `query`.")
    return str(dict(parameters)["query"])


@router.get("/sparql", response_class=Response, responses=_ANSWERS)
async def query_by_get(
    request: Request, workspace: Reader, query: str | None = None, time_limit: float | None = None
) -> Response:
    return await _answer(request, workspace, _the_query(request.query_params.multi_items()))


@router.post(
    "/sparql",
    response_class=Response,
    responses=_ANSWERS,
    openapi_extra={"requestBody": {"content": _BODIES}},
)
async def query_by_post(request: Request, workspace: Reader) -> Response:
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    parameters: list[tuple[str, Any]] = list(request.query_params.multi_items())
    if media_type == _FORM:
        parameters += (await request.form()).multi_items()
    elif media_type == _DIRECT:
        parameters.append(("query", (await request.body()).decode(errors="replace")))
    elif media_type == "application/sparql-update":
        raise HTTPException(400, _READ_ONLY)
    else:
        raise HTTPException(415, f"Send the query as {_DIRECT} or {_FORM}.")
    return await _answer(request, workspace, _the_query(parameters))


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
