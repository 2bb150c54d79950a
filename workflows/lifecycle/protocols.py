"""Validation protocols: criteria that are recorded before the test."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, TypedDict, Unpack

import msgspec

from spectrail.chemometrics.validation.test_set_figures import Merit
from spectrail.errors import InputError
from spectrail.kg.ledger.reader import spell_kind
from spectrail.kg.records.governance import Criteria, Protocol
from spectrail.kg.vocabulary.units import convert, unit_symbol
from spectrail.workflows.data.analytes import find_analyte
from spectrail.workflows.declaring.operation import operation
from spectrail.workflows.declaring.options import NewName, Span
from spectrail.workflows.declaring.parameters import Offer
from spectrail.workflows.declaring.refusals import check_name
from spectrail.workflows.results import Result
from spectrail.workflows.session import Session


class StoredProtocol(Result):
    name: str
    version: int
    iri: str
    claim: str
    criteria: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Check:
    criterion: str
    required: str
    found: str
    passed: bool


class CriteriaOptions(TypedDict, total=False):
    max_bias: Annotated[float | None, "The largest bias, of either sign."]
    slope: Annotated[Span, "Of predicted on reference."]
    min_r2: Annotated[float | None, "The least R².", Offer(label="Least R²")]
    max_repeatability: Annotated[float | None, "The largest deviation of repeat scans."]
    max_flagged: Annotated[float | None, "The largest share of suspect or excluded rows, 0 to 1."]
    min_samples: Annotated[int | None, "The least number of test samples."]
    range: Annotated[Span, "What the references must span."]


@operation("protocol create", "POST /protocols/{name}/versions", "analyst")
def create_protocol(
    workspace: Session,
    name: NewName,
    *,
    analyte: Annotated[str, "What the model predicts.", Offer(kind="analyte")],
    unit: Annotated[str, "The unit of the limits."],
    max_rmsep: Annotated[float, "The largest that passes.", Offer(label="Greatest RMSEP")],
    claim: Annotated[str, "What test rows may not share with training rows."] = "batch",
    intended_use: Annotated[str | None, "What the model is for."] = None,
    reference_method: Annotated[str | None, "The assay that it is judged against."] = None,
    laboratory_error: Annotated[float | None, "That assay's own standard error."] = None,
    **criteria: Unpack[CriteriaOptions],
) -> StoredProtocol:
    """Record what a validation must show, before it is run. Only stated criteria are judged.

    Example: spectrail protocol create routine --analyte glucose --unit g/L --max-rmsep 0.5
    """
    check_name(name, "protocol")
    limits = _criteria({"max_rmsep": max_rmsep, **criteria})
    if laboratory_error is not None and not 0 < laboratory_error < math.inf:
        raise InputError("The laboratory's error must be a number above 0.")
    if not (symbol := unit_symbol(unit, f"The protocol {name}")):
        raise InputError("A protocol needs the unit of its limits, such as g/L.")
    protocol = Protocol(
        id=name,
        analyte=find_analyte(workspace.records, analyte).id,
        unit=symbol,
        claim=spell_kind(claim),
        intended_use=intended_use,
        reference_method=reference_method,
        laboratory_error=laboratory_error,
        criteria=limits,
    )
    with workspace.writing() as writer:
        stored = writer.add_version(protocol)
    iri = workspace.records.iri(stored.key)
    return StoredProtocol(name, stored.revision, iri, stored.claim, msgspec.to_builtins(limits))


def _criteria(given: dict[str, Any]) -> Criteria:
    criteria = Criteria(**given)
    for name, value in msgspec.to_builtins(criteria).items():
        low, high = value if isinstance(value, tuple) else (0, value)
        most = 1 if name in ("min_r2", "max_flagged") else math.inf
        if not (-math.inf < low <= high <= most and high < math.inf):
            shape = "LOW:HIGH" if isinstance(value, tuple) else f"a number from 0 to {most}"
            raise InputError(f"The criterion {name} cannot be {value}. Give {shape}.")
    return criteria


def judge_figures(criteria: Criteria, figures: Merit, flagged: float) -> list[Check]:
    """Judge each criterion that is set. One that cannot be assessed fails."""
    found = {
        "RMSEP": figures.rmsep,
        "size of the bias": abs(figures.bias),
        "slope": figures.slope,
        "R²": figures.r2,
        "repeatability": figures.repeatability,
        "share flagged or excluded": flagged,
        "samples": figures.samples,
        "lowest reference": figures.reference_range[0],
        "highest reference": figures.reference_range[1],
    }
    return [
        _check(name, found[name], low, high) for name, (low, high, _) in criteria.bounds().items()
    ]


def _check(name: str, value: float | None, low: float | None, high: float | None) -> Check:
    return Check(
        name,
        " and ".join(f"{s} {b:g}" for s, b in (("≥", low), ("≤", high)) if b is not None),
        "not assessed" if value is None else f"{value:.4g}",
        value is not None and (low is None or value >= low) and (high is None or value <= high),
    )


def loosened(earlier: Protocol, later: Protocol) -> list[str]:
    """Return the criteria in which one protocol asks less than an earlier one."""

    def demands(plan: Protocol) -> dict[str, float]:
        """Each as an upper bound, in the earlier unit: a smaller number asks more."""
        bounds: dict[str, float] = {}
        for name, value in msgspec.to_builtins(plan.criteria).items():
            if name == "range":
                low, high = (convert(end, plan.unit, earlier.unit) for end in value)
                bounds |= {"lowest reference": low, "highest reference": -high}
            elif name == "slope":
                bounds |= {"least slope": -value[0], "greatest slope": value[1]}
            elif name in ("max_rmsep", "max_bias", "max_repeatability"):
                bounds[name] = convert(value, plan.unit, earlier.unit, difference=True)
            else:
                bounds[name] = -value if name.startswith("min_") else value
        return bounds

    now = demands(later)
    looser = [name for name, bound in demands(earlier).items() if now.get(name, math.inf) > bound]
    return looser + ["claim"] * (later.claim != earlier.claim and earlier.claim != "sample")
