"""Showing and listing records of any kind."""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from spectrail.errors import InputError
from spectrail.kg import analysis, laboratory, process
from spectrail.kg.derived import GateReport, Model, Prediction
from spectrail.kg.facts import Material, Spectrum
from spectrail.kg.governance import Monitor, Validation
from spectrail.kg.lineage import Lineage
from spectrail.kg.phrases import suggest
from spectrail.kg.rdf import as_it_stands, describe, ntriples, rewrite
from spectrail.kg.record import KINDS, Key, Link, Record, marked_fields
from spectrail.kg.records import Records, spell_kind
from spectrail.kg.terms import Triple, literal, term
from spectrail.workflows.cards import Cards
from spectrail.workflows.later import flows
from spectrail.workflows.models import model_summary
from spectrail.workflows.results import Table
from spectrail.workflows.selection import Where, select
from spectrail.workflows.session import Session
from spectrail.workflows.states import find_model, model_state

# Record types that have a fuller view than their own fields.
VIEWS: dict[type[Record], Callable[[Session, Any], object]] = {
    Prediction: lambda workspace, record: Cards(workspace).card(record),
    Model: model_summary,
    analysis.MethodComparison: flows.analysis.comparing.comparison_result,
    analysis.ModelAssessment: flows.analysis.assessing.assessment_result,
    process.BatchModel: flows.process.batch_models.batch_model_summary,
    process.BatchCheck: flows.process.batch_checks.batch_result,
    process.EndPoint: flows.process.endpoints.end_point_result,
    process.Design: flows.process.designs.saved_plan,
    laboratory.PeakTable: flows.laboratory.integrating.table_report,
    laboratory.Curve: flows.laboratory.quantifying.curve_report,
    laboratory.PeakComparison: flows.laboratory.comparing.comparison_report,
    laboratory.ShelfLife: flows.laboratory.stability.shelf_life_report,
    laboratory.ArrheniusFit: flows.laboratory.stability.arrhenius_report,
    Validation: flows.validating.validation_result,
    Monitor: lambda workspace, record: flows.charts.monitor_report(
        workspace, workspace.records.get(record.model, Model)
    ),
    GateReport: lambda workspace, record: flows.gating.gate_result(workspace.records, record),
}
_INTERNAL = {"parts", "parameters", "evidence", "findings", "request", "seen", "at", "by"}


def fields_of(records: Records, record: Record) -> dict[str, Any]:
    """Return a record's fields as plain data, with its links as IRIs."""
    fields: dict[str, Any] = {"kind": record.kind, "id": record.id, "iri": records.iri(record.key)}
    fields |= {k: v for k, v in msgspec.structs.asdict(record).items() if k not in _INTERNAL}
    fields |= {k: msgspec.to_builtins(fields[k]) for k in ("criteria", "limits") if k in fields}
    for name, _ in marked_fields(type(record), Link):
        if isinstance(value := getattr(record, name), tuple):
            fields[name] = [records.iri(key) for key in value]
        elif value:
            fields[name] = records.iri(value)
    version = {"name": record.id, "version": record.revision} if record.versioned else {}
    return {**fields, **version, "recorded_at": record.at, "recorded_by": record.by}


def find_record(records: Records, id: str) -> Record:
    """Return the record that a user names. A model's bare name means its approved version."""
    record = records.resolve(id)
    return find_model(records, id) if isinstance(record, Model) else record


def show(workspace: Session, id: str, *, format: str = "json") -> Any:
    """Return a record by IRI, `kind:id` or id: as data, or as `turtle` or `jsonld` text.

    A prediction comes as its card.
    """
    records = workspace.records
    record = find_record(records, id)
    if format != "json":
        return rewrite(_as_ntriples(workspace, record), format)
    if view := VIEWS.get(type(record)):
        return view(workspace, record)
    fields, lineage = fields_of(records, record), Lineage(records)
    if successor := records.successor(record):
        fields["superseded_by"] = records.iri(successor.key)
    if isinstance(record, Material):
        fields["parents"] = [records.iri(edge.parent) for edge in lineage.edges(record.key)]
        fields["attributes"] = {a.name: a.value for a in lineage.attributes(record.key)}
    if isinstance(record, Spectrum):
        fields["batch"] = lineage.batch(record.sample)
        axis, raw = records.array(record.axis), records.array(record.values)
        fields["arrays"] = {"axis": axis.tolist(), "raw": raw.tolist()}
    return fields


def list_records(
    workspace: Session, kind: str, *, where: Where = None, limit: int | None = None, offset: int = 0
) -> Table[Any]:
    """List one kind's records in force, oldest first, with every version of sets and models.

    `limit` keeps the newest so many, after passing over the newest `offset`.
    """
    public = {name: record_type for name, record_type in KINDS.items() if not record_type.private}
    if (record_type := public.get(spell_kind(kind))) is None:
        raise InputError(f"There is no kind {kind!r}. {suggest(kind, public)}")
    records = workspace.records
    if limit is not None and not where:
        found = [record for _, record in reversed(records.page(record_type, limit=limit + offset))]
    else:
        found = records.every(record_type) if record_type.versioned else records.all(record_type)
    found = select(workspace, found, where)
    end = max(len(found) - offset, 0)
    page = found[0 if limit is None else max(end - limit, 0) : end]
    cards = Cards(workspace)

    def item(record: Record) -> object:
        if isinstance(record, Prediction):
            return cards.summary(record)
        fields = fields_of(records, record)
        if isinstance(record, Model):
            fields["status"] = model_state(records, record)
        if isinstance(record, Spectrum):
            fields["batch"] = cards.lineage.batch(record.sample)
        return fields

    return Table(map(item, page))


def _as_ntriples(workspace: Session, record: Record) -> str:
    records, lineage = workspace.records, Lineage(workspace.records)
    triples = as_it_stands(records, record)
    if isinstance(record, Material):
        triples += _claims(records, lineage, record.key)
    if isinstance(record, Prediction):
        triples += _card_triples(workspace, lineage, record)
    report = records.ledger.blob(record.report).decode() if isinstance(record, GateReport) else ""
    return ntriples(triples) + report


def _claims(records: Records, lineage: Lineage, material: Key) -> Iterator[Triple]:
    claims: list[Record] = [*lineage.edges(material), *lineage.attributes(material)]
    return (triple for claim in claims for triple in claim.claims(records.base))


def _card_triples(workspace: Session, lineage: Lineage, prediction: Prediction) -> Iterator[Triple]:
    """Yield what surrounds a prediction on its card."""
    records = workspace.records
    spectrum = records.get(prediction.spectrum, Spectrum)
    materials = lineage.ancestors(spectrum.sample)
    keys = [prediction.model, prediction.spectrum, prediction.software, *materials]
    keys += filter(None, [spectrum.instrument])
    card, node = Cards(workspace).summary(prediction), f"<{records.iri(prediction.key)}>"
    for name, iris in (
        ("st:validatedAgainst", card.validated_against),
        ("st:feeds", card.feeds),
        ("st:revalidatesWhen", card.revalidates_when),
    ):
        yield from ((node, term(name), f"<{iri}>") for iri in iris)
    if card.reconciliation:
        keys += (iri.removeprefix(records.base) for iri in card.reconciliation.records)
        if card.reconciliation.residual is not None:
            yield node, term("st:residual"), literal(card.reconciliation.residual)
    for key in keys:
        yield from describe(records.load(key), records.base)
    for key in materials:
        yield from _claims(records, lineage, key)
