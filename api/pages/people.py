"""One's own password, and the users that an admin looks after."""

from typing import Annotated

import fastapi
from fastapi import APIRouter, Request, Response

from spectrail.api.http.guard import Admin, Viewer
from spectrail.api.pages.frame import page, see
from spectrail.api.pages.panels import Control, Form, Panel, Table
from spectrail.api.routes.access import PasswordChange, UserRequest, change_own_password
from spectrail.kg.records.people import ROLES
from spectrail.workflows.access.users import MIN_PASSWORD_CHARACTERS

router = APIRouter()


@router.get("/app/people")
def people(request: Request, workspace: Viewer) -> Response:
    def secret(name: str, label: str) -> Control:
        help = f"At least {MIN_PASSWORD_CHARACTERS} characters." if "New" in label else None
        return Control(name, label, type="password", required=True, help=help)

    own = [secret("password", "Password now"), secret("new_password", "New password")]
    note = "This ends your sessions and tokens, and makes a new signing key."
    panels: list[Panel] = [
        Form(
            "Change your password", "/app/password", own, submit="Change", role="viewer", note=note
        )
    ]
    if request.scope["caller"].role == "admin":
        fields = [
            Control("name", "Name", required=True),
            Control("role", "Role", "analyst", options=ROLES),
            secret("password", "New user's password"),
        ]
        users = [(user.name, user.role) for user in workspace.list_users()]
        panels += [
            Form("Add a user", "/app/people", fields, submit="Add", role="admin"),
            Table("Users", ["Name", "Role"], users),
        ]
    return page(request, workspace, "Account", panels)


@router.post("/app/password")
def change_password(
    request: Request, workspace: Viewer, form: Annotated[PasswordChange, fastapi.Form()]
) -> Response:
    change_own_password(workspace, form)
    return see(request, "/sign-in")


@router.post("/app/people")
def add_user(
    request: Request, workspace: Admin, form: Annotated[UserRequest, fastapi.Form()]
) -> Response:
    workspace.add_user(**form.model_dump())
    return see(request, "/app/people")
