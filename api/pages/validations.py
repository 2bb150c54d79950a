"""Protocols, validations and signatures."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

import fastapi
from fastapi import APIRouter, Request, Response

from spectrail.api.bodies import Admission, Body
from spectrail.api.figures import models as plots
from spectrail.api.http.guard import Analyst, Approver
from spectrail.api.pages import jobs
from spectrail.api.pages.data import reason_field
from spectrail.api.pages.frame import address, see
from spectrail.api.pages.listings import linked, verdict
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
from spectrail.api.pages.rendering import counted, name_of, number, r_squared, words
from spectrail.api.pages.training import exclusion_fields, set_options
from spectrail.errors import ConflictError, InputError
from spectrail.kg.lineage.life import Life, find_model, life
from spectrail.kg.records.base import label_of
from spectrail.kg.records.derived import Model
from spectrail.kg.records.governance import Protocol, Validation
from spectrail.workflows.lifecycle.approvals import APPROVAL_MEANING
from spectrail.workflows.lifecycle.validating import ValidationResult, validation_result
from spectrail.workflows.session import Session
from spectrail.workflows.workspace import Workspace

router = APIRouter()

DEVIATIONS = "Deviations and notes"

_SIGNABLE = ("validated", "suspended", "superseded")


class NewProtocol(Body):
    model: str
    name: str
    claim: str = "batch"
    max_rmsep: float
    max_bias: float | None = None
    slope_low: float | None = None
    slope_high: float | None = None
    min_r2: float | None = None
    max_repeatability: float | None = None
    max_flagged: float | None = None
    min_samples: int | None = None
    range_low: float | None = None
    range_high: float | None = None
    intended_use: str | None = None
    reference_method: str | None = None
    laboratory_error: float | None = None


class Validating(Admission):
    model: str
    protocol: str


def _which(model: Model) -> Control:
    return Control("model", "", model.label, type="hidden")


def _protocol_form(model: Model) -> Form:
    unit = model.unit
    limits = {
        "max_bias": f"Greatest bias ({unit})",
        "slope_low": "Slope from",
        "slope_high": "Slope to",
        "min_r2": "Least R²",
        "max_repeatability": f"Greatest repeatability SD ({unit})",
        "max_flagged": "Greatest share flagged (0 to 1)",
        "min_samples": "Fewest samples",
        "range_low": f"Range from ({unit})",
        "range_high": f"Range to ({unit})",
        "laboratory_error": f"The laboratory's error ({unit})",
    }
    fields = [
        _which(model),
        Control("name", "Protocol name", model.id, required=True),
        Control("intended_use", "Intended use"),
        Control("reference_method", "Reference method"),
        Control("claim", "Test rows share no", model.group_by, required=True),
        Control("max_rmsep", f"Greatest RMSEP ({unit})", type="number", required=True),
        *(Control(name, label, type="number") for name, label in limits.items()),
    ]
    note = "Criteria are recorded before the test. Those left empty are not judged."
    return Form(
        "Record a protocol", "/app/protocols", fields, submit="Record", note=note, folded=True
    )


def _signing(workspace: Session, model: Model, now: Life) -> Iterator[Panel]:
    """Yield the form that signs for the latest validation, or why nobody can sign."""
    yield from earlier_notes(workspace, now)
    if now.open_alarms or not now.validations[-1].passed:
        why = "An alarm is open" if now.open_alarms else "Its latest validation failed"
        yield Notes("It cannot be approved yet", [f"{why}. Validate it on new samples."], "warn")
        return
    fields = [
        _which(model),
        Control("validation", "", now.validations[-1].id, type="hidden"),
        Control("meaning", "What your signature means", APPROVAL_MEANING, type="textarea"),
        Control("password", "Your password", type="password", required=True),
    ]
    yield Form(
        f"Approve {name_of(model.key)}",
        "/app/approvals",
        fields,
        submit="Sign and approve",
        role="approver",
        note=f"The signer cannot be the model's author, {model.by}.",
    )


def review(workspace: Session, model: Model, now: Life) -> Iterator[Panel]:
    """Yield a version's latest validation in brief, with all that its signer must know."""
    if now.validations:
        result = validation_result(workspace, now.validations[-1])
        yield _outcome(
            result, {"Latest validation": [Link("Details", result.iri), verdict(result.passed)]}
        )
        yield Notes(DEVIATIONS, deviations(result), "warn")
        if now.state in _SIGNABLE:
            yield Notes("Not assessed", result.not_assessed)
            yield from _signing(workspace, model, now)


