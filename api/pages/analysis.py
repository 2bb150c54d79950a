"""Exploring a set, and the pages of comparisons and assessments."""

from collections.abc import Iterator
from typing import Annotated

import fastapi
from fastapi import APIRouter, Request, Response

from spectrail.api.figures import BLUE, GREY, Figure, axis_title
from spectrail.api.http.guard import Analyst, Reader
from spectrail.api.pages import jobs
from spectrail.api.pages.frame import address, page
from spectrail.api.pages.panels import (
    Badge,
    Control,
    Facts,
    Form,
    Headline,
    Link,
    Measure,
    Notes,
    Panel,
    Table,
)
from spectrail.api.pages.rendering import words
from spectrail.api.routes.analysis import AssessmentRequest
from spectrail.kg.records.base import make_key
from spectrail.kg.records.derived import CalibrationSet, Model
from spectrail.workflows.analysis.assessing import AssessmentResult, assessment_result
from spectrail.workflows.analysis.comparing import ComparisonResult, comparison_result
from spectrail.workflows.analysis.exploring import SetExploration
from spectrail.workflows.session import Session

router = APIRouter()

_VERDICTS = {"better": "good", "worse": "bad"}
_LOADINGS_SHOWN = 3


class Assessing(AssessmentRequest):
    model: str


def _comparison(result: ComparisonResult) -> Iterator[Panel]:
    unit, ranked = result.unit_symbol, result.contenders
    yield Headline(
        {
            "Lowest RMSECV": Measure(ranked[0].rmsecv, unit),
            "By": ranked[0].method,
            "Set": result.set,
            "For a new": words(result.group_by),
            "Folds": len(result.folds),
        }
    )
    rows = [
        (rank, c.method, c.preprocess, c.rmsecv, c.r2cv, c.bias, c.difference, *c.interval)
        + (Badge(c.verdict, _VERDICTS.get(c.verdict, "plain")),)
        for rank, c in enumerate(ranked, 1)
    ]
    columns = ["Rank", "Method", "Preprocessing", f"RMSECV ({unit})", "R²", "Bias", "Difference"]
    yield Table("Ranking", [*columns, "95 % from", "to", "Verdict"], rows)
    figure = Figure(
        "Difference from the baseline",
        "Rank",
        f"Difference in RMSECV ({unit})",
        note="Bars are 95 % intervals, paired by group. One that crosses zero shows no clear lead.",
        xaxis={"type": "category"},
    )
    yield figure.limit(0, "baseline", colour=GREY).points(
        [str(rank) for rank in range(1, len(ranked) + 1)],
        [c.difference for c in ranked],
        labels=[f"{c.preprocess}; {c.method}" for c in ranked],
        size=9,
        error_y={"array": [c.interval[1] - c.difference for c in ranked]},
    )
    left_out = f"{len(result.excluded)} rows were left out: {result.exclusion_reason}"
    yield Notes("Notes", [*result.notes, *[left_out] * bool(result.excluded)])


def _assessment(result: AssessmentResult) -> Iterator[Panel]:
    unit, resampled, test = result.unit_symbol, result.bootstrap, result.permutation
    figures = {"Model": result.model, "RMSECV": Measure(result.rmsecv, unit)}
    yield Headline(figures | {"For a new": words(result.group_by)})
    if resampled:
        facts = {
            "RMSE on left-out groups": Measure(resampled.rmse, unit),
            "95 % of resamples from": Measure(resampled.interval[0], unit),
            "to": Measure(resampled.interval[1], unit),
            "Mean squared error": resampled.mse,
            "Squared bias, with the references' noise": resampled.bias_squared,
            "Variance": resampled.variance,
        }
        yield Facts(f"Bootstrap of {resampled.repeats} resamples", facts)
    if test:
        note = f"p = {test.p_value:.3g}, from {len(test.permuted)} chance orders of the references."
        figure = Figure("Permutation test", f"RMSECV ({unit})", "Permutations", note=note)
        figure.trace(type="histogram", x=test.permuted, marker={"color": GREY})
        yield figure.points([test.rmsecv], [0], "the true order", colour=BLUE, size=12)
    if held := result.internal_external:
        rows = [
            (name, own.rows, own.rmse, own.bias, own.r2, held.internal_rmsecv.get(name))
            for name, own in [*held.external.items(), ("(pooled)", held.pooled)]
        ]
        source = words(result.source or "")
        columns = ["Rows", f"RMSEP ({unit})", "Bias", "R²", "RMSECV of the others"]
        yield Table(f"Each {source} held out", [source.capitalize(), *columns], rows)
    yield Notes("Notes", result.notes)


