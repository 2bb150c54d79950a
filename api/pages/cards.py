"""The anatomy card, and the forms that make and reconcile a prediction."""

import csv
import io
from collections.abc import Iterator
from typing import Annotated

import fastapi
from fastapi import APIRouter, Request, Response, UploadFile

from spectrail.api.figures import Figure, axis_title
from spectrail.api.figures.models import latent_scores
from spectrail.api.figures.spectra import (
    SIGNAL,
    TREATED,
    against_envelope,
    by_member,
    members_of,
    summed,
)
from spectrail.api.http.guard import Analyst, Reader
from spectrail.api.http.responses import saved, saved_text
from spectrail.api.pages import jobs
from spectrail.api.pages.frame import address, page, path, see
from spectrail.api.pages.listings import listing
from spectrail.api.pages.panels import Badge, Control, Facts, Form, Link, Notes, Panel, Part
from spectrail.api.pages.rendering import number, words
from spectrail.api.pages.training import lines, set_options
from spectrail.errors import ConflictError, InputError
from spectrail.kg.records.base import make_key
from spectrail.kg.records.derived import Model, Prediction
from spectrail.kg.records.facts import Instrument, Spectrum
from spectrail.kg.records.governance import Alarm, Trigger
from spectrail.workflows.analysis.explaining import PredictionExplanation, explain
from spectrail.workflows.prediction.cards import Card, Cards, CardSummary
from spectrail.workflows.session import Session
from spectrail.workflows.views.calibration import Cloud, Envelope, calibration_cloud
from spectrail.workflows.workspace import Workspace

router = APIRouter()

NAVIGATION = [("Predictions", "/app/predictions")]

_FLAGS = {
    "high_t2": "T² is over its limit: a kind of sample that the model knows, but extreme.",
    "high_q": "Q is over its limit: the spectrum has a shape that the model never saw.",
    "local_residual": "A few channels fit far worse than usual, as with a spike.",
    "out_of_range": "The value lies outside the range of the calibration.",
    "new_instrument": "The spectrum is from an instrument that the model was not calibrated on.",
    "flat": "The spectrum is flat, so there is no value.",
    "non_finite": "The spectrum has missing or infinite points, so there is no value.",
    "low_snr": "The spectrum is too noisy for the model's quality rule.",
    "short_window": "Under half of the averaging window was there.",
    "saturated": "The detector was saturated.",
}


def _identity(card: CardSummary) -> Facts:
    model, spectrum = card.model, card.spectrum
    instrument = spectrum.instrument
    facts: dict[str, object] = {
        "Model": [model.iri, Badge(model.status)],
        "Model now": Badge(model.now.status),
        "Model hash": model.model_hash,
        "Dataset hash": model.dataset_hash,
        "Spectrum": spectrum.iri,
        "Instrument": instrument and Link(instrument, make_key(Instrument.kind, instrument)),
        "Acquired": card.acquired_at,
        "Predicted": [card.predicted_at, f"by {card.predicted_by}"],
    }
    if card.stage and card.stage.below is not None:
        below = f"{card.stage.below:g} {card.estimate.unit_symbol}"
        facts["Stage"] = f"{card.stage.number}, which takes over under {below}"
    if card.window:
        facts[f"Averaged by {card.window.step}"] = card.window.spectra
    return Facts("Identity", facts)


def _relationships(card: CardSummary, workspace: Session | None) -> Facts:
    def trigger(iri: str) -> object:
        return Link(workspace.records.find(iri, Trigger).rule, iri) if workspace else iri

    facts = {
        "Trained on": card.trained_on,
        "Validated against": [
            Link(f"validation {n}", iri) for n, iri in enumerate(card.validated_against, 1)
        ]
        or "not validated when it predicted",
        "Feeds": card.feeds,
        "Revalidates when": list(map(trigger, card.revalidates_when)),
    }
    for ancestor in card.lineage:
        kind = words(ancestor.kind).capitalize()
        facts[kind] = [*facts.get(kind, ()), Link(ancestor.id, ancestor.iri)]
    return Facts("Relationships", facts)