def life_forms(workspace: Session, model: Model, now: Life) -> Iterator[Form]:
    """Yield the forms for the moves that a version can make."""
    if now.state == "retired":
        return
    yield _protocol_form(model)
    plans = [p for p in workspace.records.all(Protocol) if p.analyte == model.analyte]
    if plans:
        sets = set_options(workspace, model.analyte)
        sets.pop(label_of(model.set), None)
        fields = [
            _which(model),
            Control("protocol", "Protocol", options={p.label: name_of(p.key) for p in plans[::-1]}),
            Control("set", "Test set", options=sets, required=True, help="Made under Sets."),
            *exclusion_fields(),
        ]
        note = "The result is recorded whether it passes or fails, and each use of the set counts."
        yield Form(
            "Validate",
            "/app/validations",
            fields,
            submit="Run the validation",
            note=note,
            folded=True,
        )
    for move in ("suspend", "retire") if now.state in ("approved", "superseded") else ("retire",):
        ends = "until it is approved again" if move == "suspend" else "for good"
        yield Form(
            move.capitalize(),
            f"/app/moves/{move}",
            [_which(model), reason_field()],
            submit=f"{move.capitalize()} {name_of(model.key)}",
            role="approver",
            note=f"It stops predicting {ends}. Its records stay.",
            folded=True,
        )


@router.post("/app/protocols")
def record_protocol(
    request: Request, workspace: Analyst, form: Annotated[NewProtocol, fastapi.Form()]
) -> Response:
    given: dict[str, Any] = form.model_dump()
    model = find_model(workspace.records, given.pop("model"))
    for name in ("slope", "range"):
        ends = given.pop(f"{name}_low"), given.pop(f"{name}_high")
        if ends.count(None) == 1:
            raise InputError(f"Give both ends of the {name}, or neither.")
        given[name] = None if None in ends else ends
    workspace.create_protocol(analyte=model.analyte, unit=model.unit, **given)
    return see(request, address(workspace, model.key))


@router.post("/app/validations")
def validate(
    request: Request, workspace: Analyst, form: Annotated[Validating, fastapi.Form()]
) -> Response:
    def work(own: Workspace) -> str:
        return address(own, own.validate(**form.model_dump()).iri)

    return jobs.start(request, workspace, f"Validating {form.model}", work)


@router.post("/app/approvals")
def approve(
    request: Request,
    workspace: Approver,
    model: Annotated[str, fastapi.Form()],
    password: Annotated[str, fastapi.Form()],
    meaning: Annotated[str, fastapi.Form()],
    validation: Annotated[str, fastapi.Form()],
) -> Response:
    record = find_model(workspace.records, model)
    if any(v.id != validation for v in life(workspace.records, record).validations[-1:]):
        raise ConflictError("It was validated again since this page opened. Reload, and review.")
    workspace.approve(record.label, password=password, meaning=meaning)
    return see(request, address(workspace, record.key))


@router.post("/app/moves/{move}")
def take_out_of_use(
    request: Request,
    workspace: Approver,
    move: Literal["suspend", "retire"],
    model: Annotated[str, fastapi.Form()],
    reason: Annotated[str, fastapi.Form()],
) -> Response:
    record = find_model(workspace.records, model)
    (workspace.suspend if move == "suspend" else workspace.retire)(record.label, reason=reason)
    return see(request, address(workspace, record.key))


def span(ends: tuple[float, float], unit: str = "") -> str:
    return f"{number(ends[0])} to {number(ends[1])} {unit}".strip()


def _figures(result: ValidationResult) -> Iterator[Panel]:
    found, unit = result.figures, result.unit
    refused = result.refused / (result.refused + found.rows)
    groups = counted(found.groups, "group")

    def stated(value: float | None, ends: Any = None, unit: str = unit) -> str:
        if value is None:
            return "not assessed"
        return f"{number(value)} {unit}".strip() + (f" (95 %: {span(ends)})" if ends else "")

    yield Facts(
        "Accuracy and linearity",
        {
            "RMSEP": stated(found.rmsep),
            "RMSEC, RMSECV": f"{number(result.rmsec)}, {stated(result.rmsecv)}",
            "The laboratory's error": stated(result.laboratory_error),
            "Bias": stated(found.bias, found.bias_interval),
            "SEP": stated(found.sep),
            "Slope": stated(found.slope, found.slope_interval, ""),
            "Intercept": stated(found.intercept, found.intercept_interval),
            "R²": "not assessed" if found.r2 is None else r_squared(found.r2),
            "RPD": stated(found.rpd, unit=""),
        },
        note=f"Intervals take the {found.interval_basis} to be independent.",
    )
    yield Facts(
        "Precision, limits and refusals",
        {
            "Test rows": f"{found.rows:,}, of {found.samples:,} samples in {groups}",
            "Reference range": span(found.reference_range, unit),
            "Repeatability": stated(found.repeatability),
            "Intermediate precision": stated(found.intermediate_precision),
            "Detection limit": stated(found.detection_limit),
            "Quantitation limit": stated(found.quantitation_limit),
            "Inside their interval": f"{result.coverage:.1%}",
            "Suspect rows": result.suspect,
            "Refused rows": f"{result.refused:,} ({refused:.1%})",
        },
    )


