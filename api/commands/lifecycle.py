"""Commands that validate, approve, monitor and retire a model, and release a lot."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from spectrail.api.command import (
    as_of_option,
    password,
    prints,
    reason_option,
    relative,
    span,
    workspace,
)
from spectrail.api.commands.modelling import admission_options
from spectrail.api.printing import print_monitor, print_validation
from spectrail.api.terminal import say, shown

if TYPE_CHECKING:
    from spectrail.workflows.lifecycle.approvals import Move
    from spectrail.workflows.lifecycle.release import Release

_model: Callable[[Any], Any] = click.argument("model", metavar="MODEL[@VERSION]")


@click.group()
def protocol() -> None:
    """Record what a validation must show, before it is run."""


@protocol.command()
@click.argument("name")
@click.option("--analyte", required=True, help="What the model predicts.")
@click.option("--unit", required=True, help="The unit of the limits.")
@click.option(
    "--claim",
    default="batch",
    show_default=True,
    metavar="KIND",
    help="What test rows may not share with training rows.",
)
@click.option("--max-rmsep", type=float, required=True, help="The largest RMSEP that passes.")
@click.option("--max-bias", type=float, help="The largest bias, of either sign.")
@click.option("--slope", callback=span, metavar="LOW:HIGH", help="Of predicted on reference.")
@click.option("--min-r2", type=float, help="The least R².")
@click.option("--max-repeatability", type=float, help="The largest deviation of repeat scans.")
@click.option("--max-flagged", type=float, help="The largest share of suspect or excluded rows.")
@click.option("--min-samples", type=int, help="The least number of test samples.")
@click.option("--range", callback=span, metavar="LOW:HIGH", help="What the references must span.")
@click.option("--intended-use", help="What the model is for.")
@click.option("--reference-method", help="The assay that it is judged against.")
@click.option("--laboratory-error", type=float, help="That assay's own standard error.")
@prints(lambda made: say(f"Protocol {made.name}@{made.version}: {shown(made.criteria)}."))
def create(name: str, **criteria: Any) -> object:
    """Create a protocol, or its next version.

    Example: spectrail protocol create routine --analyte glucose --unit g/L --max-rmsep 0.5
    """
    return workspace().create_protocol(name, **criteria)


@click.command()
@_model
@click.option("--protocol", required=True, help="The recorded criteria.")
@admission_options
@prints(print_validation, passed=lambda result: result.passed)
def validate(model: str, **choice: Any) -> object:
    """Judge a model on an independent test set. Exits with 1 if it fails."""
    return workspace().validate(model, **choice)


def print_move(move: Move) -> None:
    signed = f' Signed by {move.by} at {shown(move.at)}: "{move.meaning}"' if move.signature else ""
    say(f"{move.name}@{move.version} is {move.status}.{signed}")
    if move.supersedes:
        say(f"It is in force in place of {relative(move.supersedes)}, which is superseded.")


@click.command()
@_model
@click.option("--user", help="Who signs; by default your login name.")
@click.option("--meaning", help="What the signature means.")
@prints(print_move)
def approve(model: str, user: str | None, meaning: str | None) -> Move:
    """Sign a validated version. It asks for the signer's password, or reads $SPECTRAIL_PASSWORD."""
    opened = workspace()
    signer = opened.as_user(user or opened.user)
    return signer.approve(model, password=password(signer.user), meaning=meaning)


@click.command()
@_model
@reason_option
@prints(print_move)
def suspend(model: str, reason: str) -> Move:
    """Stop an approved version from predicting until it is approved again."""
    return workspace().suspend(model, reason=reason)


@click.command()
@_model
@reason_option
@prints(print_move)
def retire(model: str, reason: str) -> Move:
    """Stop a version from predicting for good. Its records stay."""
    return workspace().retire(model, reason=reason)


@click.command()
@_model
@as_of_option
@prints(print_monitor, passed=lambda report: not report.revalidation_due)
def monitor(model: str) -> object:
    """Show residuals, flag rates, events and alarms. Exits with 1 if revalidation is due."""
    return workspace().monitor(model)


@click.command()
@_model
@click.option("--drift-limit", type=float, help="The CUSUM's limit, in standard errors.")
@click.option(
    "--flagged", callback=span, metavar="COUNT:WINDOW", help="Spectra past the T² or Q limit."
)
@click.option("--event", "events", multiple=True, metavar="KIND", help="An event that fires it.")
@reason_option
@prints(lambda sentences: say("It is due for revalidation when:", *(f"  {s}" for s in sentences)))
def triggers(model: str, events: tuple[str, ...], **limits: Any) -> object:
    """Change when a version is due for revalidation."""
    return workspace().set_triggers(model, events=events or None, **limits)


@click.command()
@click.argument("kind")
@click.option("--instrument", help="Its instrument; without one, it concerns every model.")
@click.option("--batch", help="The batch that was running.")
@click.option("--time", help="When it happened; by default now.")
@click.option("--note", help="What was done.")
@prints(lambda e: say(f"Recorded {e.event}. Models now due for revalidation: {len(e.due)}."))
def event(kind: str, **details: Any) -> object:
    """Record a probe_swap, cleaning, scale_change or other event."""
    return workspace().record_event(kind, **details)


@click.group()
def specification() -> None:
    """Record the limits that a lot must meet."""


@specification.command("create")
@click.argument("name")
@click.option(
    "--limit",
    "limits",
    multiple=True,
    required=True,
    metavar="'ANALYTE=LOW:HIGH UNIT'",
    help="A required attribute. Either bound may be left out.",
)
@prints(lambda made: say(f"Specification {made.name}@{made.version}: {'; '.join(made.limits)}."))
def create_specification(name: str, limits: tuple[str, ...]) -> object:
    """Create a specification, or its next version.

    Example: spectrail specification create substance --limit 'hcp=:100 ng/mg'
    """
    return workspace().create_specification(name, limits)


def print_release(result: Release) -> None:
    verdict = "meets" if result.conforms else "does not meet"
    say(f"{result.lot} {verdict} {result.specification} ({result.attributes} attributes).")
    say(*(f"  {violation}" for violation in result.violations))


@click.command()
@click.argument("lot")
@click.option("--specification", required=True, help="The recorded limits.")
@prints(print_release, passed=lambda result: result.conforms)
def release(lot: str, specification: str) -> Release:
    """Check a lot's or batch's results against a specification. Exits with 1 if it fails."""
    return workspace().release(lot, specification=specification)


COMMANDS = (
    *(protocol, validate, approve, suspend, retire),
    *(monitor, triggers, event, specification, release),
)
