"""What a model's monitor shows, and the events that explain it."""

import difflib
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from spectrail.errors import InputError
from spectrail.kg.ledger.reader import Records, spell_kind
from spectrail.kg.ledger.writer import fresh_id
from spectrail.kg.lineage import Lineage
from spectrail.kg.lineage.life import find_model, life
from spectrail.kg.records.base import id_of, kind_of
from spectrail.kg.records.derived import Model, ModelState, Prediction
from spectrail.kg.records.facts import Batch, Instrument, Spectrum
from spectrail.kg.records.governance import Event, Monitor
from spectrail.workflows.declaring.operation import operation
from spectrail.workflows.declaring.options import ModelName
from spectrail.workflows.declaring.parameters import Offer
from spectrail.workflows.monitoring.alarms import drift_chart, fire, triggers_of
from spectrail.workflows.results import Result
from spectrail.workflows.session import Session

KNOWN_EVENTS = ("probe_swap", "cleaning", "scale_change")
RECENT_PREDICTIONS = 1000


@dataclass(frozen=True, slots=True)
class ResidualPoint:
    sample: str
    time: datetime
    predicted: float
    reference: float
    residual: float
    cusum_high: float
    cusum_low: float
    prediction: str


@dataclass(frozen=True, slots=True)
class Notice:
    """An alarm, a trigger or an event."""

    iri: str
    kind: str
    message: str
    time: datetime


class RecordedEvent(Result):
    iri: str
    event: str
    occurred_at: datetime
    due: list[str]  # the models that it makes due for revalidation


class MonitorReport(Result, kw_only=True):
    name: str
    version: int
    iri: str
    status: ModelState
    revalidation_due: bool
    unit: str
    standard_error: float  # the model's RMSECV
    cusum_limit: float | None
    residuals: list[ResidualPoint]  # since the last drift alarm was closed
    recent_predictions: int
    rates: dict[str, float]  # among those, the share with each flag
    alarms: list[Notice]
    triggers: list[Notice]
    events: list[Notice]


@operation(
    "monitor",
    "GET /models/{name}/monitor",
    "viewer",
    past=True,
    passes=lambda r: not r.revalidation_due,
)
def monitor(workspace: Session, model: ModelName) -> MonitorReport:
    """Show residuals, flag rates, events and alarms. Exits with 1 if revalidation is due."""
    return monitor_report(workspace, find_model(workspace.records, model))


def monitor_report(workspace: Session, model: Model) -> MonitorReport:
    records = workspace.records
    now, triggers, iri = life(records, model), triggers_of(records, model), records.iri
    recent = records.ever_linking(model.key, Prediction, last=RECENT_PREDICTIONS)
    flags = Counter(flag for prediction in recent for flag in prediction.flags)
    return MonitorReport(
        name=model.id,
        version=model.revision,
        iri=iri(records.ever_linking(model.key, Monitor)[0].key),
        status=now.state,
        revalidation_due=bool(now.open_alarms),
        unit=model.unit,
        standard_error=model.rmsecv,
        cusum_limit=triggers["drift"].limit,
        residuals=[
            ResidualPoint(
                r.sample, r.time, r.predicted, r.reference, r.value, high, low, iri(r.records[0])
            )
            for r, high, low in drift_chart(records, model)
        ],
        recent_predictions=len(recent),
        rates={flag: flags[flag] / (len(recent) or 1) for flag in ("high_t2", "high_q", *flags)},
        alarms=[Notice(iri(a.key), a.rule, a.message, a.at) for a in now.open_alarms],
        triggers=[Notice(iri(t.key), t.rule, t.message, t.at) for t in triggers.values()],
        events=[
            Notice(iri(event.key), event.event, _described(event), event.occurred_at)
            for event in records.all(Event)
            if _concerns(records, event, model)
        ],
    )


@operation("event", "POST /events", "analyst")
def record_event(
    workspace: Session,
    event: Annotated[str, "What happened.", Offer(metavar="KIND", hints=KNOWN_EVENTS)],
    *,
    instrument: Annotated[
        str | None, "With none, it concerns every model.", Offer(kind="instrument")
    ] = None,
    batch: Annotated[str | None, "The batch that was running."] = None,
    time: Annotated[datetime | str | None, "When, as in 2026-03-14 09:30; else now."] = None,
    note: Annotated[str | None, "What was done."] = None,
) -> RecordedEvent:
    """Record a probe_swap, cleaning, scale_change or other event."""
    if not (kind := spell_kind(event)):
        raise InputError("Name the event, such as probe_swap, cleaning or scale_change.")
    if (nearest := difflib.get_close_matches(kind, KNOWN_EVENTS, 1, 0.8)) and nearest != [kind]:
        raise InputError(f"{event!r} would fire no trigger. Did you mean {nearest[0]}?")
    with workspace.writing() as writer:
        records = writer.records
        record = Event(
            id=fresh_id(),
            event=kind,
            occurred_at=workspace.time(time, "The event's time") if time else writer.now,
            instrument=records.find(instrument, Instrument).key if instrument else None,
            batch=records.find(batch, Batch).key if batch else None,
            note=note,
        )
        record, due = writer.append(record), []
        for model in records.every(Model):
            if kind in triggers_of(records, model)["event"].events and _concerns(
                records, record, model
            ):
                fire(writer, model, "event", _described(record), [record.key])
                due += [records.iri(model.key)] * (life(records, model).state != "retired")
        touched = Lineage(records).resting_on([record.key], skip={Prediction.kind})
        for key in sorted({key for key, _ in touched if kind_of(key) == Model.kind}):
            message = f"It rests on time windows that span a cleaning. {_described(record)}"
            fire(writer, records.get(key, Model), "evidence", message, [record.key])
            due += {records.iri(key)}.difference(due)
    return RecordedEvent(records.iri(record.key), kind, record.occurred_at, due)


def _concerns(records: Records, event: Event, model: Model) -> bool:
    if not event.instrument or not model.instruments or event.instrument in model.instruments:
        return True
    latest = records.ever_linking(model.key, Prediction, last=RECENT_PREDICTIONS)
    return any(records.latest(p.spectrum, Spectrum).instrument == event.instrument for p in latest)


def _described(event: Event) -> str:
    places = "".join(f" on {id_of(key)}" for key in (event.instrument, event.batch) if key)
    note = f": {event.note}" if event.note else "."
    return f"A {event.event.replace('_', ' ')} was recorded{places}{note}"
