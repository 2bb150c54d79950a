"""Commands: chromatograms, glycans and stability: where reference values come from."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spectrail.api.command import (
    FILE,
    assignments,
    options,
    prints,
    reason_option,
    relative,
    setting,
    span,
    where_option,
    workspace,
)
from spectrail.api.commands.data import spectra_options, table_options
from spectrail.api.terminal import pairs, say, shown, table

if TYPE_CHECKING:
    from spectrail.workflows.laboratory.comparing import NewPeaks
    from spectrail.workflows.laboratory.example import GlycanExample
    from spectrail.workflows.laboratory.glycans import GlycanResult
    from spectrail.workflows.laboratory.integrating import Integrated, ReportedPeak
    from spectrail.workflows.laboratory.quantifying import CurveReport, Quantified
    from spectrail.workflows.laboratory.reintegrating import Reintegration
    from spectrail.workflows.laboratory.stability import ArrheniusReport, ShelfLifeReport
    from spectrail.workflows.workspace import Workspace

Decorator = Callable[[Any], Any]

_range: Decorator = options(
    click.option("--from", "start", type=float, metavar="TIME", help="Leave out what is earlier."),
    click.option("--to", "end", type=float, metavar="TIME", help="Leave out what is later."),
)
_settings: Decorator = options(
    _range,
    click.option(
        "--window",
        "windows",
        multiple=True,
        metavar="NAME=START:END",
        callback=assignments,
        help="A named retention window.",
    ),
    click.option("--min-area-percent", type=float, help="The least peak; 0.02 by default."),
    click.option("--min-height", type=float, help="The least peak, in the unit of the signal."),
    click.option("--max-width", type=float, help="What is wider at half height is baseline."),
    click.option(
        "--baseline",
        type=click.Choice(["drop", "valley"]),
        help="Under fused peaks: drop lines, the default, or from valley to valley.",
    ),
    click.option(
        "--shoulders/--no-shoulders", default=None, help="Split shoulders, or only flag them."
    ),
)
_table: Decorator = options(
    table_options,
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
)
_replace: Decorator = click.option("--reason", help="Why a stored result is replaced.")
_traces: Decorator = options(
    click.argument("ids", nargs=-1, metavar="[CHROMATOGRAM]..."), where_option
)
_changes: Decorator = options(
    click.option("--fold", default=5.0, show_default=True, help="The change that is reported."),
    click.option(
        "--min-percent", default=0.1, show_default=True, help="Of the run's largest peak."
    ),
)
_study: Decorator = options(
    click.argument("file", type=FILE),
    click.option("--lower", type=float, metavar="LIMIT", help="The least acceptable value."),
    click.option("--upper", type=float, metavar="LIMIT", help="The greatest acceptable value."),
    click.option("--confidence", default=0.95, show_default=True, help="Of the bound on the mean."),
    where_option,
    _table,
)


def _workspace_if_any() -> Workspace | None:
    """Open the workspace that is named, or the current folder if it is one."""
    from spectrail.workflows.session import LEDGER_FILE

    named = setting("workspace") or os.environ.get("SPECTRAIL_WORKSPACE")
    return workspace() if named or Path(LEDGER_FILE).is_file() else None


def _recorded(iri: str | None) -> None:
    say(f"Recorded as {relative(iri)}." if iri else "Not recorded, as there is no workspace.")


def _print_peaks(peaks: list[ReportedPeak]) -> None:
    table(
        ("Peak", "Time", "Area", "Area %", "Height", "Resolution", "Tailing", "Window", "Review"),
        [
            (p.id or number, p.retention_time, p.area, round(p.area_percent, 2), p.height)
            + (p.resolution, p.tailing, p.windows, p.flags)
            for number, p in enumerate(peaks, 1)
        ],
    )


def _print_integrated(result: Integrated) -> None:
    for run in result.chromatograms:
        say(f"{run.id}, with times in {run.time_unit or 'the unit of its axis'}:")
        if run.total_area:
            _print_peaks([peak for peak in result.peaks if peak.chromatogram == run.id])
        say(*(f"{window.name}: {shown(window.area_percent)} %" for window in run.windows))
        _recorded(run.table)
    say(*result.notes)


@click.command()
@click.argument("files", nargs=-1, type=FILE, metavar="[FILE]...")
@_settings
@click.option("--method", metavar="NAME[@VERSION]", help="A locked method, in place of settings.")
@click.option("--id", "ids", multiple=True, help="A stored chromatogram, in place of files.")
@where_option
@click.option("--sample", help="The sample that was injected.")
@spectra_options
@prints(_print_integrated)
def integrate(files: tuple[Path, ...], **choice: Any) -> Integrated:
    """Find and measure the peaks of chromatograms. In a workspace, they are recorded.

    Times are in the unit of the file, which is seconds for most ANDI files.

    Example: spectrail integrate run.cdf --from 180
    """
    from spectrail.workflows.laboratory import integrating

    return integrating.integrate(_workspace_if_any(), list(files) or None, **choice)


@click.group("integration-method")
def integration_method() -> None:
    """Lock how chromatograms are integrated."""


@integration_method.command("create")
@click.argument("name")
@_settings
@click.option("--time-unit", metavar="UNIT", help="Of its times; else that of each trace.")
@prints(lambda made: say(f"Method {made.name}@{made.version}. Windows: {shown(made.windows)}."))
def create_method(name: str, **settings: Any) -> object:
    """Create a method, or its next version.

    Example: spectrail integration-method create sec --window hmw=5:7.8 --window main=7.8:9.6
    """
    return workspace().create_integration_method(name, **settings)


def _print_reintegration(result: Reintegration) -> None:
    _print_peaks(result.peaks)
    pairs(revised=relative(result.revised), models_now_due=relative(result.models))


@click.command()
@click.argument("peak")
@click.option("--start", type=float, metavar="TIME", help="Where the peak starts.")
@click.option("--end", type=float, metavar="TIME", help="Where it ends.")
@click.option("--baseline", callback=span, metavar="START:END", help="The signal under each end.")
@click.option("--remove", is_flag=True, help="It is no peak.")
@reason_option
@prints(_print_reintegration)
def reintegrate(peak: str, **change: Any) -> Reintegration:
    """Revise a peak by hand, with every value that came from it. A peak table's id adds a peak.

    Example: spectrail reintegrate run-7:peak-2 --end 14.6 --reason 'An impurity is in the tail'
    """
    return workspace().reintegrate(peak, **change)


@click.group()
def curve() -> None:
    """Relate peak areas to known amounts."""


def _print_curve(made: CurveReport) -> None:
    say(
        f"{made.name}: area = {shown(made.slope)} × {made.analyte} {made.intercept:+.4g}, "
        f"R² {made.r2:.5f}"
    )
    rows = [(relative(s.peak), s.amount, s.area, s.found, s.flags) for s in made.standards]
    table(("Standard", f"Known ({made.unit})", "Area", "Found", "Review"), rows)


@curve.command("create")
@click.argument("name")
@_traces
@click.option("--method", required=True, help="The integration method.")
@click.option("--unit", required=True, help="Of the amounts.")
@click.option("--window", help="Which of its windows, if it has several.")
@click.option("--analyte", help="What is measured; by default the window's name.")
@click.option("--amount", metavar="COLUMN", help="The known amounts; else the samples' references.")
@click.option(
    "--weight", type=click.Choice(["none", "1/x", "1/x2"]), default="none", help="Of each standard."
)
@_replace
@prints(_print_curve)
def create_curve(name: str, **choice: Any) -> CurveReport:
    """Fit a calibration curve to stored standards.

    Example: spectrail curve create day-1 --method sugars --unit mM --where use=standard
    """
    return workspace().create_curve(name, **choice)


def _print_quantified(results: list[Quantified]) -> None:
    rows = [(r.chromatogram, r.sample, r.analyte, r.value, r.unit, r.flags) for r in results]
    table(("Chromatogram", "Sample", "Analyte", "Value", "Unit", "Review"), rows)


@click.command()
@_traces
@click.option("--curve", help="The calibration curve, for amounts.")
@click.option("--method", help="The integration method, for each window's area percent.")
@click.option("--dilution", default=1.0, help="The factor by which the samples were diluted.")
@_replace
@prints(_print_quantified)
def quantify(**choice: Any) -> object:
    """Turn the peaks of stored chromatograms into reference values."""
    return workspace().quantify(**choice)


def _print_new_peaks(result: NewPeaks) -> None:
    limits = result.tolerances
    mass = f" and {limits.ppm:g} ppm" if limits.ppm else ""
    say(
        f"New or increased in {result.run} against {result.reference_run}: {result.new} (within "
        f"{limits.time:g} {result.time_unit or 'in time'}{mass}, {limits.fold:g}-fold)."
    )
    if rows := [
        (
            d.status,
            d.retention_time,
            d.mass and f"{d.mass:.4f}",
            d.intensity,
            d.reference_intensity,
            d.fold,
        )
        for d in result.differences
    ]:
        table(("Status", "Time", "Mass", "Size", "In the reference", "Fold"), rows)
    _recorded(result.iri)


@click.command("new-peaks")
@click.argument("run")
@click.argument("reference")
@click.option("--time-tolerance", type=float, help="By default, the peaks' median width.")
@_changes
@_range
@click.option("--method", help="The integration method.")
@prints(_print_new_peaks, passed=lambda result: not result.new)
def new_peaks(run: str, reference: str, **choice: Any) -> NewPeaks:
    """Compare two chromatograms, as files or by id. Exits with 1 if a peak is new or increased."""
    from spectrail.workflows.laboratory import comparing

    opened = _workspace_if_any()
    ours, theirs = (x if opened and not Path(x).is_file() else Path(x) for x in (run, reference))
    return comparing.new_peaks(opened, ours, theirs, **choice)


@click.command("new-features")
@click.argument("run", type=FILE)
@click.argument("reference", type=FILE)
@click.option("--time-tolerance", default=0.5, show_default=True, help="In minutes.")
@click.option("--ppm", default=10.0, show_default=True, help="The tolerance of the mass.")
@_changes
@_table
@prints(_print_new_peaks, passed=lambda result: not result.new)
def new_features(run: Path, reference: Path, **choice: Any) -> NewPeaks:
    """Compare two LC-MS tables of mass, time and intensity. Exits with 1 if any is new."""
    from spectrail.workflows.laboratory import comparing

    return comparing.new_features(_workspace_if_any(), run, reference, **choice)


@click.group()
def glycans() -> None:
    """Work out reference values of glycosylation."""


def _print_glycans(results: list[GlycanResult]) -> None:
    headers = ["Sample", *(f"{analyte} (% w/w)" for analyte in results[0].values)]
    table(headers, [(result.sample, *result.values.values()) for result in results])
    say("Recorded as reference values.") if results[0].iri else _recorded(None)


@glycans.command()
@click.argument("file", type=FILE)
@_table
@_replace
@prints(_print_glycans)
def rate(file: Path, **choice: Any) -> object:
    """The global rate, from the columns sample, sequence mass and intact mass."""
    from spectrail.workflows.laboratory.glycans import glycosylation

    return glycosylation(_workspace_if_any(), file, **choice)


@glycans.command()
@click.argument("file", type=FILE)
@click.option("--molar", is_flag=True, help="The shares count molecules, not mass.")
@_table
@_replace
@prints(_print_glycans)
def composition(file: Path, **choice: Any) -> object:
    """Monosaccharide mass fractions, from the columns sample, glycan and percent."""
    from spectrail.workflows.laboratory.glycans import monosaccharides

    return monosaccharides(_workspace_if_any(), file, **choice)


def _print_example(story: GlycanExample) -> None:
    say(
        f"SIMULATED FT-IR spectra of glycoproteins, with {story.preprocess}.",
        f"RMSECV in {story.unit}:",
    )
    rows = [(model.method, model.rmsecv, model.rmsecv_random) for model in story.models]
    table(("Method", "For a new protein", "With deposits dealt at random"), rows)
    say(f"The workspace is {story.directory}.")


@glycans.command()
@click.argument("directory", metavar="DIR", type=FILE)
@prints(_print_example)
def example(directory: Path) -> GlycanExample:
    """Compare PLS with SVR on simulated FT-IR spectra, in a new workspace."""
    from spectrail.workflows.laboratory.example import glycan_example

    return glycan_example(directory)


def _months(months: float | None) -> str:
    return "not reached" if months is None else f"{months:.3f} months"


def _print_shelf_life(report: ShelfLifeReport) -> None:
    say(f"Shelf life: {_months(report.months)}, with {report.model}.")
    pairs(p_of_equal_slopes=report.slopes_p, p_of_equal_intercepts=report.intercepts_p)
    lines = [("ICH Q1E", line) for line in report.batches]
    if shared := report.hierarchical:
        lines += (("hierarchical", line) for line in (*shared.lots, shared.new_lot))
    rows = [(model, line.batch, line.intercept, line.slope, line.months) for model, line in lines]
    table(("Model", "Batch", "Intercept", "Slope a month", "Months"), rows)
    for odd in report.out_of_trend:
        what = "its slope" if odd.month is None else f"month {odd.month:g}"
        say(
            f"Out of trend: {odd.batch}, {what}, is {shown(odd.value)}; "
            f"{shown(odd.expected)} was expected."
        )
    say(*report.notes)
    _recorded(report.iri)


@click.command("shelf-life")
@_study
@prints(_print_shelf_life)
def shelf_life(file: Path, **choice: Any) -> ShelfLifeReport:
    """Estimate a shelf life by ICH Q1E, from the columns batch, month and value.

    Example: spectrail shelf-life potency.csv --lower 95
    """
    from spectrail.workflows.laboratory import stability

    return stability.shelf_life(_workspace_if_any(), file, **choice)


def _print_arrhenius(report: ArrheniusReport) -> None:
    say(
        f"At {report.storage:g} °C: {_months(report.months)} by the confidence bound, and "
        f"{_months(report.expected_months)} by the mean.",
        f"Activation energy: {shown(report.activation_energy)} ± "
        f"{shown(report.activation_energy_se)} kJ/mol.",
    )
    table(
        ("°C", "Observed rate", "Fitted rate"),
        [(r.temperature, r.observed, r.fitted) for r in report.rates],
    )
    say(*report.notes)
    _recorded(report.iri)


@click.command()
@_study
@click.option(
    "--storage", type=float, required=True, metavar="CELSIUS", help="The temperature of storage."
)
@click.option(
    "--order", type=click.IntRange(0, 1), default=0, help="Of the reaction: 0, the default, or 1."
)
@prints(_print_arrhenius)
def arrhenius(file: Path, **choice: Any) -> ArrheniusReport:
    """Extrapolate accelerated results, from the columns temperature, month and value.

    Example: spectrail arrhenius stress.csv --storage 5 --lower 95
    """
    from spectrail.workflows.laboratory import stability

    return stability.arrhenius(_workspace_if_any(), file, **choice)


COMMANDS = (
    *(integrate, integration_method, reintegrate, curve, quantify),
    *(new_peaks, new_features, glycans, shelf_life, arrhenius),
)
