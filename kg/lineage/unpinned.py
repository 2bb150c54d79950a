"""What results take from the ledger without pinning it, and which of that has changed since."""

from collections.abc import Iterator

from spectrail.kg.lineage.relations import Lineage
from spectrail.kg.records.base import Key, Record, id_of, make_key
from spectrail.kg.records.derived import Averaging, Model
from spectrail.kg.records.facts import Edge, Reference, Spectrum
from spectrail.kg.records.governance import Alarm, ReleaseCheck, Validation
from spectrail.kg.records.process import BatchCheck, BatchModel, EndPoint


def unpinned_changes(now: Lineage, record: Record) -> Iterator[Key]:
    match record:
        case Reference() if record.matched:
            yield from broken_join(now, record)
        case Averaging():
            yield from now.late_cleanings(record)
            samples = {now.get(key, Spectrum).sample for key in record.spectra}
            yield from (edge for sample in samples for edge in _cut_edges(now, sample, record.key))
        case ReleaseCheck():
            yield from now.unjudged_results(record)
        case BatchCheck() | EndPoint():
            yield from _moved_into(now, record.batch, record)
        case BatchModel():
            yield from (key for batch in record.batches for key in _moved_into(now, batch, record))
        case Model() | Validation():
            # Lineage that ties folds or a test set together is judged as it comes in.
            alarms = now.ever(record.key if isinstance(record, Model) else record.model, Alarm)
            later = (a for a in alarms if now.position(a.key) > now.position(record.key))
            yield from (alarm.key for alarm in later if alarm.causes == (record.set,))


def _cut_edges(now: Lineage, sample: Key, since: Key) -> Iterator[Key]:
    """Yield the revisions of a sample's edges that a record read, and that are withdrawn since."""
    return (make_key(e.kind, e.id, e.revision - 1) for e in now.withdrawn_edges(sample, since))


def broken_join(now: Lineage, assay: Reference) -> Iterator[Key]:
    """Yield what makes a join by time void: its spectrum has another time, sample or batch."""
    if not assay.matched:
        return
    then, present = now.get(assay.matched, Spectrum), now.scan(assay.matched)
    if any(
        getattr(then, n) != getattr(present, n) for n in ("sample", "acquired_at", "process_hours")
    ):
        yield assay.matched
    if any(edge.withdrawn for edge in now.ever(assay.material, Edge)):
        joins = (
            key
            for key in now.revisions(assay.key)
            if now.get(key, Reference).matched == assay.matched
        )
        joined = next(joins)
        before = Lineage(now.records.frozen(now.position(joined)))
        if before.batch(assay.material) != now.batch(assay.material):
            yield from _cut_edges(now, assay.material, joined)


def _moved_into(now: Lineage, batch: Key, record: Record) -> Iterator[Key]:
    """Yield the corrections that brought older spectra into a batch. New ones age nothing."""
    then, ledger = Lineage(now.records.seen_by(record)), now.records.ledger
    if not ledger.any_revised(then.records.upto, now.records.upto):
        return
    for scan in now.spectra_of_batch(batch):
        known = [key for key in now.revisions(scan.key) if now.position(key) <= then.records.upto]
        if not known:
            continue
        old = now.get(known[-1], Spectrum)
        relabelled = old.sample != scan.sample
        moves = [old.key] if relabelled else list(_cut_edges(now, scan.sample, record.key))
        if moves and then.batch(old.sample) != id_of(batch):
            yield from moves
