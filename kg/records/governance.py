"""Records of a model's life, and of a lot's release."""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, NamedTuple

import msgspec

from spectrail.kg.records.base import (
    Blob,
    Input,
    Key,
    Link,
    Record,
    UnitSymbol,
    Value,
    kind_of,
    register,
)
from spectrail.kg.records.derived import Derived, ModelState
from spectrail.kg.records.facts import Reference, Spectrum
from spectrail.kg.vocabulary.terms import TYPE, Triple, literal, part_of, term
from spectrail.kg.vocabulary.units import unit_triple

CLEANING = "cleaning"


class Acceptance(NamedTuple):
    low: float | None
    high: float | None
    in_unit: bool = False

    def triples(self, node: str, unit: str) -> Iterator[Triple]:
        for name, limit in (("st:lowerLimit", self.low), ("st:upperLimit", self.high)):
            if limit is not None:
                yield node, term(name), literal(float(limit))
        if self.in_unit:
            yield unit_triple(node, unit)


class Criteria(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Acceptance limits, in the protocol's unit. Those that are None are not judged."""

    max_rmsep: float | None = None
    max_bias: float | None = None
    slope: tuple[float, float] | None = None
    min_r2: float | None = None
    max_repeatability: float | None = None
    max_flagged: float | None = None  # the share of rows that are suspect or excluded
    min_samples: int | None = None
    range: tuple[float, float] | None = None  # the test references must span it

    def bounds(self) -> dict[str, Acceptance]:
        """Return the criteria that are set, by the figure that each judges."""
        lowest, highest = self.range or (None, None)
        every = {
            "RMSEP": Acceptance(None, self.max_rmsep, in_unit=True),
            "size of the bias": Acceptance(None, self.max_bias, in_unit=True),
            "slope": Acceptance(*self.slope or (None, None)),
            "R²": Acceptance(self.min_r2, None),
            "repeatability": Acceptance(None, self.max_repeatability, in_unit=True),
            "share flagged or excluded": Acceptance(None, self.max_flagged),
            "samples": Acceptance(self.min_samples, None),
            "lowest reference": Acceptance(None, lowest, in_unit=True),
            "highest reference": Acceptance(highest, None, in_unit=True),
        }
        return {name: each for name, each in every.items() if each[:2] != (None, None)}


@register
class Protocol(Record, frozen=True, kw_only=True, tag="protocol"):
    classes = ("st:Protocol",)
    versioned = True

    analyte: Annotated[str, Value("st:analyte")]
    unit: Annotated[str, UnitSymbol("qudt:hasUnit")]
    claim: Annotated[str, Value("st:claim")]
    intended_use: Annotated[str | None, Value("st:intendedUse")] = None
    reference_method: Annotated[str | None, Value("st:method")] = None
    laboratory_error: Annotated[float | None, Value("st:uncertainty")] = None
    criteria: Criteria

    def details(self, node: str, base: str) -> Iterator[Triple]:
        for number, (figure, bounds) in enumerate(self.criteria.bounds().items(), 1):
            yield node, term("st:criterion"), (criterion := part_of(node, "criterion", number))
            yield criterion, TYPE, term("st:Criterion")
            yield criterion, term("st:figure"), literal(figure)
            yield from bounds.triples(criterion, self.unit)


@register
class Validation(Derived, frozen=True, kw_only=True, tag="validation"):
    classes = ("st:Validation",)
    activity = "st:Validating"

    model: Annotated[Key, Link("prov:wasDerivedFrom", "st:model")]
    set: Annotated[Key, Link("prov:wasDerivedFrom", "st:testSet")]
    protocol: Annotated[Key, Input("st:protocol")]
    gate: Annotated[Key, Input("st:gateReport")]
    exclusion_reason: Annotated[str | None, Value("st:exclusionReason")] = None
    passed: Annotated[bool, Value("st:passed")]
    answers: Annotated[tuple[Key, ...], Link("st:answers")] = ()
    use: Annotated[int, Value("st:testSetUse")]
    rmsep: Annotated[float, Value("st:rmsep")]
    bias: Annotated[float, Value("st:bias")]
    findings: Annotated[str, Blob()]  # every figure and row, in JSON


@register
class Transition(Record, frozen=True, kw_only=True, tag="transition"):
    classes = ("st:Transition",)

    model: Annotated[Key, Link("st:model")]
    from_state: Annotated[ModelState, Value("st:fromState")]
    to_state: Annotated[ModelState, Value("st:toState")]
    validation: Annotated[Key | None, Link("st:validation")] = None
    signer: Annotated[Key | None, Link("st:signer")] = None
    meaning: Annotated[str | None, Value("st:meaning")] = None
    signature: Annotated[str | None, Value("st:signature")] = None


@register
class Monitor(Record, frozen=True, kw_only=True, tag="monitor"):
    classes = ("st:Monitor",)

    model: Annotated[Key, Link("st:model")]


@register
class Trigger(Record, frozen=True, kw_only=True, tag="trigger"):
    classes = ("st:Trigger",)

    model: Annotated[Key, Link("st:model")]
    rule: Annotated[str, Value("st:rule")]
    message: Annotated[str, Value("st:message")]
    limit: float | None = None  # of the CUSUM, or of flagged spectra in the window
    window: int | None = None
    events: Annotated[tuple[str, ...], Value("st:eventKind")] = ()


@register
class Alarm(Record, frozen=True, kw_only=True, tag="alarm"):
    classes = ("st:Alarm",)

    model: Annotated[Key, Link("st:model")]
    trigger: Annotated[Key, Link("st:trigger")]
    rule: Annotated[str, Value("st:rule")]
    message: Annotated[str, Value("st:message")]
    causes: Annotated[tuple[Key, ...], Link("st:cause")] = ()

    def inputs(self) -> set[Key]:
        """Drift is computed from assays. Other alarms only report their causes."""
        assays = {key for key in self.causes if kind_of(key) == Reference.kind}
        return assays if self.rule == "drift" else set()


@register
class Event(Record, frozen=True, kw_only=True, tag="event"):
    classes = ("st:Event",)

    event: Annotated[str, Value("st:eventKind")]
    occurred_at: Annotated[datetime, Value("st:occurredAt")]
    instrument: Annotated[Key | None, Link("st:instrument")] = None
    batch: Annotated[Key | None, Link("st:about")] = None
    note: Annotated[str | None, Value("st:message")] = None

    def cleans(self, spectrum: Spectrum, batch: Key) -> bool:
        """Say whether this is a cleaning of the probe that took a spectrum of a batch."""
        elsewhere = spectrum.instrument and self.instrument not in (None, spectrum.instrument)
        return self.event == CLEANING and not elsewhere and self.batch in (None, batch)


class Limit(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    analyte: str
    unit: str
    low: float | None = None
    high: float | None = None


@register
class Specification(Record, frozen=True, kw_only=True, tag="specification"):
    classes = ("st:Specification",)
    versioned = True

    limits: tuple[Limit, ...]

    def details(self, node: str, base: str) -> Iterator[Triple]:
        for number, line in enumerate(self.limits, 1):
            yield node, term("st:requires"), (attribute := part_of(node, "limit", number))
            yield attribute, TYPE, term("st:RequiredAttribute")
            yield attribute, term("st:analyte"), literal(line.analyte)
            yield from Acceptance(line.low, line.high, in_unit=True).triples(attribute, line.unit)


@register
class ReleaseCheck(Derived, frozen=True, kw_only=True, tag="release"):
    classes = ("st:ReleaseCheck",)
    reads_lineage = True

    material: Annotated[Key, Link("prov:wasDerivedFrom", "st:about")]
    references: Annotated[tuple[Key, ...], Link("prov:wasDerivedFrom")] = ()
    specification: Annotated[Key, Input("st:specification")]
    shapes: Annotated[Key, Link("st:shapes")]
    conforms: Annotated[bool, Value("st:conforms")]
    violations: Annotated[tuple[str, ...], Value("st:message")] = ()
