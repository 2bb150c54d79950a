"""Reading each record, and each fact about a material, only once."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TypeVar, cast

from spectrail.kg.ledger.chain import Entry
from spectrail.kg.ledger.reader import Records, decode
from spectrail.kg.records.base import KINDS, Key, R, Record, make_key, split_key
from spectrail.kg.records.facts import Attribute, Edge, Fact, Identity, Shapes, Statement

FACT_TYPES: tuple[type[Fact], ...] = (Edge, Attribute, Statement)

F = TypeVar("F", bound=Fact)

_IDENTITIES = tuple(f"{kind}/" for kind, found in KINDS.items() if issubclass(found, Identity))
_NEVER_REVISED = (*_IDENTITIES, *(f"{kind}/" for kind, found in KINDS.items() if found.versioned))


def is_identity(key: Key) -> bool:
    return key.startswith(_IDENTITIES)


def binding_shapes(records: Records) -> list[Shapes]:
    """Return the user's shapes in force."""
    return [record for record in records.all(Shapes) if not record.built_in]


class Reader:
    """A view of the ledger that remembers. Make a new one after writing."""

    def __init__(self, records: Records) -> None:
        self.records = records
        self._entries: dict[Key, list[Entry]] = {}
        self._loaded: dict[Key, Record] = {}
        self._keys: dict[int, Key] = {}
        self._positions: dict[Key, int] = {}
        self._linking: dict[str, dict[Key, list[Record]]] = defaultdict(dict)

    def entries(self, key: Key) -> list[Entry]:
        """Return the entry that a key names, then its later revisions."""
        if key not in self._entries:
            self._entries[key] = self.records.entries_from(key)
        return self._entries[key]

    def read(self, entry: Entry) -> Record:
        if (key := self._keys.get(entry.seq)) is None:
            record = decode(entry)
            key = self._keys[entry.seq] = record.key
            self._loaded[key], self._positions[key] = record, entry.seq
        return self._loaded[key]

    def remember(self, records: Iterable[Record]) -> None:
        """Take records that the caller has read or written already."""
        self._loaded.update((record.key, record) for record in records)

    def load(self, key: Key) -> Record:
        return self._loaded.get(key) or self.read(self.entries(key)[0])

    def get(self, key: Key, record_type: type[R]) -> R:
        return cast(R, self.load(key))

    def key_at(self, seq: int) -> Key:
        if seq not in self._keys:
            self.read(self.records.entry(seq))
        return self._keys[seq]

    def position(self, key: Key) -> int:
        """Return a record's place in the ledger. This, and never a time, gives the order."""
        return self._positions.get(key) or self.entries(key)[0].seq

    def latest_key(self, key: Key) -> Key:
        """Return the revision that speaks for this one now. A version speaks for itself."""
        if key.startswith(_NEVER_REVISED) or len(entries := self.entries(key)) == 1:
            return key
        return make_key(entries[-1].kind, entries[-1].id, entries[-1].revision)

    def latest(self, key: Key, record_type: type[R]) -> R:
        """Return the last revision of a record. It may be a withdrawal."""
        return cast(R, self.load(self.latest_key(key)))

    def revisions(self, key: Key) -> list[Key]:
        """Return the keys of every revision or version of a record, oldest first."""
        if (last := self.entries(key)[-1]).revision == 1:
            return [key]
        return [make_key(last.kind, last.id, n) for n in range(1, last.revision + 1)]

    def ever(self, key: Key, record_type: type[R]) -> list[R]:
        """Return every revision of a type that links to a key, oldest first."""
        if key not in (known := self._linking[record_type.kind]):
            known[key] = list(map(self.read, self.records.entries_linking(key, record_type)))
        return cast(list[R], known[key])

    def linking(self, key: Key, record_type: type[R]) -> list[R]:
        """Return the records of a type that link to a key and are in force."""
        found = self.ever(key, record_type)
        return [r for r in found if not r.withdrawn and self.latest_key(r.key) == r.key]

    def facts(self, subject: Key, fact_type: type[F]) -> list[F]:
        """Return the facts of one type that are in force about a subject."""
        latest = {fact.id: fact for fact in self.ever(subject, fact_type)}.values()
        return [fact for fact in latest if not fact.withdrawn and subject in fact.subjects()]

    def all_facts(self, subject: Key) -> list[Fact]:
        return [fact for fact_type in FACT_TYPES for fact in self.facts(subject, fact_type)]

    def fetch(self, keys: Iterable[Key]) -> None:
        """Read many records in a few statements, before they are asked for one by one."""
        ids: dict[str, set[str]] = defaultdict(set)
        for kind, id, _ in (split_key(key) for key in keys if key not in self._entries):
            ids[kind].add(id)
        for kind, wanted in ids.items():
            histories: dict[str, list[Entry]] = defaultdict(list)
            for entry in self.records.ledger.revisions_of_all(kind, wanted, self.records.upto):
                histories[entry.id].append(entry)
            for id, entries in histories.items():
                for at, entry in enumerate(entries):
                    self._entries[make_key(kind, id, entry.revision)] = entries[at:]

    def fetch_linking(self, keys: Iterable[Key], *record_types: type[Record]) -> None:
        """Read in the same way what `ever` and `facts` give for many keys."""
        keys, ledger = set(keys), self.records.ledger
        for kind in (record_type.kind for record_type in record_types):
            known = self._linking[kind]
            found: dict[Key, list[Record]] = {key: [] for key in keys if key not in known}
            for key, entry in ledger.linking_any(found, kind, self.records.upto):
                found[key].append(self.read(entry))
            known.update(found)
