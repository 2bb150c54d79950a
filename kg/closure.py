"""All that a record rests on: what an export must hold for it to be verified and replayed."""

from collections.abc import Iterator

from spectrail.kg.derived import CalibrationSet, Model
from spectrail.kg.facts import Analyte, Attribute, Edge, Material, Quantity, Reference, Statement
from spectrail.kg.governance import Alarm, Monitor, Transition, Trigger, Validation
from spectrail.kg.ledger import Entry
from spectrail.kg.record import Key, Record
from spectrail.kg.records import Records, decode


def closure(records: Records, root: Record) -> list[Entry]:
    """Return the entries, in ledger order, with every revision of each record."""
    entries: dict[int, Entry] = {}
    seen: set[Key] = set()
    waiting = [records.origin.key, root.key]
    while waiting:
        if (key := waiting.pop()) in seen:
            continue
        seen.add(key)
        record = records.load(key)
        revisions = records.ledger.revisions(record.kind, record.id, records.upto)
        # A later version of a model is no part of this one; a later correction of a fact is.
        for entry in revisions[: record.revision] if record.versioned else revisions:
            entries[entry.seq] = entry
            waiting.append(decode(entry).key)
        waiting += record.links()
        waiting += (related.key for related in _related(records, record))
    return [entries[seq] for seq in sorted(entries)]


def _related(records: Records, record: Record) -> Iterator[Record]:
    """Yield the records that point to this one and belong with it."""
    kinds: tuple[type[Record], ...] = ()
    if isinstance(record, Material):
        kinds = (Edge, Attribute, Statement, Reference)
    elif isinstance(record, Model):
        kinds = (Validation, Transition, Monitor, Trigger, Alarm)
    for kind in kinds:
        yield from records.ever_linking(record.key, kind)
    if isinstance(record, Quantity | CalibrationSet):
        yield from records.history(Analyte, record.analyte)
