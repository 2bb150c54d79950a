"""A batch's spectra from one instrument in time order, cut at each cleaning of the probe.

A batch is read once, and its order is then kept up from the ledger's new entries alone. So finding
the neighbours of a new spectrum costs the same however long the run is.
"""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import cast
from weakref import WeakKeyDictionary

from spectrail.errors import InputError
from spectrail.kg.ledger.chain import Head, Ledger
from spectrail.kg.ledger.reader import Records, decode
from spectrail.kg.lineage import Lineage
from spectrail.kg.records.base import Key, make_key
from spectrail.kg.records.facts import Batch, Edge, Sample, Spectrum
from spectrail.kg.records.governance import CLEANING, Event
from spectrail.messages import call

_BATCHES_KEPT = 1000

Place = tuple[float, int]  # the time, then the position in the ledger, which settles a tie
Probe = tuple[Key | None, bool]  # the instrument, and whether it has a clock or only process hours


@dataclass(slots=True)
class _Order:
    """What is known up to one entry of the ledger."""

    head: Head
    cleanings: list[Event]
    batches: dict[str, dict[Probe, list[Place]]] = field(default_factory=dict)


_ORDERS: WeakKeyDictionary[Ledger, _Order] = WeakKeyDictionary()


@dataclass(frozen=True, slots=True)
class Surroundings:
    spectra: list[Spectrum]  # in time order, with the spectrum itself
    complete: bool  # no spectrum that comes later in time can join them
    cleanings: list[Key]  # those that keep other spectra out


@contextmanager
def reading_runs(records: Records) -> Iterator["Runs"]:
    """Lend the ledger's kept order to one caller. Another, meanwhile, reads its own."""
    view = records.frozen()
    runs = Runs(view, _ORDERS.pop(view.ledger, None))
    try:
        yield runs
    finally:
        _ORDERS[view.ledger] = runs.order


class Runs:
    def __init__(self, records: Records, kept: _Order | None) -> None:
        self._records, self._lineage = records, Lineage(records)
        self._spectra: dict[int, Spectrum] = {}
        head = records.ledger.head(records.upto)
        if kept is None or not self._caught_up(kept):
            kept = _Order(head, [event for event in records.all(Event) if event.event == CLEANING])
        kept.head = head
        self.order = kept

    def _caught_up(self, order: _Order) -> bool:
        """Add new spectra to an order, or say that the ledger has changed in another way."""
        ledger, upto = self._records.ledger, self._records.upto
        # The hash differs if the transaction that the order saw was rolled back.
        if (
            ledger.head(min(order.head.seq, upto)) != order.head
            or len(order.batches) > _BATCHES_KEPT
        ):
            return False
        new_samples = set()
        for entry in ledger.entries(order.head.seq, upto):
            if entry.kind == Sample.kind and entry.revision == 1:
                new_samples.add(make_key(entry.kind, entry.id))
            elif entry.kind == Edge.kind:
                if cast(Edge, decode(entry)).child not in new_samples:
                    return False
            elif entry.kind == Event.kind or (entry.kind == Spectrum.kind and entry.revision > 1):
                return False
            elif entry.kind == Spectrum.kind:
                spectrum = cast(Spectrum, decode(entry))
                if (batch := self._lineage.batch(spectrum.sample)) in order.batches:
                    _insert(order.batches[batch], spectrum, entry.seq)
        return True

    def _read(self, batch: str) -> dict[Probe, list[Place]]:
        runs = defaultdict[Probe, list[Place]](list)
        for spectrum in self._lineage.spectra_of_batch(make_key(Batch.kind, batch)):
            seq = self._lineage.position(spectrum.key)
            self._spectra[seq] = spectrum
            _insert(runs, spectrum, seq)
        return runs

    def _locate(self, spectrum: Spectrum) -> tuple[str, list[Place], Place]:
        batch, time = self._lineage.batch(spectrum.sample), _time(spectrum)
        if batch is None or time is None:
            lacking = "batch" if batch is None else "time"
            raise InputError(
                f"Spectrum {spectrum.id} has no {lacking}, so it cannot be averaged along time. "
                f"Give it one with {call('correct', spectrum.id, **{lacking: '…'})}, "
                "or use a model without a window."
            )
        if batch not in self.order.batches:
            self.order.batches[batch] = self._read(batch)
        seq = self._records.entries_from(spectrum.key)[0].seq
        return batch, self.order.batches[batch][_probe(spectrum)], (time, seq)

    def _at(self, places: list[Place]) -> list[Spectrum]:
        for _, seq in places:
            if seq not in self._spectra:
                self._spectra[seq] = cast(Spectrum, self._records.at(seq))
        return [self._spectra[seq] for _, seq in places]

    def before(self, spectrum: Spectrum, count: int) -> list[Spectrum]:
        """Return the last spectra of the run before this one, whatever the cleanings."""
        _, run, place = self._locate(spectrum)
        at = bisect_left(run, place)
        return self._at(run[max(at - count, 0) : at])

    def around(self, spectrum: Spectrum, behind: int, ahead: int) -> Surroundings:
        """Return a spectrum with up to so many neighbours, none of them beyond a cleaning."""
        batch, run, place = self._locate(spectrum)
        first, after = bisect_left(run, place), bisect_right(run, place)
        start, stop = max(first - behind, 0), after + ahead
        widest, cleanings = (start, stop), []
        for event in self._cleanings(spectrum, batch):
            cut = bisect_left(run, (time := event.occurred_at.timestamp(), 0))
            if widest[0] < cut < min(widest[1], len(run)):
                cleanings.append(event.key)
            if time <= place[0]:
                start = max(start, cut)
            elif cut < len(run):
                stop = min(stop, cut)
        spectra = [*self._at(run[start:first]), spectrum, *self._at(run[after:stop])]
        return Surroundings(spectra, stop <= len(run), cleanings)

    def _cleanings(self, spectrum: Spectrum, batch: str) -> Iterator[Event]:
        key = make_key(Batch.kind, batch)
        for event in self.order.cleanings:
            if not event.cleans(spectrum, key):
                continue
            if spectrum.acquired_at:
                yield event
            elif event.batch:
                raise InputError(
                    f"Batch {batch} has a cleaning, but spectrum {spectrum.id} has process hours "
                    "and no clock time, so its side of the cleaning is unknown. Give it its time."
                )


def _time(spectrum: Spectrum) -> float | None:
    return spectrum.acquired_at.timestamp() if spectrum.acquired_at else spectrum.process_hours


def _probe(spectrum: Spectrum) -> Probe:
    return spectrum.instrument, spectrum.acquired_at is not None


def _insert(runs: dict[Probe, list[Place]], spectrum: Spectrum, seq: int) -> None:
    if (time := _time(spectrum)) is not None:
        insort(runs[_probe(spectrum)], (time, seq))
