"""Commands that serve a workspace and say who may use it."""

from __future__ import annotations

from typing import Any

import click

from spectrail.api.command import common_options, password, prints, reason_option, workspace_folder
from spectrail.api.command import workspace as open_workspace
from spectrail.api.terminal import complain, say, table

ROLE = click.Choice(["viewer", "analyst", "approver", "admin"], case_sensitive=False)


@click.group()
def token() -> None:
    """Manage the tokens that the server accepts."""


@token.command()
@click.argument("user")
@click.option("--role", type=ROLE, required=True, help="What the token may do.")
@click.option("--days", type=float, default=90, show_default=True, help="How long it lasts.")
@prints(lambda made: say(made.token))
def create(user: str, role: str, days: float) -> object:
    """Make a token and print it, this once."""
    return open_workspace().create_token(user, role=role, days=days)


@token.command("list")
@prints(
    lambda found: table(
        ("id", "user", "role", "expires"), [(t.id, t.user, t.role, t.expires_at) for t in found]
    )
)
def list_() -> object:
    """List the tokens that have not been revoked."""
    return open_workspace().list_tokens()


@token.command()
@click.argument("id")
@prints(lambda revoked: say(f"The token {revoked.id} of {revoked.user} is revoked."))
def revoke(id: str) -> object:
    """Revoke a token by its id."""
    return open_workspace().revoke_token(id)


@click.group()
def user() -> None:
    """Manage the people who sign in and sign. Passwords are asked for, or $SPECTRAIL_PASSWORD."""


def _print_user(found: Any) -> None:
    say(f"{found.name} is {found.role if found.active else 'removed'}.")


@user.command()
@click.argument("name")
@click.option("--role", type=ROLE, required=True, help="What the user may do.")
@prints(_print_user)
def add(name: str, role: str) -> object:
    """Add a user. Give them their login name, so that they cannot approve their own models."""
    return open_workspace().add_user(name, role=role, password=password(name, new=True))


@user.command()
@click.argument("name")
@click.option("--role", type=ROLE, help="The new role.")
@click.option("--password", "new_password", is_flag=True, help="Ask for a new password.")
@prints(_print_user)
def change(name: str, role: str | None, new_password: bool) -> object:
    """Change a user's role or password."""
    secret = password(name, new=True) if new_password else None
    return open_workspace().change_user(name, role=role, password=secret)


@user.command()
@click.argument("name")
@reason_option
@prints(_print_user)
def remove(name: str, reason: str) -> object:
    """End a user's access. What they signed stays signed."""
    return open_workspace().remove_user(name, reason=reason)


@user.command("list")
@prints(lambda found: table(("name", "role"), [(u.name, u.role) for u in found]))
def list_users() -> object:
    """List the users."""
    return open_workspace().list_users()


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, help="0 takes a free one.")
@click.option(
    "--time-limit",
    type=click.FloatRange(0, 86_400, min_open=True),
    default=30,
    show_default=True,
    help="Seconds for a SPARQL query.",
)
@click.option("--sign-in", metavar="USER", help="Print a link that signs this user in, once.")
@common_options
def serve(host: str, port: int, time_limit: float, sign_in: str | None) -> None:
    """Serve the workbench and the HTTP interface."""
    from spectrail.api.server import create_app, run, serve_signed_in
    from spectrail.workflows.workspace import Workspace

    def announce(url: str) -> None:
        complain(f"Serving at {url}")

    workspace = Workspace.open(workspace_folder())
    if sign_in:
        serve_signed_in(workspace, sign_in, host, port, announce, query_seconds=time_limit)
    else:
        run(create_app(workspace, query_seconds=time_limit), host, port, announce)


COMMANDS = (user, token, serve)
