"""Showing and listing records of any kind."""

from collections.abc import Callable
from typing import Any, cast

import msgspec

from spectrail.errors import InputError
from spectrail.kg.ledger.reader import Records, spell_kind
from spectrail.kg.lineage import Standing
from spectrail.kg.lineage.documents import as_ntriples
from spectrail.kg.lineage.life import find_record
from spectrail.kg.rdf.mapping import rewrite
from spectrail.kg.records import analysis, laboratory, process
from spectrail.kg.records.base import KINDS, Link, Record, marked_fields
from spectrail.kg.records.derived import GateReport, Model, Prediction
from spectrail.kg.records.facts import Edge, Identity, Material, Spectrum, Statement
from spectrail.kg.records.governance import Monitor, Validation
from spectrail.messages import suggest
from spectrail.workflows.later import flows
from spectrail.workflows.models.storing import model_summary
from spectrail.workflows.prediction.cards import Cards
from spectrail.workflows.queries.selection import Where, select
from spectrail.workflows.results import Results, standing_of
from spectrail.workflows.session import Session

# Record types that have a fuller view than their own fields.
VIEWS: dict[type[Record], Callable[[Session, Any], object]] = {
    Prediction: lambda workspace, record: Cards(workspace).card(record),
    Model: model_summary,
    analysis.MethodComparison: flows.analysis.comparing.comparison_result,
    analysis.ModelAssessment: flows.analysis.assessing.assessment_result,
    process.BatchModel: flows.process.batch_models.batch_model_summary,
    process.BatchCheck: flows.process.batch_checks.batch_result,
    process.EndPoint: flows.process.end_points.end_point_result,
    process.Design: flows.process.designs.saved_plan,
    laboratory.PeakTable: flows.laboratory.integrating.table_report,
    laboratory.Curve: flows.laboratory.quantifying.curve_report,
    laboratory.PeakComparison: flows.laboratory.comparing.comparison_report,
    laboratory.ShelfLife: flows.laboratory.stability.shelf_life_report,
    laboratory.ArrheniusFit: flows.laboratory.stability.arrhenius_report,
    Validation: flows.lifecycle.validating.validation_result,
    Monitor: lambda workspace, record: flows.monitoring.reporting.monitor_report(
        workspace, workspace.records.get(record.model, Model)
    ),
    GateReport: lambda workspace, record: flows.calibration.gating.gate_result(
        workspace.records, record
    ),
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


def _as_it_stands(now: Standing, record: Record) -> dict[str, Any]:
    fields = fields_of(now.records, record) | standing_of(now, record)
    if isinstance(record, Model):
        life = now.life(record.key)
        fields |= {"status": life.state, "in_force": life.in_force}
    if isinstance(record, Spectrum):
        fields["batch"] = now.batch(record.sample)
    return fields


def _value(records: Records, statement: Statement) -> str:
    return statement.value or f"<{records.iri(statement.target or '')}>"


def show(workspace: Session, id: str, *, format: str = "json") -> Any:
    """Return a record by IRI, `kind:id` or id: as data, or as `turtle` or `jsonld` text.

    A prediction comes as its card.
    """
    records = workspace.records
    record = find_record(records, id)
    if format != "json":
        return rewrite(as_ntriples(records, record), format)
    if view := VIEWS.get(type(record)):
        return view(workspace, record)
    fields = _as_it_stands(lineage := Standing(records), record)
    if successor := records.successor(record):
        fields["superseded_by"] = records.iri(successor.key)
    if isinstance(record, Material):
        fields["parents"] = [records.iri(edge.parent) for edge in lineage.edges(record.key)]
    if isinstance(record, Identity):
        fields["attributes"] = {a.name: a.value for a in lineage.attributes(record.key)}
        fields["statements"] = [
            {"iri": records.iri(s.key), "predicate": s.predicate, "value": _value(records, s)}
            for s in lineage.facts(record.key, Statement)
        ]
    if isinstance(record, Spectrum):
        axis, raw = records.array(record.axis), records.array(record.values)
        fields["arrays"] = {"axis": axis.tolist(), "raw": raw.tolist()}
    return fields


def list_records(
    workspace: Session, kind: str, *, where: Where = None, limit: int | None = None, offset: int = 0
) -> Results[Any]:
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
    cards.now.remember(page)
    if record_type is Prediction:
        cards.prepare(cast(list[Prediction], page))
    elif record_type is Spectrum:
        cards.now.fetch_scans((record.key for record in page), Edge)
    return Results(
        cards.summary(record)
        if isinstance(record, Prediction)
        else _as_it_stands(cards.now, record)
        for record in page
    )
