"""One's own password, and the users that an admin looks after."""

from fastapi import APIRouter, Request, Response

from spectrail.api.http.guard import Viewer
from spectrail.api.presenters.panels import Panel, Table
from spectrail.api.web.forms import form
from spectrail.api.web.frame import page

router = APIRouter()
_HERE = "/app/people"


@router.get(_HERE)
def people(request: Request, workspace: Viewer) -> Response:
    own = form(workspace, "change_password", then="/sign-in", submit="Change", folded=False)
    panels: list[Panel] = [own]
    if workspace.may("admin"):
        changes = ("add_user", "change_user", "remove_user")
        panels += (form(workspace, name, then=_HERE) for name in changes)
        panels.append(
            Table("Users", ["Name", "Role"], [(u.name, u.role) for u in workspace.list_users()])
        )
    return page(request, workspace, "Account", panels)
