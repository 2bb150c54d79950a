"""Validation protocols: criteria that are recorded before the test."""

import math
from dataclasses import dataclass
from typing import Any

import msgspec

from spectrail.chemometrics.validation.test_set_figures import Merit
from spectrail.errors import InputError
from spectrail.kg.ledger.reader import spell_kind
from spectrail.kg.records.governance import Criteria, Protocol
from spectrail.kg.vocabulary.units import convert, unit_symbol
from spectrail.workflows.calibration.sets import check_name
from spectrail.workflows.data.analytes import find_analyte
from spectrail.workflows.session import Session


@dataclass(frozen=True, slots=True)
class StoredProtocol:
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


def create_protocol(
    workspace: Session,
    name: str,
    *,
    analyte: str,
    unit: str,
    max_rmsep: float,
    claim: str = "batch",
    intended_use: str | None = None,
    reference_method: str | None = None,
    laboratory_error: float | None = None,
    **criteria: Any,
) -> StoredProtocol:
    """Record what a validation must show. Other content under the same name is a new version.

    `claim` is what test rows may not share with training rows. Further criteria are `max_bias`,
    `slope` (low, high), `min_r2`, `max_repeatability`, `max_flagged` (a share), `min_samples`
    and `range` (low, high).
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
        laboratory_error=laboratory_error and float(laboratory_error),
        criteria=limits,
    )
    with workspace.writing() as writer:
        stored = writer.add_version(protocol)
    iri = workspace.records.iri(stored.key)
    return StoredProtocol(name, stored.revision, iri, stored.claim, msgspec.to_builtins(limits))


def _criteria(given: dict[str, Any]) -> Criteria:
    if unknown := given.keys() - set(Criteria.__struct_fields__):
        known = ", ".join(Criteria.__struct_fields__)
        raise InputError(f"There is no criterion {min(unknown)}. Use {known}.")
    try:
        criteria = msgspec.convert(given, Criteria, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"A criterion is malformed: {error}.") from None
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
        "RMSEP": (figures.rmsep, None, criteria.max_rmsep),
        "size of the bias": (abs(figures.bias), None, criteria.max_bias),
        "slope": (figures.slope, *(criteria.slope or (None, None))),
        "R²": (figures.r2, criteria.min_r2, None),
        "repeatability": (figures.repeatability, None, criteria.max_repeatability),
        "share flagged or excluded": (flagged, None, criteria.max_flagged),
        "samples": (figures.samples, criteria.min_samples, None),
        "lowest reference": (figures.reference_range[0], None, (criteria.range or [None])[0]),
        "highest reference": (figures.reference_range[1], (criteria.range or [None])[-1], None),
    }
    return [
        Check(
            name,
            " and ".join(f"{s} {b:g}" for s, b in (("≥", low), ("≤", high)) if b is not None),
            "not assessed" if value is None else f"{value:.4g}",
            value is not None and (low is None or value >= low) and (high is None or value <= high),
        )
        for name, (value, low, high) in found.items()
        if (low, high) != (None, None)
    ]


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
