"""Commands: batch monitoring, end points and designed calibration."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spectrail.api.command import FILE, options, prints, span, where_option, workspace
from spectrail.api.commands.records import PRINTERS
from spectrail.api.terminal import pairs, say, shown, table

if TYPE_CHECKING:
    from spectrail.workflows.process.batch_checks import BatchResult
    from spectrail.workflows.process.batch_models import BatchModelSummary
    from spectrail.workflows.process.designs import Plan
    from spectrail.workflows.process.end_points import EndPointResult

_time: Callable[[Any], Any] = click.option(
    "--time",
    metavar="hours|clock|COLUMN",
    help="The process time; else hours, else the clock since the batch's first spectrum.",
)
_batch: Callable[[Any], Any] = options(
    click.option("--batch", required=True, help="The batch, finished or still running."),
    where_option,
)
_block: Callable[[Any], Any] = click.option(
    "--block", default=10, show_default=True, help="The spectra in a moving block."
)
_model: Callable[[Any], Any] = click.argument("model", metavar="MODEL[@VERSION]")


def _print_plan(plan: Plan) -> None:
    table(*plan.sheet())
    say("", f"Squared centred discrepancy: {plan.discrepancy:.4g}.")
    if plan.name:
        say(f"The samples have nominal references, and --where design={plan.name} chooses them.")


@click.command()
@click.option("--runs", type=int, required=True, help="The number of mixtures, and of levels.")
@click.option(
    "--factor",
    "factors",
    multiple=True,
    required=True,
    metavar="'NAME=LOW:HIGH [UNIT]'",
    help="A component and its range. Repeat it for each.",
)
@click.option("--seed", default=0, show_default=True, help="Another gives another table.")
@click.option("--save", metavar="NAME", help="Store the mixtures as samples. It needs units.")
@click.option("--output", type=FILE, help="Also write the table as CSV.")
@prints(_print_plan)
def design(save: str | None, output: Path | None, **choice: Any) -> Plan:
    """Plan calibration mixtures that cover each range evenly.

    Example: spectrail design --runs 15 --factor sucrose=0:200 --factor histidine=0:15
    """
    from spectrail.workflows.outputs import new_file
    from spectrail.workflows.process import designs

    with new_file(output, "csv") if output else nullcontext() as draft:
        plan = designs.design(**choice) if save is None else workspace().save_design(save, **choice)
        if draft:
            draft.write_text(plan.to_csv(), encoding="utf-8-sig", newline="")
    return plan


@click.command()
@click.argument("process", type=click.Choice(["drying", "blending", "ufdf"], case_sensitive=False))
@click.argument("directory", metavar="DIR", type=FILE)
@click.option("--batches", type=int, help="How many; by default 25, 3 and 5.")
@click.option("--seed", default=0, show_default=True, help="Another gives other batches.")
@prints(lambda made: say("Simulated, not measured:", *(f"  {file}" for file in made.files)))
def simulate(**choice: Any) -> object:
    """Write a simulated process as CSV files to import.

    Example: spectrail simulate drying data --batches 8
    """
    from spectrail.workflows.process import simulating

    return simulating.simulate(**choice)


@click.group()
def batch() -> None:
    """Monitor batches against the course of good ones."""


def _print_batch_model(model: BatchModelSummary) -> None:
    say(
        f"Batch model {model.name}@{model.version}: {len(model.held_out)} good batches, "
        f"{model.rows:,} spectra along {model.time}. {model.preprocess}; "
        f"{model.components} components.",
        f"Held out, {model.alarm_rate:.1%} of the spectra are past a limit, and "
        f"{len(model.batches_alarmed)} of {len(model.held_out)} batches raise an alarm "
        f"({model.hold} in a row past a limit).",
        *model.notes,
    )


@batch.command()
@click.argument("name")
@where_option
@_time
@click.option("--preprocess", metavar="STEPS", help="As for `spectrail train`.")
@click.option("--components", type=int, help="Else those with 99 % of the variance, up to 10.")
@click.option("--hold", type=int, help="Spectra in a row for an alarm; else 1 % of a batch.")
@click.option("--exclude-rejected", is_flag=True, help="Go on without the unsound spectra.")
@click.option("--reason", help="Why they may be left out. It is recorded.")
@prints(_print_batch_model)
def train(name: str, **choice: Any) -> object:
    """Lock a model of good batches, with limits from held-out ones.

    Example: spectrail batch train culture --where outcome=good --time day
    """
    return workspace().train_batch_model(name, **choice)


def _when(time: float | None, unit: str) -> str | None:
    from spectrail.workflows.process.timing import as_text

    return None if time is None else as_text(time, unit)


def _details(**values: object) -> None:
    pairs(**{name: value for name, value in values.items() if value not in (None, {})})


def _print_check(result: BatchResult) -> None:
    when = f"{_when(result.alarm_time, result.time_unit)} (spectrum {result.alarm_spectrum})"
    say(f"Batch {result.batch} raises {f'an alarm at {when}' if result.alarm else 'no alarm'}.")
    channel = result.strongest_channel
    _details(
        past_a_limit=f"{result.past_limits:,} of {result.spectra:,} spectra",
        flags=result.flags,
        departs_most_at=None if channel is None else f"{channel:g} {result.axis_unit or ''}",
        record=f"batch_check:{result.id}",
    )
    say(*result.notes)


@batch.command()
@click.argument("batch_model", metavar="NAME[@VERSION]")
@_batch
@prints(_print_check, passed=lambda result: not result.alarm)
def check(batch_model: str, **choice: Any) -> object:
    """Chart a batch against a batch model. Exits with 1 on an alarm.

    Example: spectrail batch check culture --batch B17
    """
    return workspace().check_batch(batch_model, **choice)


@click.group()
def endpoint() -> None:
    """Find when a batch was done. Each exits with 1 if it is not done yet."""


def _print_end_point(result: EndPointResult) -> None:
    verdict = "has not reached its end point"
    if result.reached:
        verdict = f"reached its end point at {_when(result.time, result.time_unit)}"
    say(f"Batch {result.batch} {verdict}.")
    value = f"{shown(result.value)} {result.unit_symbol or ''}"
    _details(
        criterion=result.criterion,
        spectrum=result.spectrum,
        acquired_at=result.acquired_at,
        **{"value" if result.reached else "last_value": None if result.value is None else value},
        interval=result.interval and " to ".join(map(shown, result.interval)),
        RSD=None if result.rsd is None else f"{result.rsd:.2f} %",
        possible_from=_when(result.possible_from, result.time_unit),
        record=f"end_point:{result.id}",
    )
    say(*result.notes)


_end_point: Callable[[Any], Any] = options(
    _batch,
    click.option("--hold", default=5, show_default=True, help="Times in a row to be met."),
    _time,
    prints(_print_end_point, passed=lambda result: result.reached),
)


@endpoint.command()
@_model
@click.option("--below", type=float, help="A target to fall to, in the model's unit.")
@click.option("--above", type=float, help="A target to rise to.")
@_end_point
def target(model: str, **choice: Any) -> object:
    """When a prediction's whole interval passed a target.

    Example: spectrail endpoint target moisture --batch D08 --below 4
    """
    return workspace().target_end_point(model, **choice)


@endpoint.command()
@click.option("--limit", type=float, required=True, help="The largest deviation that passes.")
@_block
@click.option("--preprocess", default="snv", show_default=True, metavar="STEPS", help="Or none.")
@_end_point
def blend(**choice: Any) -> object:
    """When the spectra stopped changing. It needs no model.

    Example: spectrail endpoint blend --batch M01 --limit 0.003
    """
    return workspace().blend_end_point(**choice)


@endpoint.command()
@_model
@click.option("--range", required=True, callback=span, metavar="LOW:HIGH", help="Of the mean.")
@click.option("--max-rsd", default=5.0, show_default=True, help="The largest RSD, in %.")
@_block
@_end_point
def uniformity(model: str, **choice: Any) -> object:
    """When the predicted content became uniform.

    Example: spectrail endpoint uniformity content --batch M01 --range 95:105
    """
    return workspace().uniformity_end_point(model, **choice)


PRINTERS.update(
    Plan=_print_plan,
    BatchModelSummary=_print_batch_model,
    BatchResult=_print_check,
    EndPointResult=_print_end_point,
)
COMMANDS = (design, simulate, batch, endpoint)
