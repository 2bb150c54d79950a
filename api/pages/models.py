"""Models: the list, and each version's evidence."""

from collections.abc import Iterator

from fastapi import APIRouter, Request, Response

from spectrail.api.figures import GREY, Figure, axis_title
from spectrail.api.figures import models as plots
from spectrail.api.figures.spectra import by_member
from spectrail.api.http.guard import Reader
from spectrail.api.pages.cards import predict_forms
from spectrail.api.pages.frame import page
from spectrail.api.pages.listings import listing
from spectrail.api.pages.panels import (
    Code,
    Facts,
    Heading,
    Headline,
    Link,
    Measure,
    Notes,
    Panel,
    Table,
)
from spectrail.api.pages.rendering import number, r_squared, words
from spectrail.api.pages.training import compare_form, set_options, train_form, transfer_form
from spectrail.api.pages.validations import life_forms, review
from spectrail.kg.lineage import Standing
from spectrail.kg.lineage.life import OUT_OF_USE, life
from spectrail.kg.records.base import id_of, make_key
from spectrail.kg.records.derived import Model
from spectrail.kg.records.facts import Spectrum
from spectrail.workflows.models.storing import (
    Evidence,
    ModelSummary,
    load_model,
    model_summary,
)
from spectrail.workflows.session import Session
from spectrail.workflows.views.calibration import calibration_cloud

router = APIRouter()

NAVIGATION = [("Models", "/app/models")]

RECIPES_SHOWN = 10


@router.get("/app/models")
def models(request: Request, workspace: Reader) -> Response:
    panels: list[Panel] = [train_form(workspace), compare_form(workspace)]
    if not set_options(workspace):
        panels = [Notes("", [Link("Make a calibration set first.", "/app/sets")], "info")]
    if jobs := request.app.state.jobs.of(workspace.user)[:5]:
        rows = [
            (
                Link(job.title, job.path),
                "failed" if job.error else "done" if job.finished else job.task,
            )
            for job in jobs
        ]
        panels.append(Table("Your latest jobs", ["Job", "State"], rows))
    panels.append(listing(workspace, "model", title="Versions"))
    others = (
        listing(workspace, kind, limit=10) for kind in ("validation", "protocol", "comparison")
    )
    return page(request, workspace, "Models", [*panels, *(t for t in others if t.rows)])


def headline(model: ModelSummary) -> Headline:
    unit = model.unit_symbol
    return Headline(
        {
            f"RMSECV for a new {words(model.group_by)}": Measure(model.rmsecv, unit),
            "With random folds": Measure(model.rmsecv_random, unit),
            "RMSEC": Measure(model.rmsec, unit),
            "R², held out": r_squared(model.r2cv),
            "Bias": Measure(model.bias, unit, model.rmsecv / 10),
            **({"Components": model.components} if model.components else {}),
            "Standards' spectra" if model.parent else "Rows": model.rows,
        }
    )


def _stages(model: ModelSummary) -> str:
    limits = " and under ".join(f"{number(limit)} {model.unit_symbol}" for limit in model.focus)
    return f"A narrower stage takes over under {limits}. VIP and limits are the broad stage's."


def recipe(model: ModelSummary) -> Facts:
    excluded = [Link(id, make_key(Spectrum.kind, id)) for id in model.excluded]
    facts = {
        "Predicts": f"{model.analyte} in {model.unit_symbol}",
        "Preprocessing": Code(model.preprocess),
        "Method": Code(model.method),
        **({"Focus": _stages(model)} if model.focus else {}),
        **({"Quality rules": Code(rules)} if (rules := model.settings.get("quality")) else {}),
        "Trained on": [model.set, Link("gate report", model.gate)],
        **({"Transferred from": model.parent} if model.parent else {}),
        "Folds": f"{len(model.folds)}, by {'standard' if model.parent else words(model.group_by)}",
        "Limits": {"T²": model.t2_limit, "Q": model.q_limit},
        **({"Left out": excluded, "Because": model.exclusion_reason} if excluded else {}),
        **({"Failed a quality rule": model.screened} if model.screened else {}),
        "Dataset hash": model.dataset_hash,
        "Model hash": model.model_hash,
    }
    return Facts("Recipe", facts, wide=True)


