"""Who may call: every request is authenticated and size-limited before its body is read."""

from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPBearer
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spectrail.api.encoding import problem, problem_of
from spectrail.api.responses import problem_response
from spectrail.errors import AccessError, SpectrailError
from spectrail.kg.people import ROLES
from spectrail.workflows.tokens import authenticate
from spectrail.workflows.workspace import Workspace

PUBLIC_PATHS = {"/health", "/sessions"}
MAX_BODY_BYTES = 32 * 2**20
MAX_UPLOAD_BYTES = 2 * 2**30

_bearer = HTTPBearer(auto_error=False)


class Guard:
    def __init__(self, app: ASGIApp, workspace: Workspace) -> None:
        self._app, self._workspace = app, workspace

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        if scope["path"] not in PUBLIC_PATHS:
            try:
                scope["caller"] = self._caller(headers)
            except AccessError as error:
                challenge = {"WWW-Authenticate": "Bearer"}
                return await problem_response(problem(401, str(error)), challenge)(
                    scope, receive, send
                )
            except SpectrailError as error:
                return await problem_response(problem_of(error))(scope, receive, send)
        upload = "caller" in scope and headers.get("content-type", "").startswith("multipart/")
        most = MAX_UPLOAD_BYTES if upload else MAX_BODY_BYTES
        return await self._app(scope, _limited(receive, headers, most), send)

    def _caller(self, headers: Headers) -> object:
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise AccessError(
                "Send the header `Authorization: Bearer TOKEN`. `spectrail token create` makes one."
            )
        return authenticate(self._workspace, bearer.strip())


def _limited(receive: Receive, headers: Headers, most: int) -> Receive:
    stated, seen = headers.get("content-length", ""), 0

    def check(size: int) -> None:
        if size > most:
            raise HTTPException(413, f"The body is over {most // 2**20:,} MB. Send it in parts.")

    async def counted() -> Message:
        nonlocal seen
        check(int(stated) if stated.isdecimal() else 0)
        message = await receive()
        seen += len(message.get("body", b""))
        check(seen)
        return message

    return counted


class Needs:
    """A route's least role. Each role may do all that the ones before it may."""

    def __init__(self, role: str) -> None:
        self.role = role

    async def __call__(self, request: Request, _: Annotated[object, Depends(_bearer)]) -> Workspace:
        caller = request.scope["caller"]
        if ROLES.index(caller.role) < ROLES.index(self.role):
            raise AccessError(
                f"This needs the role {self.role}, and {caller.user} is {caller.role}."
            )
        workspace: Workspace = request.app.state.workspace.as_user(caller.user)
        return workspace


Viewer = Annotated[Workspace, Depends(Needs("viewer"))]
Analyst = Annotated[Workspace, Depends(Needs("analyst"))]
Approver = Annotated[Workspace, Depends(Needs("approver"))]
Admin = Annotated[Workspace, Depends(Needs("admin"))]


async def _as_of(workspace: Viewer, as_of: str | None = None) -> Workspace:
    return workspace.as_of(as_of) if as_of else workspace


# A viewer's workspace, as it stood at the time in `?as_of=` if there is one.
Reader = Annotated[Workspace, Depends(_as_of)]
