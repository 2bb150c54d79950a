"""Reading typed records from the ledger, as they stand now or stood at an earlier position."""

import bisect
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cache, lru_cache
from typing import Any, TypeVar, cast

import msgspec
import numpy as np
from numpy.typing import NDArray

import spectrail.kg.records.kinds  # noqa: F401
from spectrail.errors import InputError, IntegrityError, NotFoundError, StorageError
from spectrail.kg.ledger.chain import END, Entry, Ledger
from spectrail.kg.records.base import KEY, KINDS, Key, R, Record, split_key
from spectrail.kg.records.facts import Analyte, Origin, Spectrum
from spectrail.messages import call, suggest

FORMAT_VERSION = 1

T = TypeVar("T")

_VERSIONED_NAME = re.compile(r"(.+)@([0-9]{1,9})", re.DOTALL)
_KIND_SPELLINGS = {
    "spectra": "spectrum",
    "batches": "batch",
    "cellbank": "cell_bank",
    "bank": "cell_bank",
    "material_lot": "lot",
    "materiallot": "lot",
    "calibration_set": "set",
    "reference_value": "reference",
}


@cache
def _decoder(kind: str) -> "msgspec.json.Decoder[Record]":
    if kind not in KINDS:
        raise StorageError(f"The ledger holds a record of kind {kind!r}. Upgrade Spectrail.")
    return msgspec.json.Decoder(KINDS[kind])


def decode(entry: Entry) -> Record:
    """Return an entry's record, after checking its link in the chain."""
    if not entry.intact:
        raise IntegrityError(
            f"Ledger entry {entry.seq} ({entry.kind}:{entry.id}) does not match its hash. "
            f"Run {call('verify')}, and restore the workspace from a backup."
        )
    return _decoder(entry.kind).decode(entry.body)


@lru_cache(maxsize=4096)
def spell_kind(text: str) -> str:
    """Return a kind as Spectrail spells it, from any letter case, spacing or plural."""
    word = re.sub(r"[\s_-]+", "_", text.strip().casefold())
    for form in (word, word.removesuffix("s")):
        if (kind := _KIND_SPELLINGS.get(form, form)) in KINDS:
            return kind
    return word


