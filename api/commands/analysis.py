"""Commands: looking at data and models: exploration, comparison, explanation and resampling."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any

import click

from spectrail.api.command import as_of_option, prints, workspace
from spectrail.api.commands.cluster import scheduler_option
from spectrail.api.commands.modelling import admission_options
from spectrail.api.commands.records import PRINTERS
from spectrail.api.terminal import pairs, say, shown, table

if TYPE_CHECKING:
    from spectrail.chemometrics.diagnostics.bands import Band
    from spectrail.workflows.analysis.assessing import AssessmentResult
    from spectrail.workflows.analysis.comparing import ComparisonResult
    from spectrail.workflows.analysis.explaining import ModelExplanation, PredictionExplanation
    from spectrail.workflows.analysis.exploring import SetExploration

_group_by = click.option(
    "--group-by", metavar="KIND", help="Sample, batch, another ancestor or an attribute."
)


def _span(interval: tuple[float, float]) -> str:
    return " to ".join(map(shown, interval))


def _print_bands(unit: str | None, bands: dict[str, list[Band]]) -> None:
    rows = [
        (name, _span((band.low, band.high)), band.peak, f"{band.share:.0%}")
        for name, found in bands.items()
        for band in found
    ]
    if rows:
        say("")
        table(("by", f"region {unit or ''}", "peak", "share"), rows)


def _print_exploration(found: SetExploration) -> None:
    say(f"Set {found.name}@{found.version}: {len(found.ids):,} rows after {found.preprocess}.", "")
    shares = zip(found.explained, itertools.accumulate(found.explained), strict=True)
    rows = [(n, f"{own:.1%}", f"{total:.1%}") for n, (own, total) in enumerate(shares, 1)]
    table(("component", "variance", "cumulative"), rows)
    outliers = [found.ids[at] for at in sorted(found.outliers, key=lambda at: -found.t2[at])]
    say("", f"Over the 99 % limit of T² ({shown(found.t2_limit)}): {shown(outliers or 'none')}", "")
    table(("test", "statistic", "p", "reading"), found.test_rows())
    say("")
    indices = ("clusters", "distortion", "silhouette", "calinski_harabasz")
    rows_by_count = [[row[name] for name in indices] for row in found.clusters]
    table((*indices[:-1], "Calinski-Harabasz"), rows_by_count)
    correlation = dict(zip(found.axis, found.correlation or [], strict=False))
    say("")
    table(
        (f"region {found.axis_unit or ''}", "peak", f"correlation with {found.analyte}"),
        [(_span((b.low, b.high)), b.peak, correlation[b.peak]) for b in found.correlated_bands],
    )
    say("", *found.notes)


def _print_comparison(result: ComparisonResult) -> None:
    tested, folds = len({id for fold in result.folds for id in fold}), len(result.folds)
    say(
        f"Comparison {result.id}: {result.analyte} in {result.unit_symbol}, {tested:,} of "
        f"{result.rows:,} rows tested in {folds} fold{'s' * (folds != 1)} by {result.group_by}.",
        "",
    )
    table(
        ("method", "preprocessing", "RMSECV", "R²", "bias", "difference", "95 %", "verdict"),
        [
            (c.method, c.preprocess, c.rmsecv, c.r2cv, c.bias)
            + ((None, None) if c.verdict == "baseline" else (c.difference, _span(c.interval)))
            + (c.verdict,)
            for c in result.contenders
        ],
    )
    say("", *result.notes)
    if result.excluded:
        say(f"Excluded: {shown(result.excluded)}. Reason: {result.exclusion_reason}")


def _print_explanation(found: ModelExplanation | PredictionExplanation) -> None:
    from spectrail.workflows.analysis.explaining import ModelExplanation

    if isinstance(found, ModelExplanation):
        say(f"Model {found.name}@{found.version}", *found.summary)
        bands = {"VIP": found.vip_bands, "selectivity ratio": found.selectivity_bands}
    else:
        say(f"Spectrum {found.spectrum} is {found.status}.", *found.summary)
        bands = {"T²": found.t2_bands, "Q": found.q_bands}
    _print_bands(found.axis_unit, bands)


def _print_assessment(result: AssessmentResult) -> None:
    say(
        f"Assessment {result.id} of {result.name}@{result.version}, in {result.unit_symbol}. "
        f"Its RMSECV by {result.group_by} is {shown(result.rmsecv)}."
    )
    if resampled := result.bootstrap:
        say("", f"Bootstrap, on the groups that each of {resampled.repeats} resamples left out:")
        pairs(
            RMSE=f"{shown(resampled.rmse)} (95 % of resamples: {_span(resampled.interval)})",
            mean_squared_error=resampled.mse,
            of_which_squared_bias=f"{shown(resampled.bias_squared)}, with the references' noise",
            of_which_variance=resampled.variance,
        )
    if test := result.permutation:
        say("", f"Permutation test, with {len(test.permuted)} chance orders of the references:")
        pairs(
            RMSECV=test.rmsecv,
            by_chance=_span((min(test.permuted), max(test.permuted))),
            p=test.p_value,
        )
    if held := result.internal_external:
        say("", f"Each {result.source} held out, beside the RMSECV among the others:")
        table(
            (result.source or "", "rows", "RMSEP", "bias", "R²", "RMSECV of the others"),
            [
                (name, own.rows, own.rmse, own.bias, own.r2, held.internal_rmsecv.get(name))
                for name, own in [*held.external.items(), ("(pooled)", held.pooled)]
            ],
        )
    say(*result.notes)


@click.command()
@click.argument("set")
@click.option("--preprocess", metavar="STEPS", help="As for train; 'none' shows raw spectra.")
@click.option("--components", type=int, help="Else as many as hold 99 % of the variance.")
@_group_by
@as_of_option
@prints(_print_exploration)
def explore(set: str, **choice: Any) -> SetExploration:
    """Look at a set: PCA, data-quality tests, clusters and correlation. It stores nothing.

    Example: spectrail explore calibration --preprocess snv
    """
    return workspace().explore(set, **choice)


@click.command()
@admission_options
@click.option("--method", "methods", multiple=True, metavar="NAME", help="Repeat it.")
@click.option("--preprocess", multiple=True, metavar="STEPS", help="Each method runs with each.")
@_group_by
@click.option("--folds", type=int, help="The number of folds of whole groups.")
@click.option("--validation", metavar="SCHEME", help="As for train.")
@click.option("--quality", metavar="RULES", help="As in 'snr(60), saturation(65535)'.")
@scheduler_option
@prints(_print_comparison)
def compare(set: str, **choice: Any) -> ComparisonResult:
    """Rank methods and recipes on the same lineage folds, each against the first.

    Example: spectrail compare --set calibration --method pls --method svr
    """
    return workspace().compare(set, **choice)


@click.command()
@click.argument("id", metavar="MODEL|PREDICTION")
@as_of_option
@prints(_print_explanation)
def explain(id: str) -> ModelExplanation | PredictionExplanation:
    """Show which regions a model relies on, or which make up a prediction's T² and Q.

    Example: spectrail explain glucose
    """
    return workspace().explain(id)


@click.command()
@click.argument("model", metavar="MODEL[@VERSION]")
@click.option(
    "--bootstrap", type=int, metavar="N", help="Resample groups; gives bias and variance."
)
@click.option("--permutations", type=int, metavar="N", help="Test against shuffled references.")
@click.option("--internal-external", is_flag=True, help="Hold out each source in turn.")
@click.option("--source", metavar="KIND", help="What a source is: an ancestor or an attribute.")
@scheduler_option
@prints(_print_assessment)
def assess(model: str, **choice: Any) -> AssessmentResult:
    """Repeat a model's training on resampled rows, and record the figures.

    Example: spectrail assess glucose --bootstrap 100 --permutations 99
    """
    return workspace().assess(model, **choice)


PRINTERS.update(ComparisonResult=_print_comparison, AssessmentResult=_print_assessment)
COMMANDS: tuple[click.Command, ...] = (explore, compare, explain, assess)
