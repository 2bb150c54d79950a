"""Training and comparing models from a form, in the background."""

from collections.abc import Iterator
from typing import Annotated, Any

import fastapi
from fastapi import APIRouter, Request, Response

from spectrail import chemometrics
from spectrail.api.bodies import Admission, Body
from spectrail.api.http.guard import Analyst
from spectrail.api.pages import jobs
from spectrail.api.pages.frame import address
from spectrail.api.pages.panels import Control, Form
from spectrail.api.pages.rendering import name_of, words
from spectrail.kg.records.derived import CalibrationSet, Model
from spectrail.kg.records.facts import Instrument
from spectrail.workflows.session import Session
from spectrail.workflows.workspace import Workspace

router = APIRouter()

_RECIPES = ("snv, savgol(15,2,1)", "savgol(15,2,2)", "snv", "msc", "none")
_CLAIMS = ("batch", "sample", "lot", "cell_bank", "instrument")


class Study(Admission):
    group_by: str | None = None
    folds: int | None = None


class Training(Study):
    name: str
    preprocess: str | None = None
    method: str | None = None
    components: int | None = None
    validation: str | None = None
    quality: str | None = None
    search: bool = False
    focus: float | None = None


class Comparing(Study):
    methods: str = ""
    preprocess: str = ""


class Transferring(Body):
    name: str
    model: str
    to: str
    standards: int | None = None
    method: str | None = None


def lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def set_options(workspace: Session, analyte: str | None = None) -> dict[str, str]:
    """Return the latest version of each set, newest first."""
    sets = sorted(workspace.records.all(CalibrationSet), key=lambda s: s.at, reverse=True)
    return {
        s.label: f"{name_of(s.key)} ({s.analyte}, {len(s.spectra):,} spectra)"
        for s in sets
        if analyte in (None, s.analyte)
    }


def exclusion_fields() -> list[Control]:
    return [
        Control("exclude_rejected", "Leave out rows that fail the gate", type="checkbox"),
        Control("reason", "Reason for leaving them out"),
    ]


def _offered(part: type[chemometrics.Model] | type[chemometrics.Step]) -> list[str]:
    return sorted(name for name, kind in part.registry.items() if kind.offered)


def _claim() -> Control:
    help = "Each fold holds these out whole. If empty: batch, or else sample."
    return Control("group_by", "Must predict a new", hints=_CLAIMS, help=help)


def train_form(workspace: Session, of: CalibrationSet | None = None) -> Form:
    which = Control("set", "Set", options=set_options(workspace), required=True)
    schemes = {scheme: words(scheme) for scheme in chemometrics.SCHEMES}
    fields = [
        Control("set", "", of.label, type="hidden") if of else which,
        Control("name", "Model name", of and of.analyte, required=True),
        _claim(),
        Control("preprocess", "Preprocessing", hints=_RECIPES, help=f"If empty: {_RECIPES[0]}."),
        Control("method", "Method", hints=_offered(chemometrics.Model), help="If empty: pls."),
        Control("components", "Components", type="number", help="If empty: chosen in the folds."),
        Control("validation", "Validation scheme", options=schemes),
        Control("quality", "Quality rules", help="As in snr(60), saturation(65535)."),
        Control(
            "focus", "Narrower model under", type="number", help="For the low end of the range."
        ),
        Control("search", "Search for the preprocessing", type="checkbox"),
        *exclusion_fields(),
    ]
    note = f"Steps: {', '.join(_offered(chemometrics.Step))}."
    return Form("Train a model", "/app/train", fields, submit="Train", note=note, folded=True)


def compare_form(workspace: Session) -> Form:
    methods = f"One a line, from {', '.join(_offered(chemometrics.Model))}."
    fields = [
        Control("methods", "Methods", "pls\nsvr", type="textarea", help=methods),
        Control(
            "preprocess", "Recipes", "\n".join(_RECIPES[:3]), type="textarea", help="One a line."
        ),
        Control("set", "Set", options=set_options(workspace), required=True),
        _claim(),
        *exclusion_fields(),
    ]
    note = "Every method runs with every recipe, on the same folds."
    return Form("Compare methods", "/app/compare", fields, submit="Compare", note=note, folded=True)


def transfer_form(workspace: Session, model: Model) -> Iterator[Form]:
    """Yield the form, if there is another instrument to move to."""
    if others := [
        i.id for i in workspace.records.all(Instrument) if i.key not in model.instruments
    ]:
        methods = {"": "the best in cross-validation", "bias": "bias", "slope": "bias and slope"}
        fields = [
            Control("model", "", model.label, type="hidden"),
            Control("to", "To the instrument", options=others),
            Control("name", "New model's name", required=True),
            Control("standards", "Standards", type="number", help="Samples measured on both."),
            Control("method", "Correction", options=methods | {"ds": "DS", "pds": "PDS"}),
        ]
        yield Form("Transfer", "/app/transfers", fields, submit="Make the draft", folded=True)


@router.post("/app/transfers")
def transfer(
    request: Request, workspace: Analyst, form: Annotated[Transferring, fastapi.Form()]
) -> Response:
    def work(own: Workspace) -> str:
        return address(own, own.transfer(**form.model_dump()).iri)

    return jobs.start(request, workspace, f"Transferring {form.model}", work)


@router.post("/app/train")
def train(
    request: Request, workspace: Analyst, form: Annotated[Training, fastapi.Form()]
) -> Response:
    def work(own: Workspace) -> str:
        focus = None if form.focus is None else [form.focus]
        return address(own, own.train(**form.model_dump(exclude={"focus"}), focus=focus).iri)

    return jobs.start(request, workspace, f"Training {form.name}", work)


@router.post("/app/compare")
def compare(
    request: Request, workspace: Analyst, form: Annotated[Comparing, fastapi.Form()]
) -> Response:
    def work(own: Workspace) -> str:
        lists: dict[str, Any] = {
            "methods": lines(form.methods),
            "preprocess": lines(form.preprocess),
        }
        return address(own, own.compare(**form.model_dump() | lists).iri)

    return jobs.start(request, workspace, "Comparing methods", work)
