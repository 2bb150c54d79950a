"""Commands that make a workspace, and move it between back ends."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spectrail.api.command import FILE, prints, workspace, workspace_folder
from spectrail.api.terminal import say

if TYPE_CHECKING:
    from spectrail.workflows.admin.migrating import Migration

_update_option = click.option(
    "--sparql-update", metavar="URL", help="Where that server takes updates, if elsewhere."
)


def _print_made(made: dict[str, Any]) -> None:
    say(f"Made the workspace {made['directory']}, with the base {made['base']}")
    if made["entries"] > 1:
        say(f"It shares the {made['entries']:,} entries that the ledger holds already.")


@click.command()
@click.argument("directory", metavar="[DIR]", type=FILE, required=False)
@click.option("--base", metavar="IRI", help="The start of every IRI; a unique one by default.")
@click.option("--timezone", metavar="ZONE", help="For times with no zone; UTC by default.")
@click.option(
    "--ledger",
    metavar="URL",
    help="Keep the ledger in PostgreSQL, or join the one there. The password goes in $PGPASSWORD.",
)
@click.option("--sparql", metavar="URL", help="Keep the graph index on this SPARQL 1.1 server.")
@_update_option
@prints(_print_made)
def init(directory: Path | None, **choices: Any) -> object:
    """Make an empty workspace, or join one that other machines share."""
    from spectrail.workflows.workspace import Workspace

    made = Workspace.init(directory or workspace_folder(), **choices)
    entries = made.records.frozen().upto
    return {"directory": str(made.directory), "base": made.base, "entries": entries}


def _print_migration(moved: Migration) -> None:
    say(f"Ledger: {moved.ledger}, with {moved.entries:,} entries", f"Index: {moved.index}")
    say(f"Head: {moved.head}", "Restart every server and watcher of this workspace.")


@click.command()
@click.option("--ledger", "--to", metavar="URL|sqlite", help="Where the ledger goes.")
@click.option("--sparql", metavar="URL|embedded", help="Where the graph index goes.")
@_update_option
@prints(_print_migration)
def migrate(**targets: Any) -> object:
    """Move the ledger between SQLite and PostgreSQL with every hash unchanged, or move the index.

    Example: spectrail migrate --ledger postgresql://spectrail@db.example.org/lab
    """
    from spectrail.workflows.admin.migrating import migrate

    return migrate(workspace(), **targets)


COMMANDS = (init, migrate)
