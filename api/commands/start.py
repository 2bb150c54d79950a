"""Commands that make a workspace."""

from __future__ import annotations

from pathlib import Path

import click

from spectrail.api.command import FILE, prints, workspace_folder
from spectrail.api.terminal import say


@click.command()
@click.argument("directory", metavar="[DIR]", type=FILE, required=False)
@click.option("--base", metavar="IRI", help="The start of every IRI; a unique one by default.")
@click.option(
    "--timezone", metavar="ZONE", default="UTC", show_default=True, help="For times with no zone."
)
@prints(lambda made: say(f"Made the workspace {made['directory']}, with the base {made['base']}"))
def init(directory: Path | None, base: str | None, timezone: str) -> object:
    """Make an empty workspace."""
    from spectrail.workflows.workspace import Workspace

    made = Workspace.init(directory or workspace_folder(), base=base, timezone=timezone)
    return {"directory": str(made.directory), "base": made.base}


COMMANDS = (init,)
