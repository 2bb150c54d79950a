"""Signing in and out of the workbench, and the files that every page loads."""

import gzip
import secrets
from functools import cache
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import FileResponse

from spectrail.api.http.guard import Viewer, cookie_name
from spectrail.api.web.frame import local, page, see
from spectrail.api.web.rendering import STATIC, plotly_script
from spectrail.api.workspace import Workspace
from spectrail.errors import AccessError, NotFoundError
from spectrail.workflows.access.tokens import NewToken
from spectrail.workflows.access.users import SESSION_HOURS, begin_session
from spectrail.workflows.views.records import User

router = APIRouter()

_CACHED = {"Cache-Control": "max-age=3600"}


def invite(invitations: dict[str, str], workspace: Workspace, user: str) -> str:
    """Return the path of a link that signs a user in, once."""
    if workspace.records.current(User, user) is None:
        raise NotFoundError(f"There is no user {user!r}. Add one with `spectrail user add`.")
    key = secrets.token_urlsafe(24)
    invitations[key] = user
    return f"/sign-in?key={key}"


def _form(request: Request, onward: str, error: str | None = None, user: str = "") -> Response:
    workspace = request.app.state.workspace
    return page(
        request,
        workspace,
        "Sign in",
        template="pages/sign_in.html",
        status=403 if error else 200,
        onward=onward,
        error=error,
        user=user,
        no_users=not workspace.records.page(User, limit=1),
    )


def _enter(request: Request, token: NewToken, onward: str) -> Response:
    response = see(request, local(onward))
    response.set_cookie(
        cookie_name(request.app.state.workspace),
        token.token,
        max_age=SESSION_HOURS * 3600,
        httponly=True,
        samesite="lax",
        secure=request.url.scheme == "https",
    )
    return response


@router.get("/sign-in")
def sign_in_page(request: Request, next: str = "/", key: str | None = None) -> Response:
    if key is None:
        return _form(request, next)
    workspace: Workspace = request.app.state.workspace
    user = workspace.records.current(User, request.app.state.invitations.pop(key, ""))
    if user is None:
        return _form(request, next, "That link has been used. Sign in with your password.")
    return _enter(request, begin_session(workspace, user), next)


@router.post("/sign-in")
def sign_in(
    request: Request,
    user: Annotated[str, Form()],
    password: Annotated[str, Form()],
    next: Annotated[str, Form()] = "/",
) -> Response:
    try:
        return _enter(request, request.app.state.workspace.sign_in(user, password), next)
    except AccessError as error:
        return _form(request, next, str(error), user)


@router.post("/sign-out")
def sign_out(request: Request, workspace: Viewer) -> Response:
    """End a browser's session. A program's token is revoked by an admin."""
    if "authorization" not in request.headers:
        workspace.revoke_token(request.scope["caller"].id)
    response = see(request, "/sign-in")
    response.delete_cookie(cookie_name(workspace))
    return response


@cache
def _packed_script() -> bytes:
    return gzip.compress(plotly_script().read_bytes(), 4)


@router.get("/static/{name}")
def static(request: Request, name: str) -> Response:
    if name == "plotly.min.js":
        if "gzip" not in request.headers.get("accept-encoding", ""):
            return FileResponse(plotly_script(), headers=_CACHED)
        headers = {**_CACHED, "Content-Encoding": "gzip", "Vary": "Accept-Encoding"}
        return Response(_packed_script(), media_type="text/javascript", headers=headers)
    if name not in {file.name for file in STATIC.iterdir()}:
        raise NotFoundError(f"There is no file {name!r}.")
    return FileResponse(STATIC / name, headers=_CACHED)
