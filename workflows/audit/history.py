"""The audit trail: of one record, or of the whole workspace."""

from datetime import datetime
from typing import Annotated

from spectrail.kg.ledger.reader import Records
from spectrail.kg.ledger.writer import differences
from spectrail.kg.lineage.assays import as_reported
from spectrail.kg.lineage.life import superseded_by
from spectrail.kg.records.base import Record, id_of, label_of, make_key, split_key
from spectrail.kg.records.derived import Model
from spectrail.kg.records.facts import Attribute, Edge, Identity, Reference, Spectrum, Statement
from spectrail.kg.records.governance import Alarm, Transition, Trigger, Validation
from spectrail.kg.records.people import Credential, Token
from spectrail.workflows.declaring.operation import operation
from spectrail.workflows.declaring.options import RecordId
from spectrail.workflows.declaring.parameters import Offer
from spectrail.workflows.declaring.refusals import refuse_unused
from spectrail.workflows.results import Result, Results
from spectrail.workflows.session import Session


class TrailEntry(Result, kw_only=True):
    entry: int  # its position in the ledger
    at: datetime
    by: str
    iri: str
    record: str
    action: str
    detail: str
    reason: str | None


@operation("history", "GET /history", "viewer", past=True)
def history(
    workspace: Session,
    id: RecordId | None = None,
    *,
    limit: Annotated[int | None, "With no record: 50 by default.", Offer(least=1)] = None,
    before: Annotated[int | None, "With no record: stop at this entry.", Offer(least=1)] = None,
) -> Results[TrailEntry]:
    """Show every change to a record or, with none, the ledger's latest entries."""
    if id is None:
        return _latest(workspace.records.frozen(), workspace.allowed(limit, 50, 10_000), before)
    why = "on one record's trail, which is shown whole. Leave it out."
    refuse_unused({"limit": limit, "before": before}, why)
    records = workspace.records
    named = records.resolve(id)
    trail: list[Record] = list(records.history(type(named), named.id))
    related: tuple[type[Record], ...] = ()
    if isinstance(named, Model):
        related = (Validation, Transition, Alarm, Trigger)
    elif isinstance(named, Identity):
        related = (Edge, Attribute, Statement, Reference)
    found = [
        r for version in trail for kind in related for r in records.ever_linking(version.key, kind)
    ]
    trail += (r for r in found if not (isinstance(r, Trigger) and r.revision == 1))
    steps = (_step(records, record, records.entries_from(record.key)[0].seq) for record in trail)
    return Results(sorted(steps, key=lambda step: step.entry))


def _latest(records: Records, limit: int, before: int | None) -> Results[TrailEntry]:
    """Return the last entries of the ledger, or those `before` a position, newest first."""
    end = records.upto if before is None else min(before - 1, records.upto)
    start = max(end - limit, 0)
    page = enumerate(records.frozen(end).since(start), start + 1)
    return Results(_step(records, record, seq) for seq, record in reversed(list(page)))


def _step(records: Records, record: Record, seq: int) -> TrailEntry:
    action, detail = "recorded", _detail(record)
    if record.withdrawn:
        action = "withdrawn"
    elif record.revision > 1 and record.versioned:
        action = "new version"
    elif record.revision > 1 and not record.private:
        earlier = records.load(make_key(record.kind, record.id, record.revision - 1))
        action = "restored" if earlier.withdrawn else "corrected"
        changes = [f"{name}: {was} → {now}" for name, was, now in differences(earlier, record)]
        both = f"{_detail(earlier)} → {detail}"
        detail = both if _detail(earlier) != detail else "; ".join(changes) or detail
    if isinstance(record, Transition):
        action = record.to_state
        detail += "".join(f"; supersedes {label_of(key)}" for key in superseded_by(records, record))
    return TrailEntry(
        entry=seq,
        at=record.at,
        by=record.by,
        iri=records.iri(record.key),
        record=record.label,
        action=action,
        detail=detail,
        reason=record.reason,
    )


def _version(key: str) -> str:
    _, name, version = split_key(key)
    return f"{name}@{version}"


def _detail(record: Record) -> str:
    match record:
        case Reference():
            return f"{record.analyte} {as_reported(record)}"
        case Spectrum():
            return f"of sample {id_of(record.sample)}"
        case Edge():
            return f"{id_of(record.child)} derives from {id_of(record.parent)}"
        case Attribute():
            return f"{record.name} = {record.value}"
        case Statement():
            return f"{record.name} = {record.value or label_of(record.target or '')}"
        case Model():
            return f"RMSECV {record.rmsecv:.4g} {record.unit}, from {_version(record.set)}"
        case Validation():
            verdict = "passed" if record.passed else "failed"
            return f"{_version(record.model)} {verdict}, use {record.use} of its test samples"
        case Transition():
            signed = f", signed: {record.meaning}" if record.signature else ""
            return f"{_version(record.model)} was {record.from_state}{signed}"
        case Alarm() | Trigger():
            return f"{_version(record.model)}: {record.message}"
        case Token():
            return f"for {record.user}, as {record.role}"
        case Credential():
            return "password set"
    return ""
