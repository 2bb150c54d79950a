"""The command that writes a validation report."""

from __future__ import annotations

from pathlib import Path

import click

from spectrail.api.command import FILE, as_of_option, prints, workspace
from spectrail.api.terminal import say


@click.command()
@click.argument("model")
@click.option("-o", "--output", type=FILE, required=True, help="The HTML file to write.")
@as_of_option
@prints(lambda written: say(f"Wrote {written['file']}. Print it from a browser for a PDF."))
def report(model: str, output: Path) -> object:
    """Write a model's validation report, as one HTML file that needs nothing else."""
    from spectrail.api.reports import write_report

    return {"file": str(write_report(workspace(), model, output))}


COMMANDS = (report,)
