"""The HTTP application."""

import socket
from collections.abc import Callable
from importlib.metadata import version

import anyio
import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from spectrail.api.encoding import problem, problem_of
from spectrail.api.guard import Guard
from spectrail.api.responses import PROBLEMS, problem_response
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
from spectrail.workflows.querying import QUERY_SECONDS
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
    return app


async def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, SpectrailError):
        return problem_response(problem_of(error))
    if isinstance(error, HTTPException):
        return problem_response(problem(error.status_code, error.detail), error.headers)
    if isinstance(error, RequestValidationError):
        faults = [f"{'.'.join(map(str, f['loc']))}: {f['msg']}" for f in error.errors()[:5]]
        return problem_response(problem(422, f"{'; '.join(faults)}. See /openapi.json."))
    return problem_response(problem(422, "The request holds text that is not valid Unicode."))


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
