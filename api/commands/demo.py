"""The demo, told step by step."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from spectrail.api.command import FILE, prints, refuse_given, setting
from spectrail.api.commands.audit import print_verification
from spectrail.api.commands.lifecycle import print_move, print_release
from spectrail.api.printing import print_card, print_gate, print_impact, print_model
from spectrail.api.terminal import complain, say, shown

if TYPE_CHECKING:
    from spectrail.workflows.demo.story import Demo
    from spectrail.workflows.lifecycle.validating import ValidationResult


def _heading(text: str) -> None:
    say("", text, "─" * len(text))


def _print_verdict(result: ValidationResult) -> None:
    say(
        f"{result.name}@{result.version} {'passes' if result.passed else 'fails'} on "
        f"{result.figures.groups} unseen batches (use {result.use} of them): RMSEP "
        f"{shown(result.figures.rmsep)}, bias {shown(result.figures.bias)} {result.unit}."
    )


def _print_demo(story: Demo) -> None:
    say("A SIMULATED CHO campaign: 2 cell banks, 12 batches, 2 Raman probes and daily assays.")
    _heading(f"1. Import {story.imported.spectra} spectra, and gate the calibration set")
    print_gate(story.gate)
    _heading("2. Train without those rows, holding out whole batches")
    print_model(story.model)
    _heading("3. Validate by a recorded protocol; a second user approves")
    _print_verdict(story.validation)
    print_move(story.approval)
    _heading("4. Predict two new batches; their assays come later")
    print_card(story.card)
    fouled = story.fouled
    excess = (fouled.q.value or 0) / fouled.q.limit
    say(
        "",
        f"A fouled probe is planted too. {fouled.spectrum.id} is {fouled.status} "
        f"({', '.join(fouled.flags)}): Q is {excess:.0f} times its limit.",
    )
    _heading("5. A new feed makes the model drift, so it is due for revalidation")
    say(*(alarm.message for alarm in story.drift.alarms))
    _heading("6. A training assay turns out to be doubled: correct it, and see the impact")
    print_impact(story.impact)
    _heading("7. Retrain with the correction and the new feed, approve, and retire the old version")
    before, after = (shown(model.rmsecv) for model in (story.model, story.retrained))
    say(f"RMSECV by batch was {before} and is {after} {story.retrained.unit_symbol}.")
    _print_verdict(story.revalidation)
    for move in story.moves:
        print_move(move)
    _heading("8. A lot fails release, though its batch's spectra rightly train the model")
    print_release(story.release)
    _heading("9. Verify the ledger")
    print_verification(story.verification)
    _heading("Try next")
    tries = (
        "serve",
        f"show {story.card.id} --format turtle",
        f"replay {story.card.id}",
        f"query training-batches {story.card.id}",
        "history glucose",
        "impact WCB-A",
        "set create titer --analyte titer --where use=calibration",
        "train titer --set titer",
    )
    say(f"  export SPECTRAIL_WORKSPACE={shlex.quote(story.directory)}")
    say(*(f"  spectrail {command}" for command in tries))
    say(f"Sign in as demo-analyst or demo-approver, with the password {story.password}")


@click.command()
@click.argument("directory", metavar="[DIR]", type=FILE, required=False)
@click.option("--serve", is_flag=True, help="Then open the workbench on it, signed in.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, help="0 takes a free one.")
@prints(_print_demo)
def demo(directory: Path | None, serve: bool, port: int) -> Demo:
    """Run a model's whole life on simulated data, in a new workspace."""
    from spectrail.workflows.demo.story import ANALYST, demo
    from spectrail.workflows.workspace import Workspace

    if not serve:
        refuse_given("without --serve. Add that, or leave it out.", "port")
    story = demo(directory or setting("workspace"), setting("progress"))
    workspace = Workspace.open(story.directory)
    context = click.get_current_context()
    context.meta["spectrail.base"] = workspace.base
    if serve:
        from spectrail.api.server import serve_signed_in

        def announce(url: str) -> None:
            complain(f"\nOpen {url}")

        # Once the story is printed.
        context.call_on_close(
            lambda: serve_signed_in(workspace, ANALYST, "127.0.0.1", port, announce)
        )
    return story


COMMANDS = (demo,)
