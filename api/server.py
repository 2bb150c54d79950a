"""The HTTP application."""

import socket
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import anyio
import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from spectrail.api.encoding import problem, problem_of
from spectrail.api.http import observing as operations
from spectrail.api.http.guard import Guard
from spectrail.api.http.responses import PROBLEMS, problem_response, wants_page
from spectrail.api.pages.frame import by_script, page
from spectrail.api.pages.panels import Notes
from spectrail.api.pages.signing_in import invite
from spectrail.api.pages.site import add_pages
from spectrail.api.routes import (
    access,
    analysis,
    audit,
    data,
    laboratory,
    lifecycle,
    live,
    modelling,
    process,
    records,
    sparql,
)
from spectrail.errors import InputError, SpectrailError
from spectrail.workflows.queries.querying import QUERY_SECONDS
from spectrail.workflows.workspace import Workspace

# Further queries wait their turn, so that predictions keep their threads and a core.
QUERIES_AT_ONCE = 4


def create_app(workspace: Workspace, *, query_seconds: float = QUERY_SECONDS) -> FastAPI:
    app = FastAPI(
        title="Spectrail",
        version=version("spectrail"),
        # FastAPI's own documentation pages load scripts from other hosts.
        docs_url=None,
        redoc_url=None,
        responses=PROBLEMS,
        exception_handlers={
            SpectrailError: _refusal,
            HTTPException: _refusal,
            RequestValidationError: _refusal,
            UnicodeEncodeError: _refusal,
        },
    )
    app.state.workspace = workspace
    app.state.query_seconds = query_seconds
    app.state.query_turns = anyio.CapacityLimiter(QUERIES_AT_ONCE)
    app.add_middleware(Guard, workspace=workspace)
    for subject in (
        access,
        data,
        modelling,
        analysis,
        lifecycle,
        audit,
        live,
        process,
        laboratory,
        records,
        sparql,
    ):
        app.include_router(subject.router)
    add_pages(app)
    operations.install(app, workspace)
    return app


async def _refusal(request: Request, error: Exception) -> Response:
    found = _problem(error, by_script(request) or wants_page(request))
    if wants_page(request):
        notice = Notes("", [found["detail"]], "bad")
        workspace = request.app.state.workspace
        return page(request, workspace, found["title"], [notice], status=found["status"])
    return problem_response(found, error.headers if isinstance(error, HTTPException) else None)


def _problem(error: Exception, from_page: bool) -> dict[str, Any]:
    if isinstance(error, SpectrailError):
        return problem_of(error)
    if isinstance(error, HTTPException):
        return problem(error.status_code, error.detail)
    if isinstance(error, RequestValidationError):
        faults = "; ".join(
            f"{'.'.join(map(str, fault['loc'][from_page:]))}: {fault['msg']}"
            for fault in error.errors()[:5]
        )
        return problem(422, f"{faults}." if from_page else f"{faults}. See /openapi.json.")
    return problem(422, "The request holds text that is not valid Unicode.")


def serve_signed_in(
    workspace: Workspace,
    user: str,
    host: str,
    port: int,
    announce: Callable[[str], None],
    *,
    query_seconds: float = QUERY_SECONDS,
) -> None:
    """Serve until interrupted. `announce` gets a link that signs a user in, once."""
    app = create_app(workspace, query_seconds=query_seconds)
    link = invite(app.state.invitations, workspace, user)
    run(app, host, port, lambda url: announce(url + link))


def run(app: FastAPI, host: str, port: int, announce: Callable[[str], None]) -> None:
    """Serve until interrupted. `announce` gets the address once the port is open."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Choose another with --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    announce(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