def error_plots(workspace: Session, record: Model, model: ModelSummary) -> Iterator[Figure]:
    records, unit, claim = workspace.records, model.unit_symbol, words(model.group_by)
    evidence = records.json(record.evidence, Evidence)
    held = {at: value for at, value in enumerate(evidence.cv_predicted) if value is not None}
    ids = [evidence.rows[at] for at in held]
    exact = {id_of(key): records.iri(key) for key in Standing(records).fitted_spectra(record)}
    pairs = plots.Pairs(
        unit,
        [evidence.reference[at] for at in held],
        list(held.values()),
        [evidence.groups[at] for at in held],
        ids,
        [exact.get(id, "") for id in ids],
        "the first instrument" if record.parent else "reference",
    )
    if held:
        yield plots.predicted_against_reference(
            pairs, f"Each with its {'standard' if record.parent else claim} held out."
        )
        yield plots.residuals(pairs)
    if curve := model.details.get("error_by_components"):
        yield plots.error_by_components(curve, model.components, unit)
    if groups := model.details.get("error_by_group"):
        errors = {name: found["rmse"] for name, found in groups.items()}
        yield plots.error_by(claim, errors, model.rmsecv, f"RMSECV ({unit})")
    if not record.parent:
        yield plots.random_beside_grouped(model, claim)
    if not (record.parent or record.window):
        yield plots.influence(calibration_cloud(workspace, record), model.t2_limit, model.q_limit)


def channel_plots(workspace: Session, record: Model) -> Iterator[Figure]:
    locked, x = load_model(workspace, record), axis_title(record.axis_unit, record.technique)
    for title, y, values in (
        ("Coefficients", f"{record.unit} per unit of signal", locked.coefficients),
        ("Variable importance in projection", "VIP", locked.vip),
        ("Selectivity ratio", "Explained / residual variance", locked.selectivity_ratio),
    ):
        if values is not None:
            figure = by_member(Figure(title, x, y), locked.output_axis, values)
            yield figure.limit(1, colour=GREY) if y == "VIP" else figure


def _evidence(workspace: Session, record: Model, model: ModelSummary) -> Iterator[Panel]:
    yield from error_plots(workspace, record, model)
    if search := model.details.get("search"):
        ranked = sorted(search["tried"], key=lambda tried: tried["rmsecv"])[:RECIPES_SHOWN]
        rows = [
            (Code(t["preprocess"]), t.get("components"), Measure(t["rmsecv"], model.unit_symbol))
            for t in ranked
        ]
        note = "The best of many is flattered by being picked. The headline RMSECV is not."
        title = f"The best of {len(search['tried']):,} recipes tried"
        yield Table(title, ["Preprocessing", "Components", "RMSECV"], rows, note=note)
    if channels := list(channel_plots(workspace, record)):
        yield Heading("What the model relies on")
        yield from channels


def _model(workspace: Session, record: Model) -> Iterator[Panel]:
    records = workspace.records
    model, now = model_summary(workspace, record), life(records, record)
    alarms = [Link(alarm.message, alarm.key) for alarm in now.open_alarms]
    yield Notes("Due for revalidation", alarms if now.state != "retired" else [], "warn")
    yield headline(model)
    after = "with no preprocessing" if model.preprocess == "none" else f"after {model.preprocess}"
    what = f"Predicts {model.analyte} in {model.unit_symbol} by {model.method}, {after}."
    notes = [*model.notes, _stages(model)] if model.focus else model.notes
    yield Notes("", [what, " ".join(notes)], "info")
    yield from review(workspace, record, now)
    yield from life_forms(workspace, record, now)
    if now.state not in OUT_OF_USE:
        yield from predict_forms(workspace, record)
        yield from transfer_form(workspace, record)
    yield from _evidence(workspace, record, model)
    yield recipe(model)


def _display(model: ModelSummary) -> Iterator[Panel]:
    yield headline(model)
    yield Notes("", model.notes, "info")
    if workspace := model._workspace:
        yield from _evidence(workspace, workspace.records.find(model.iri, Model), model)
    yield recipe(model)


PANELS = {"model": _model}
DISPLAYS = {ModelSummary: _display}