def _exploration(found: SetExploration) -> Iterator[Panel]:
    yield Notes("", found.notes[:1] if not found.conforms else [], "warn")
    yield Headline(
        {
            "Set": found.set,
            "Rows": len(found.ids),
            "Preprocessing": found.preprocess,
            "Components": len(found.explained),
            "Variance explained": f"{sum(found.explained):.1%}",
        }
    )
    groups, x = found.groups or ["all rows"] * len(found.ids), axis_title(found.axis_unit)
    names = [f"PC {n} ({share:.1%})" for n, share in enumerate(found.explained, 1)]
    if names[1:]:
        first, second = ([row[at] for row in found.scores] for at in (0, 1))
        yield Figure("Scores", *names[:2]).groups(first, second, groups, labels=found.ids)
    influence = Figure("Distances", "T²", "Q").groups(found.t2, found.q, groups, labels=found.ids)
    yield influence.limit(found.t2_limit, "99 %", axis="x")
    loadings = Figure("Loadings", x, "Loading")
    for name, loading in zip(names[:_LOADINGS_SHOWN], found.loadings, strict=False):
        loadings.line(found.axis, loading, name, width=1)
    yield loadings
    correlation = Figure(f"Correlation with {found.analyte}", x, "Correlation")
    yield correlation.line(found.axis, found.correlation, width=1)
    yield Table(
        "Data quality", ["Test", "Statistic", "p", "Reading"], found.test_rows(), wide=False
    )
    indices = [list(row.values()) for row in found.clusters]
    columns = ["Clusters", "Distortion", "Silhouette", "Calinski-Harabasz"]
    yield Table("Cluster indices", columns, indices, wide=False)
    rows = [
        (Link(found.ids[at], make_key("spectrum", found.ids[at])), groups[at], found.t2[at])
        for at in sorted(found.outliers, key=lambda at: -found.t2[at])
    ]
    yield Table("Over the limit of T²", ["Spectrum", "Group", "T²"], rows, wide=False)
    yield Notes("Notes", found.notes[not found.conforms :])


def _explore_form(set: str, preprocess: str | None = None, group_by: str | None = None) -> Form:
    fields = [
        Control("set", "", set, type="hidden"),
        Control("preprocess", "Preprocessing", preprocess, help="If empty: as training does."),
        Control("group_by", "Group by", group_by, hints=("batch", "sample", "instrument")),
    ]
    return Form("Explore", "/app/explore", fields, role="viewer", method="get", folded=True)


@router.get("/app/explore")
def explore(
    request: Request, workspace: Reader, set: str, preprocess: str = "", group_by: str = ""
) -> Response:
    found = workspace.explore(set, preprocess=preprocess or None, group_by=group_by or None)
    panels = [_explore_form(set, preprocess, group_by), *_exploration(found)]
    title = f"{found.name}@{found.version}"
    return page(request, workspace, title, panels, kind="exploration", section="/app/sets")


def _assess_form(workspace: Session, model: Model) -> Iterator[Panel]:
    fields = [
        Control("model", "", model.label, type="hidden"),
        Control("bootstrap", "Bootstrap resamples", 100, type="number"),
        Control("permutations", "Permutations", 99, type="number"),
        Control("source", "Hold out each", help="An ancestor or attribute, such as lot or site."),
    ]
    note = "Each repeats the whole training. Leave a field empty to skip its test."
    if not (model.parent or model.focus):
        yield Form("Assess", "/app/assessments", fields, note=note, folded=True)


@router.post("/app/assessments")
def assess(
    request: Request, workspace: Analyst, form: Annotated[Assessing, fastapi.Form()]
) -> Response:
    title = f"Assessing {form.model}"
    return jobs.start(
        request, workspace, title, lambda own: address(own, own.assess(**form.model_dump()).iri)
    )


def _set(workspace: Session, record: CalibrationSet) -> list[Panel]:
    return [_explore_form(record.label)]


PANELS = {
    "comparison": lambda workspace, record: _comparison(comparison_result(workspace, record)),
    "assessment": lambda workspace, record: _assessment(assessment_result(workspace, record)),
    "set": _set,
    "model": _assess_form,
}
DISPLAYS = {SetExploration: _exploration}