def _outcome(result: ValidationResult, first: dict[str, object]) -> Headline:
    rmsep = result.figures.rmsep
    return Headline(
        {
            **first,
            **({"Since then": Badge("affected")} if result.affected_by else {}),
            "RMSEP": Measure(rmsep, result.unit),
            "Bias": Measure(result.figures.bias, result.unit, rmsep / 10),
            "Test set": result.set,
            "Protocol": result.protocol,
            "Uses of these samples": result.use,
        }
    )


def validation_panels(result: ValidationResult) -> Iterator[Panel]:
    """Yield the figures, the checks and the plots."""
    unit, claim = result.unit, words(result.claim)
    yield _outcome(result, {"Result": verdict(result.passed)})
    checks = [(c.criterion, c.required, c.found, verdict(c.passed)) for c in result.checks]
    note = (
        f"Errors and references are in {unit}. The test rows share no {claim}, sample or spectrum "
        "with the training rows."
    )
    yield Table("Criteria", ["Criterion", "Required", "Found", "Result"], checks, note=note)
    yield from _figures(result)
    rows = [row for row in result.rows if row.predicted is not None]
    pairs = plots.Pairs(
        unit,
        [row.reference for row in rows],
        [row.predicted or 0.0 for row in rows],
        [row.group for row in rows],
        [row.spectrum for row in rows],
        [f"spectrum:{row.spectrum}" for row in rows],
    )
    yield plots.predicted_against_reference(pairs, "The independent test set.")
    yield plots.residuals(pairs)
    for by, errors in ((claim, result.rmse_by_group), ("instrument", result.rmse_by_instrument)):
        if len(errors) > 1:
            yield plots.error_by(by, errors, result.figures.rmsep, f"RMSEP ({unit})")
    parts = [
        (
            span((part.low, part.high), unit),
            part.rows,
            Measure(part.bias, unit),
            Measure(part.rmse, unit),
        )
        for part in result.figures.over_range
    ]
    yield Table("Over the range", ["References", "Rows", "Bias", "RMSEP"], parts, wide=False)


def deviations(result: ValidationResult) -> list[str]:
    reason = result.exclusion_reason
    left_out = [f"Test rows that failed the gate were left out: {reason}"] if reason else []
    reused = [f"This is use {result.use} of these test samples."] if result.use > 1 else []
    return [*left_out, *reused, *result.notes]


def earlier_notes(workspace: Session, now: Life) -> Iterator[Table]:
    """An alarm may have been closed by a validation before the one that is signed."""
    rows = [
        (linked(earlier.key), verdict(earlier.passed), note)
        for earlier in now.validations[:-1]
        for note in deviations(validation_result(workspace, earlier))
    ]
    if rows:
        yield Table("Notes of earlier validations", ["Validation", "Result", "Note"], rows)


def _with_caveats(result: ValidationResult) -> Iterator[Panel]:
    outcome, *details = validation_panels(result)
    yield from (outcome, Notes(DEVIATIONS, deviations(result), "warn"), *details)
    yield Notes("Not assessed", result.not_assessed)


def _validation(workspace: Session, record: Validation) -> Iterator[Panel]:
    model = workspace.records.get(record.model, Model)
    now = life(workspace.records, model)
    if (latest := now.validations[-1].key) != record.key:
        yield Notes("", [Link("This version has a later validation.", latest)], "info")
    yield from _with_caveats(validation_result(workspace, record))
    if now.state in _SIGNABLE and latest == record.key:
        yield from _signing(workspace, model, now)


PANELS = {"validation": _validation}
DISPLAYS = {ValidationResult: _with_caveats}