def _since(card: CardSummary, workspace: Session | None) -> Iterator[Panel]:
    """Yield what has happened since the prediction was made."""
    if later := card.spectrum.superseded_by:
        lines: list[object] = []
        if workspace:
            revision = workspace.records.find(later, Spectrum)
            lines.append(Link(f"{revision.by} gave the reason: {revision.reason}", later))
        if card.spectrum.withdrawn:
            yield Notes("The spectrum was withdrawn", ["Do not use this estimate.", *lines], "bad")
        else:
            used = "The estimate was made before that."
            yield Notes("The spectrum was corrected", [used, *lines], "warn")
    now = card.model.now
    yield Notes(f"The model is now {now.status}", [now.reason] * bool(now.reason), "bad")
    alarms = _alarms([iri for iri in now.alarms if iri not in card.alarms], workspace)
    yield Notes("The model has since become due for revalidation", alarms, "warn")


def _alarms(iris: list[str], workspace: Session | None) -> list[object]:
    return [Link(workspace.records.find(i, Alarm).message, i) if workspace else i for i in iris]


def _warnings(card: CardSummary, workspace: Session | None) -> Iterator[Panel]:
    reasons = [_FLAGS.get(flag, words(flag).capitalize()) for flag in card.flags]
    yield Notes("", reasons, "bad" if card.status == "rejected" else "warn")
    yield Notes("The model was due for revalidation", _alarms(card.alarms, workspace), "warn")


def _spectra(card: Card, model: Model | None, cloud: Cloud | None) -> Iterator[Panel]:
    arrays, note = card.arrays, ""
    x = axis_title(model.axis_unit, model.technique) if model else "Axis"
    if cloud:
        whose = " on the first instrument" if cloud.transferred else ""
        note = f"The band spans {len(cloud.block.ids):,} calibration spectra{whose}."
        note += " They are those of every stage." * bool(card.stage and card.stage.number)
    raw = cloud.raw if cloud else None
    yield against_envelope("Raw spectrum", arrays.axis, arrays.raw, raw, x, SIGNAL, note)
    if arrays.preprocessed:
        # An average's members differ in scale, so one stands for them.
        first, *others = members_of(arrays.preprocessed_axis)
        note = f"Preprocessing: {model.preprocess}." if model else ""
        band = cloud.preprocessed if cloud else None
        yield against_envelope(
            f"Preprocessed, as {'the first member' if others else 'the model'} saw it",
            arrays.preprocessed_axis[first],
            arrays.preprocessed[first],
            band and Envelope(band.axis[first], band.low[first], band.high[first]),
            x,
            TREATED,
            note,
        )


def _diagnostics(workspace: Session, card: Card, model: Model, cloud: Cloud) -> Iterator[Panel]:
    arrays, x = card.arrays, axis_title(model.axis_unit, model.technique)
    found = explain(workspace, card.iri)
    assert isinstance(found, PredictionExplanation)
    contributions = {"T²": found.t2_contributions, "Q": found.q_contributions}
    for (name, shares), note in zip(contributions.items(), found.summary, strict=False):
        if shares:
            figure = Figure(f"Contributions to {name}", x, f"Part of {name}, by channel", note=note)
            yield summed(figure, found.axis, shares)
    if arrays.scores:
        yield latent_scores(cloud, arrays.scores, card.status != "ok")
    if arrays.preprocessed and arrays.coefficients and arrays.intercept is not None:
        note = (
            f"The value is the preprocessed spectrum times these, plus {number(arrays.intercept)}."
        )
        figure = Figure("Frozen coefficients", x, f"{model.unit} per unit of signal", note=note)
        yield by_member(figure, arrays.preprocessed_axis, arrays.coefficients)


def card_panels(card: CardSummary, workspace: Session | None) -> Iterator[Panel]:
    model = workspace.records.find(card.model.iri, Model) if workspace else None
    stage = card.stage.number if card.stage else None
    cloud = calibration_cloud(workspace, model, stage) if workspace and model else None
    if workspace and not isinstance(card, Card):
        card = Cards(workspace).card(workspace.records.find(card.iri, Prediction))
    yield from _since(card, workspace)
    yield Part("card.html", {"card": card})
    yield from _warnings(card, workspace)
    if isinstance(card, Card):
        yield from _spectra(card, model, cloud)
    yield _identity(card)
    yield _relationships(card, workspace)
    if workspace and model and cloud and isinstance(card, Card):
        yield from _diagnostics(workspace, card, model, cloud)


