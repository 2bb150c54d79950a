"""Commands that correct, trace, prove and export."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spectrail.api.command import (
    FILE,
    as_of_option,
    assignments,
    prints,
    reason_option,
    refuse_given,
    relative,
    where_option,
    workspace,
    workspace_folder,
)
from spectrail.api.printing import print_impact
from spectrail.api.rounding import as_shown
from spectrail.api.terminal import say, table
from spectrail.errors import InputError, IntegrityError

if TYPE_CHECKING:
    from spectrail.workflows.audit.history import TrailEntry
    from spectrail.workflows.audit.replaying import Replay, Replays
    from spectrail.workflows.audit.verifying import Verification
    from spectrail.workflows.monitoring.consequences import Change


def _print_change(change: Change) -> None:
    outcome = "withdrawn" if change.withdrawn else f"superseded by {relative(change.new)}"
    say(f"{relative(change.old)} is {outcome}. The old record stays in its history.")
    if change.models:
        models = ", ".join(map(relative, change.models))
        say(f"It touched {models}; `spectrail impact` lists what they predicted.")
    if change.releases:
        say(f"Run the release check again: {', '.join(relative(change.releases))} rests on it.")


@click.command()
@click.argument("id")
@click.argument("changes", nargs=-1, metavar="[FIELD=VALUE]...", callback=assignments)
@click.option("--parent", help="For a lineage edge, the wrong parent; give new_parent=ID too.")
@reason_option
@prints(_print_change)
def correct(id: str, changes: dict[str, str], parent: str | None, reason: str) -> Change:
    """Correct a reference, spectrum or lineage edge. The old value stays visible.

    Example: spectrail correct S12:glucose value=4.2 --reason "Dilution factor left out"
    """
    return workspace().correct(id, changes, reason=reason, parent=parent)


@click.command()
@click.argument("id")
@click.option("--parent", help="Withdraw the material's edge to this parent.")
@reason_option
@prints(_print_change)
def withdraw(id: str, **choice: Any) -> Change:
    """Withdraw a reference, spectrum, lineage edge, shapes file or event."""
    return workspace().withdraw(id, **choice)


def _print_steps(steps: list[TrailEntry]) -> None:
    table(
        ("entry", "when", "who", "record", "action", "detail", "reason"),
        [(s.entry, s.at, s.by, s.record, s.action, s.detail, s.reason) for s in steps],
    )


@click.command()
@click.argument("id", required=False)
@click.option("--limit", type=click.IntRange(1), default=50, help="With no ID, how many entries.")
@as_of_option
@prints(_print_steps)
def history(id: str | None, limit: int) -> list[TrailEntry]:
    """Show a record's trail or, with no ID, the workspace's latest entries."""
    if id:
        refuse_given("on one record's trail, which is shown whole. Leave it out.", "limit")
    return workspace().history(id) if id else workspace().audit_trail(limit=limit)


@click.command()
@click.argument("id")
@click.option("--refit", is_flag=True, help="Say how far the correction would move each result.")
@click.option("--lower", type=float, help="A lower limit to watch, in the model's unit.")
@click.option("--upper", type=float, help="An upper limit to watch.")
@as_of_option
@prints(print_impact)
def impact(id: str, **choice: Any) -> object:
    """List every set, model, validation and prediction that a record touched."""
    return workspace().impact(id, **choice)


def print_verification(result: Verification) -> None:
    counts = (
        f"{result.entries:,} entries, {result.arrays:,} arrays and files, "
        f"{result.models:,} models, {result.signatures:,} signatures"
    )
    say(f"Intact: {counts}." if result.ok else "NOT intact:")
    say(*(f"  {problem}" for problem in result.problems))
    if result.ok and result.head:
        say(f"Head: {result.head}")


@click.command()
@click.argument("crate", type=FILE, required=False)
@click.option("--head", help="A head that an earlier check printed, to show a shortened ledger.")
@prints(print_verification, passed=lambda result: result.ok)
def verify(crate: Path | None, head: str | None) -> Verification:
    """Check that nothing in the workspace, or in an exported crate, was changed or removed."""
    from spectrail.workflows.audit.verifying import failed_verification
    from spectrail.workflows.workspace import Workspace

    if crate and head:
        raise InputError("A head belongs to a workspace. Leave out --head for a crate.")
    try:
        return Workspace.verify_crate(crate) if crate else workspace().verify(head=head)
    except IntegrityError as error:
        return failed_verification(error)


def _print_replay(result: Replay, *, differences_only: bool = False) -> None:
    say(f"{result.record} {'replays to the same result' if result.matches else 'DIFFERS'}.")
    say(*(f"A rule has been mended since it was made. {rule}" for rule in result.mended))
    rows = [
        (c.quantity, "no, mended" if c.mended else c.matches)
        + tuple(as_shown(c.quantity, value) for value in (c.stored, c.recomputed))
        for c in result.comparisons
        if not (differences_only and c.matches)
    ]
    table(("quantity", "matches", "stored", "recomputed"), rows)


def _print_replayed(result: Replay | Replays) -> None:
    from spectrail.workflows.audit.replaying import Replay

    if isinstance(result, Replay):
        return _print_replay(result)
    for each in result.differing:
        _print_replay(each, differences_only=True)
        say("")
    return say(f"Replayed: {result.replayed:,}. Differing: {len(result.differing):,}.")


@click.command()
@click.argument("id", required=False)
@click.option("--crate", type=FILE, help="Replay from this export; by default, its own record.")
@click.option(
    "--all",
    "kinds",
    multiple=True,
    metavar="KIND",
    help="Replay every record of a kind, and list those that differ. Repeatable.",
)
@prints(_print_replayed, passed=lambda result: result.matches)
def replay(id: str | None, crate: Path | None, kinds: tuple[str, ...]) -> Replay | Replays:
    """Compute a prediction, model, validation or other derived record again, and compare."""
    from spectrail.workflows.workspace import Workspace

    if bool(kinds) == bool(id or crate):
        raise InputError("Name a record or an export with --crate, or else a kind with --all.")
    if crate:
        return Workspace.replay_crate(crate, id)
    return workspace().replay(id) if id else workspace().replay_all(kinds)


@click.command()
@click.argument("what", metavar="ID|rdf|predictions")
@click.option("-o", "--output", type=FILE, required=True, help="The file to write.")
@click.option(
    "--format",
    type=click.Choice(["crate", "nquads", "ntriples", "turtle", "csv", "parquet"]),
    help="By default, the file's ending says.",
)
@where_option
@as_of_option
@prints(lambda made: say(f"Wrote {made.count:,} {made.of} to {made.file}."))
def export(what: str, output: Path, **choice: Any) -> object:
    """Write a record as an RO-Crate, a model's coefficients, all RDF, or predictions.

    Example: spectrail export glucose@1 --output glucose.zip
    """
    return workspace().export(what, output, **choice)


@click.command()
@click.argument("file", type=FILE)
@prints(lambda made: say(f"Wrote {made.entries:,} entries to {made.file}.", f"Head: {made.head}"))
def backup(file: Path) -> object:
    """Copy the workspace to one file, while it is in use."""
    return workspace().backup(file)


@click.command()
@click.argument("file", type=FILE)
@click.argument("directory", metavar="[DIR]", type=FILE, required=False)
@prints(print_verification)
def restore(file: Path, directory: Path | None) -> Verification:
    """Verify a backup, and make a workspace from it."""
    from spectrail.workflows.admin.backups import restore

    return restore(file, directory or workspace_folder())


COMMANDS = (correct, withdraw, history, impact, verify, replay, export, backup, restore)
