"""Answering a browser: a page in the frame, or the way to another page."""

from collections.abc import Sequence
from typing import Annotated, Any
from urllib.parse import quote, urlencode

from fastapi import Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from spectrail.api.pages.panels import Link, Panels
from spectrail.api.pages.rendering import Renderer, address
from spectrail.kg.ledger.chain import END
from spectrail.kg.records.people import ROLES
from spectrail.workflows.session import Session

__all__ = ["Position", "address", "attachment", "by_script", "page", "path", "see"]

# A place in the ledger, from which a list goes on.
Position = Annotated[int | None, Query(ge=1, le=2**60)]


def path(start: str, /, **query: object) -> str:
    given = {name: value for name, value in query.items() if value is not None}
    return f"{start}?{urlencode(given, doseq=True)}" if given else start


def page(
    request: Request,
    workspace: Session,
    title: str,
    panels: Panels = (),
    *,
    kind: str | None = None,
    badges: Sequence[object] = (),
    actions: Sequence[Link] = (),
    section: str | None = None,
    template: str = "page.html",
    status: int = 200,
    **values: Any,
) -> Response:
    """`kind` stands above the title, and `section` is the side bar's path to mark."""
    caller = request.scope.get("caller")
    past = workspace.records.upto != END
    renderer = Renderer(
        workspace, served=True, as_of=request.query_params.get("as_of") if past else None
    )

    def may(role: str) -> bool:
        allowed = caller is not None and ROLES.index(caller.role) >= ROLES.index(role)
        return allowed and (role == "viewer" or not past)

    html = renderer.render(
        template,
        title=title,
        panels=list(panels),
        kind=kind,
        badges=badges,
        actions=actions,
        caller=caller,
        may=may,
        folder=workspace.directory.name,
        navigation=request.app.state.navigation,
        release=request.app.version,
        section=section or request.url.path,
        **values,
    )
    return HTMLResponse(html, status, {"Vary": "Accept", "Cache-Control": "no-store"})


def by_script(request: Request) -> bool:
    """Say whether the workbench's script sent a form, and will show the answer in place."""
    return "spectrail-form" in request.headers


def see(request: Request, location: str) -> Response:
    """Send the browser on to a page, after a form."""
    if by_script(request):
        return Response(status_code=204, headers={"Location": location})
    return RedirectResponse(location, 303)


def attachment(name: str, content: bytes | str, media_type: str) -> Response:
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
    return Response(content, media_type=media_type, headers=headers)