class Records:
    """A view of the ledger up to one position."""

    def __init__(self, ledger: Ledger, origin: Origin, upto: int = END) -> None:
        self.ledger = ledger
        self.origin = origin
        self.base = origin.base
        self.upto = upto

    @classmethod
    def open(cls, ledger: Ledger) -> "Records":
        first = next(ledger.entries(0, 1), None)
        if first is None or first.kind != Origin.kind:
            raise IntegrityError(f"{ledger.path} lacks entry 1. Restore it from a backup.")
        origin = cast(Origin, decode(first))
        if origin.format > FORMAT_VERSION:
            raise StorageError(
                f"{ledger.path} has format {origin.format}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade Spectrail."
            )
        return cls(ledger, origin)

    def frozen(self, upto: int | None = None) -> "Records":
        """Return a view that later entries do not change."""
        position = self.ledger.head(self.upto).seq if upto is None else upto
        return Records(self.ledger, self.origin, position)

    def as_of(self, time: datetime) -> "Records":
        positions = range(1, self.ledger.head(self.upto).seq + 1)
        return self.frozen(bisect.bisect_right(positions, time, key=lambda seq: self.at(seq).at))

    def seen_by(self, record: Record) -> "Records":
        """Return the view from which a record was computed."""
        seq, seen = self.entries_from(record.key)[0].seq - 1, getattr(record, "seen", None)
        # Back from the record, since the times of a ledger's older entries may be out of order.
        while seen and seq > 1 and self.at(seq).at > seen:
            seq -= 1
        return self.frozen(seq)

    def entry(self, seq: int) -> Entry:
        if (entry := next(self.ledger.entries(seq - 1, seq), None)) is None:
            raise IntegrityError(f"Ledger entry {seq} is missing. Run {call('verify')}.")
        return entry

    def at(self, seq: int) -> Record:
        """Return the record at a position."""
        return decode(self.entry(seq))

    @property
    def seen(self) -> datetime:
        """The time of the last record in view. `seen_by` gives the view back, in an export too."""
        return self.at(self.ledger.head(self.upto).seq).at

    def iri(self, key: Key) -> str:
        return self.base + key

    def history(self, record_type: type[R], id: str) -> list[R]:
        """Return every revision of a record, oldest first."""
        entries = self.ledger.revisions(record_type.kind, id, self.upto)
        return [cast(R, decode(entry)) for entry in entries]

    def current(self, record_type: type[R], id: str) -> R | None:
        """Return the latest revision, unless there is none or it is a withdrawal."""
        entries = self.ledger.revisions(record_type.kind, id, self.upto)
        record = cast(R, decode(entries[-1])) if entries else None
        return record if record and not record.withdrawn else None

    def entries_from(self, key: Key) -> list[Entry]:
        """Return the entry that a key names, then its later revisions."""
        kind, id, revision = split_key(key)
        entries = self.ledger.revisions(kind, id, self.upto)
        if not 0 < revision <= len(entries):
            raise NotFoundError(f"There is no record {self.iri(key)}. Try {call('list', kind)}.")
        return entries[revision - 1 :]

    def get(self, key: Key, record_type: type[R]) -> R:
        """Return the exact revision that a key names."""
        return cast(R, decode(self.entries_from(key)[0]))

    def load(self, key: Key) -> Record:
        """Return the exact revision that a key names, whatever its type."""
        return decode(self.entries_from(key)[0])

    def latest(self, key: Key, record_type: type[R]) -> R:
        """Return the last revision of the record that a key names. It may be a withdrawal."""
        return cast(R, decode(self.entries_from(key)[-1]))

    def successor(self, record: R) -> R | None:
        """Return the revision that followed this one."""
        later = self.entries_from(record.key)[1:]
        return cast(R, decode(later[0])) if later else None

    def every(self, record_type: type[R]) -> list[R]:
        """Return every revision of every record of a type, oldest first."""
        return [cast(R, decode(e)) for e in self.ledger.of_kind(record_type.kind, self.upto)]

    def all(self, record_type: type[R]) -> list[R]:
        """Return the current records of a type, oldest first."""
        latest = {record.id: record for record in self.every(record_type)}
        return [record for record in latest.values() if not record.withdrawn]

    def page(
        self, record_type: type[R], before: int | None = None, limit: int = 50
    ) -> list[tuple[int, R]]:
        """Return records in force with their positions, newest first, from before a position."""
        found: list[tuple[int, R]] = []
        while len(found) < limit and (
            entries := self.ledger.page(record_type.kind, self.upto, before or END, limit)
        ):
            before = entries[-1].seq
            pairs = ((entry.seq, cast(R, decode(entry))) for entry in entries)
            found += (pair for pair in pairs if self.in_force(pair[1]))
        return found[:limit]

    def in_force(self, record: Record) -> bool:
        if record.withdrawn or record.versioned:
            return not record.withdrawn
        return len(self.ledger.revisions(record.kind, record.id, self.upto)) == record.revision

    def entries_linking(self, key: Key, record_type: type[Record], last: int = END) -> list[Entry]:
        entries = self.ledger.linking(key, record_type.kind, self.upto, last)
        if stray := [entry.seq for entry in entries if entry.kind != record_type.kind]:
            raise IntegrityError(f"Ledger entry {stray[0]} was replaced. Run {call('verify')}.")
        return entries

    def ever_linking(self, key: Key, record_type: type[R], last: int = END) -> list[R]:
        """Return the `last` revisions of a type that link to a key, oldest first."""
        return [cast(R, decode(entry)) for entry in self.entries_linking(key, record_type, last)]

    def linking(self, key: Key, record_type: type[R]) -> list[R]:
        """Return the records of a type that link to a key and are still in force."""
        return list(filter(self.in_force, self.ever_linking(key, record_type)))

    def since(self, seq: int) -> Iterator[Record]:
        return map(decode, self.ledger.entries(seq, self.upto))

    def array(self, hash: str) -> NDArray[np.float64]:
        return np.frombuffer(self.ledger.blob(hash), dtype="<f8")

    def json(self, hash: str, content_type: type[T]) -> T:
        return msgspec.json.decode(self.ledger.blob(hash), type=content_type)

    def find(self, name: str, record_type: type[R]) -> R:
        """Return the record of a known type that a user names."""
        found = self.candidates(name, [record_type.kind])
        if not found:
            kind = record_type.kind
            known = (record.id for record in self.all(record_type) if record.versioned)
            hint = suggest(name, known) if record_type.versioned else f"Try {call('list', kind)}."
            raise NotFoundError(f"There is no {kind} {name!r}. {hint}")
        return cast(R, found[0])

    def resolve(self, name: str, kinds: Iterable[str] | None = None) -> Record:
        """Return the record that an IRI, `kind:id` or a bare id names; `@N` picks a revision."""
        found = self.candidates(name, [k for k in kinds or KINDS if not KINDS[k].private])
        first = (self.history(Spectrum, r.id)[0] for r in found if isinstance(r, Spectrum))
        implied = {spectrum.sample for spectrum in first}
        found = [record for record in found if record.key not in implied]
        # A model is often named after its analyte, and it is the model that people mean.
        found = [record for record in found if not isinstance(record, Analyte)] or found
        if not found:
            raise NotFoundError(
                f"Nothing here has the id {name!r}. Ids are case-sensitive; "
                f"{call('list', 'KIND')} shows them."
            )
        if len(found) > 1:
            choices = " or ".join(f"{record.kind}:{record.id}" for record in found)
            raise InputError(f"{name!r} fits several records. Write {choices}.")
        return found[0]

    def candidates(self, name: str, kinds: list[str]) -> list[Record]:
        if name.startswith(self.base) and KEY.fullmatch(key := name.removeprefix(self.base)):
            kind, id, revision = split_key(key)
            return self._revision(kind, id, revision) if kind in kinds else []
        readings: list[tuple[list[str], str]] = [(kinds, name)]
        prefix, _, rest = name.partition(":")
        if rest and (kind := spell_kind(prefix)) in kinds:
            readings.insert(0, ([kind], rest))
        for among, text in readings:
            if found := [r for kind in among for r in self._revision(kind, text, None)]:
                return found
            if match := _VERSIONED_NAME.fullmatch(text):
                id, revision = match[1], int(match[2])
                if found := [r for kind in among for r in self._revision(kind, id, revision)]:
                    return found
        return []

    def _revision(self, kind: str, id: str, revision: int | None) -> list[Any]:
        entries = self.ledger.revisions(kind, id, self.upto)
        chosen = (
            entries[-1:] if revision is None else [e for e in entries if e.revision == revision]
        )
        return [decode(entry) for entry in chosen]
