"""Who may call: every request is authenticated and size-limited before its body is read."""

from base64 import b64decode
from contextlib import suppress
from typing import Annotated, cast
from urllib.parse import quote, urlencode

from fastapi import Depends, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.security import HTTPBearer
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spectrail.api.encoding import problem, problem_of
from spectrail.api.http.responses import problem_response, wants_page
from spectrail.api.workspace import Workspace
from spectrail.errors import AccessError, SpectrailError
from spectrail.workflows.access.tokens import authenticate
from spectrail.workflows.session import Role
from spectrail.workflows.views.records import short_id

PUBLIC_PATHS = {
    "/health",
    "/ready",
    "/sessions",
    "/sign-in",
    "/static/workbench.css",
    "/static/icon.svg",
}
MAX_ANONYMOUS_BYTES = 2**20
MAX_BODY_BYTES = 32 * 2**20
MAX_UPLOAD_BYTES = 2 * 2**30

# Plotly styles its drawings inline, and saves them through a blob.
_PROTECTION = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
        "img-src 'self' data: blob:; connect-src 'self'; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}

_bearer = HTTPBearer(auto_error=False)


def cookie_name(workspace: Workspace) -> str:
    # Cookies ignore ports, so two workspaces on one host need two names.
    return f"spectrail-{short_id(workspace.base)[:8]}"


class Guard:
    def __init__(self, app: ASGIApp, workspace: Workspace) -> None:
        self._app, self._workspace, self._cookie = app, workspace, cookie_name(workspace)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, send = Request(scope), _protected(send)
        if refusal := self._refusal(request):
            return await refusal(scope, receive, send)
        headers = request.headers
        upload = headers.get("content-type", "").startswith("multipart/")
        most = MAX_UPLOAD_BYTES if upload else MAX_BODY_BYTES
        most = most if "caller" in scope else MAX_ANONYMOUS_BYTES
        return await self._app(scope, _limited(receive, headers, most), send)

    def _refusal(self, request: Request) -> Response | None:
        """Note who is calling, or else return the answer that turns them away."""
        path, headers = request.scope["path"], request.headers
        cookie = None if "authorization" in headers else request.cookies.get(self._cookie)
        # A browser repeats a Basic password by itself, as it does a cookie.
        repeated = cookie or (_scheme(headers) == "basic" and _tells_origin(headers))
        by_browser = path == "/sign-in" or (repeated and path not in PUBLIC_PATHS)
        if by_browser and request.method not in ("GET", "HEAD") and not _same_origin(headers):
            detail = "A browser may write only from Spectrail's own pages. A program sends a token."
            return problem_response(problem(403, detail))
        if path in PUBLIC_PATHS:
            return None
        try:
            request.scope["caller"] = authenticate(self._workspace, cookie or _token_in(headers))
        except AccessError as error:
            if request.method == "GET" and "authorization" not in headers and wants_page(request):
                query = request.scope["query_string"].decode("latin-1")
                onward = urlencode({"next": sent_path(request) + (f"?{query}" if query else "")})
                return RedirectResponse(f"/sign-in?{onward}", 303)
            ended = cookie or "spectrail-form" in headers
            detail = (
                "Your session has ended. Sign in again in another tab." if ended else str(error)
            )
            refusal = problem_response(problem(401, detail), {"WWW-Authenticate": "Bearer"})
            # Some SPARQL clients wait to be asked. A browser that is asked shows a dialog.
            browser = headers.get("user-agent", "").startswith("Mozilla/") or _tells_origin(headers)
            if path == "/sparql" and not browser:
                refusal.headers.append("WWW-Authenticate", 'Basic realm="Spectrail"')
            return refusal
        except SpectrailError as error:
            return problem_response(problem_of(error))
        return None


def sent_path(request: Request) -> str:
    """Return the path still percent-encoded, in which a slash within an id is not a separator."""
    return quote(request.scope["raw_path"].partition(b"?")[0], safe="/%")


def _scheme(headers: Headers) -> str:
    return headers.get("authorization", "").partition(" ")[0].lower()


def _token_in(headers: Headers) -> str:
    scheme, sent = _scheme(headers), headers.get("authorization", "").partition(" ")[2].strip()
    if scheme == "bearer":
        return sent
    with suppress(ValueError):
        if scheme == "basic" and (token := b64decode(sent).decode().partition(":")[2]):
            return token
    raise AccessError(
        "Send the header `Authorization: Bearer TOKEN`, or the token as a Basic password. "
        "`spectrail token create` makes one."
    )


def _tells_origin(headers: Headers) -> bool:
    """A browser does so whenever it writes."""
    return "origin" in headers or "sec-fetch-site" in headers


def _same_origin(headers: Headers) -> bool:
    """Browsers set these headers themselves. The first is sent only over HTTPS and to loopback."""
    if site := headers.get("sec-fetch-site"):
        return site == "same-origin"
    host = headers.get("host")
    return headers.get("origin") in (f"http://{host}", f"https://{host}")


def _protected(send: Send) -> Send:
    async def with_headers(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            for name, value in _PROTECTION.items():
                headers.setdefault(name, value)
        await send(message)

    return with_headers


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


def caller_of(request: Request) -> Workspace:
    """Return the workspace as the request's user, with their role."""
    caller, workspace = request.scope["caller"], request.app.state.workspace
    return cast(Workspace, workspace.as_user(caller.user, caller.role))


class Needs:
    """A route's least role."""

    def __init__(self, role: Role) -> None:
        self.role = role

    async def __call__(self, request: Request, _: Annotated[object, Depends(_bearer)]) -> Workspace:
        (workspace := caller_of(request)).require(self.role)
        return workspace


Viewer = Annotated[Workspace, Depends(Needs("viewer"))]
Analyst = Annotated[Workspace, Depends(Needs("analyst"))]
Approver = Annotated[Workspace, Depends(Needs("approver"))]


async def _as_of(workspace: Viewer, as_of: str | None = None) -> Workspace:
    return workspace.as_of(as_of) if as_of else workspace


# A viewer's workspace, as it stood at the time in `?as_of=` if there is one.
Reader = Annotated[Workspace, Depends(_as_of)]