def _prediction(workspace: Session, record: Prediction) -> Iterator[Panel]:
    return card_panels(Cards(workspace).card(record), workspace)


@router.get("/app/predictions")
def predictions(request: Request, workspace: Reader) -> Response:
    empty = "None yet. Open a model to predict files or stored spectra."
    table = listing(workspace, "prediction", title="", empty=empty)
    export = [Link("Download CSV", path("/export", what="predictions"))] if table.rows else []
    return page(request, workspace, "Predictions", [table], actions=export)


def predict_forms(workspace: Session, model: Model) -> Iterator[Form]:
    which = Control("model", "", model.label, type="hidden")
    files = Control("files", "Spectra", type="file", multiple=True, required=True)
    labels = [Control(n, f"{n.capitalize()}, where none is named") for n in ("batch", "instrument")]
    yield Form(
        "Predict files",
        "/app/predictions/files",
        [which, files, *labels],
        submit="Predict",
        folded=True,
    )
    stored = [
        Control("set", "A set", options={"": "none"} | set_options(workspace)),
        Control(
            "where", "Or the spectra where", type="textarea", help="One a line, as in batch=B7."
        ),
    ]
    yield Form(
        "Predict stored spectra",
        "/app/predictions/stored",
        [which, *stored],
        submit="Predict",
        folded=True,
    )


def _made(workspace: Session, cards: list[CardSummary]) -> str:
    if len(cards) == 1:
        return address(workspace, cards[0].iri)
    return path("/records/prediction", about=cards[0].model.iri.removeprefix(workspace.base))


@router.post("/app/predictions/files")
def predict_files(
    request: Request,
    workspace: Analyst,
    model: Annotated[str, fastapi.Form()],
    files: list[UploadFile],
    batch: Annotated[str | None, fastapi.Form()] = None,
    instrument: Annotated[str | None, fastapi.Form()] = None,
) -> Response:
    with saved(files) as paths:
        cards = workspace.predict(model, paths, batch=batch, instrument=instrument)
    return see(request, _made(workspace, cards))


@router.post("/app/predictions/stored")
def predict_stored(
    request: Request,
    workspace: Analyst,
    model: Annotated[str, fastapi.Form()],
    set: Annotated[str | None, fastapi.Form()] = None,
    where: Annotated[str, fastapi.Form()] = "",
) -> Response:
    def work(own: Workspace) -> str:
        return _made(own, own.predict(model, set=set, where=lines(where)))

    return jobs.start(request, workspace, f"Predicting with {model}", work)


@router.post("/app/references")
def add_reference(
    request: Request,
    workspace: Analyst,
    prediction: Annotated[str, fastapi.Form()],
    value: Annotated[str, fastapi.Form()],
    unit: Annotated[str, fastapi.Form()],
    method: Annotated[str, fastapi.Form()] = "",
) -> Response:
    """Store a typed assay as a file of one row, so that it is read like any other."""
    card, table = workspace.card(prediction), io.StringIO()
    row = {"sample": card.spectrum.sample, "analyte": card.estimate.analyte, "value": value}
    row |= {"unit": unit, "method": method}
    csv.writer(table, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows([row, row.values()])
    with saved_text(table.getvalue(), "typed in the workbench.csv") as file:
        try:
            added = workspace.import_references(file)
        except InputError as error:
            # The place in the file means nothing to someone who typed the value.
            raise InputError(str(error).split(": ", 1)[-1]) from None
    if not added.references:
        raise ConflictError(" ".join(["Nothing was stored.", *added.notes]))
    return see(request, address(workspace, card.iri))


PANELS = {"prediction": _prediction}
DISPLAYS = {CardSummary: lambda card: card_panels(card, card._workspace)}
