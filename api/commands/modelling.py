"""Commands from a set to a prediction."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spectrail.api.command import FILE, options, prints, where_option, workspace
from spectrail.api.commands.cluster import scheduler_option
from spectrail.api.commands.data import label_options, spectra_options
from spectrail.api.printing import print_cards, print_gate, print_methods, print_model, print_models
from spectrail.api.terminal import complain, say

if TYPE_CHECKING:
    from spectrail.workflows.calibration.gating import GateResult, StoredShapes
    from spectrail.workflows.calibration.methods import Methods
    from spectrail.workflows.calibration.sets import SetSummary
    from spectrail.workflows.models.storing import ModelSummary

exclusion_options: Callable[[Any], Any] = options(
    click.option("--exclude-rejected", is_flag=True, help="Go on without the rows that fail."),
    click.option("--reason", help="Why they may be left out. It is recorded."),
)
admission_options: Callable[[Any], Any] = options(
    click.option("--set", required=True, help="The set, as NAME or NAME@VERSION."),
    exclusion_options,
)


def _print_set(result: SetSummary) -> None:
    say(
        f"Set {result.name}@{result.version}{'' if result.created else ' is unchanged'}: "
        f"{result.rows:,} spectra and {result.references:,} {result.analyte} references"
        + (f" in {result.unit}." if result.unit else ".")
    )


@click.group("set")
def set_() -> None:
    """Freeze spectra with their references."""


@set_.command()
@click.argument("name", metavar="SET")
@click.option("--analyte", required=True, metavar="NAME", help="What the references measure.")
@where_option
@click.option("--query", type=FILE, help="A file with a SPARQL SELECT that gives ?spectrum.")
@click.option("--unit", help="The set's unit; else the analyte's, else the commonest.")
@click.option("--referenced-only", is_flag=True, help="Leave out spectra with no reference.")
@prints(_print_set)
def create(name: str, **choice: Any) -> SetSummary:
    """Create a set, or its next version.

    Example: spectrail set create calibration --analyte glucose --where split=train
    """
    return workspace().create_set(name, **choice)


@click.group()
def shapes() -> None:
    """Manage your own SHACL shapes."""


@shapes.command()
@click.argument("file", type=FILE)
@prints(lambda r: say(f"The shapes {r.name} (revision {r.version}) bind every gate and training."))
def add(file: Path) -> StoredShapes:
    """Store shapes. A file with the same name replaces the earlier one."""
    return workspace().add_shapes(file)


@click.command()
@click.argument("set")
@click.option("--shapes", type=FILE, help="A shapes file to try. It binds nothing.")
@click.option("--engine", type=click.Choice(["shacl", "pyshacl"]), help="The SHACL engine.")
@click.option(
    "--time-limit",
    type=click.FloatRange(0, 86_400, min_open=True),
    default=300,
    show_default=True,
    help="Seconds for each file of your own shapes.",
)
@prints(print_gate, passed=lambda result: result.conforms)
def gate(set: str, **choice: Any) -> GateResult:
    """Check a set's rows against the shapes. Exits with 1 if any fails."""
    return workspace().gate(set, **choice)


@click.command()
@click.argument("model")
@click.option(
    "--set", required=True, multiple=True, help="NAME or NAME@VERSION. Repeat it for more analytes."
)
@click.option(
    "--analyte", multiple=True, metavar="NAME", help="Train this on the set's spectra. Repeatable."
)
@exclusion_options
@click.option(
    "--group-by",
    metavar="KIND",
    help="What is new in each fold: sample, batch, another ancestor, instrument or an attribute.",
)
@click.option("--preprocess", metavar="STEPS", help="As in 'crop(400,1800), snv, savgol(15,2,1)'.")
@click.option("--method", metavar="NAME", help="The regression method; pls by default.")
@click.option("--components", type=int, help="Fix the number; else the one-SE rule chooses.")
@click.option("--folds", type=int, help="The number of folds of whole groups.")
@click.option("--search", is_flag=True, help="Search recipes and regions, inside the folds.")
@click.option(
    "--validation",
    metavar="SCHEME",
    help="groups (the default), leave_one_group_out, venetian, forward or kennard_stone.",
)
@click.option("--quality", metavar="RULES", help="As in 'snr(60), saturation(65535), replicates'.")
@click.option(
    "--focus", metavar="VALUES", help="Hand over to a narrower model under each, as in 10,5."
)
@click.option("--seed", type=int, help="For methods that draw random numbers; 0 by default.")
@scheduler_option
@prints(print_models)
def train(model: str, **choice: Any) -> object:
    """Gate a set, cross-validate in lineage folds, and lock a new model version.

    Several analytes give a model each, named MODEL-ANALYTE. `spectrail methods` lists the steps,
    rules and methods. Steps may begin with a window along time: trailing(15) or centred(15).

    Example: spectrail train glucose --set calibration --group-by batch
    """
    return workspace().train(model, **choice)


@click.command()
@click.argument("name", metavar="NEW")
@click.option("--from", "model", required=True, metavar="MODEL", help="The model to adapt.")
@click.option("--to", required=True, metavar="INSTRUMENT", help="The instrument to adapt it to.")
@click.option("--standards", type=int, metavar="N", help="How many samples to pair; 10 by default.")
@where_option
@click.option("--method", metavar="NAME", help="bias, slope, ds or pds; else the standards choose.")
@prints(print_model)
def transfer(name: str, **choice: Any) -> ModelSummary:
    """Adapt a model to another instrument, from samples measured on both.

    Kennard-Stone picks the standards among the model's training samples, or among those that
    --where names. The result is a new draft.

    Example: spectrail transfer protein-mp5 --from protein --to mp5 --standards 10
    """
    return workspace().transfer(name, **choice)


@click.command()
@click.argument("model", metavar="MODEL[@VERSION]")
@click.argument("files", nargs=-1, type=FILE, metavar="[FILE]...")
@click.option("--set", help="Predict this set's spectra.")
@where_option
@spectra_options
@label_options
@prints(print_cards)
def predict(model: str, files: tuple[Path, ...], **choice: Any) -> object:
    """Predict files, a set or stored spectra, and record every result.

    Example: spectrail predict glucose --where split=test
    """
    cards = workspace().predict(model, files or None, **choice)
    if message := getattr(cards, "message", None):
        complain(message)
    return cards


@click.command()
@prints(print_methods)
def methods() -> Methods:
    """List the steps, quality rules and models that `train` takes, with their parameters."""
    from spectrail.workflows.calibration.methods import methods

    return methods()


COMMANDS = (set_, shapes, gate, methods, train, transfer, predict)
