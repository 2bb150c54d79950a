"""Reading many records in a few statements, for work that would ask for them one by one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from spectrail.kg.ledger import END, SELECT_ENTRIES, Entry, Ledger
from spectrail.kg.record import Key, split_key
from spectrail.kg.records import Records

_NAMES_A_STATEMENT = 500


class Prefetched(Ledger):
    """A ledger up to one position, which answers from memory what it was told to fetch."""

    def __init__(self, records: Records) -> None:
        super().__init__(records.ledger.database)
        self.records = Records(self, records.origin, records.frozen().upto)
        self._revisions: dict[tuple[str, str], list[Entry]] = {}
        self._linking: dict[str, dict[Key, list[Entry]]] = defaultdict(dict)

    def _select(self, sql: str, kind: str, names: list[str]) -> Iterator[Any]:
        for start in range(0, len(names), _NAMES_A_STATEMENT):
            some = names[start : start + _NAMES_A_STATEMENT]
            marks = ", ".join("?" * len(some))
            yield from self._run(sql.format(marks), (kind, self.records.upto, *some))

    def fetch(self, keys: Iterable[Key]) -> None:
        """Fetch every revision of these records."""
        ids: dict[str, set[str]] = defaultdict(set)
        for kind, id, _ in map(split_key, keys):
            if (kind, id) not in self._revisions:
                ids[kind].add(id)
        sql = (
            SELECT_ENTRIES + "WHERE kind = ? AND seq + 0 <= ? AND id IN ({}) ORDER BY id, revision"
        )
        for kind, wanted in ids.items():
            for row in self._select(sql, kind, sorted(wanted)):
                self._revisions.setdefault((kind, row[2]), []).append(Entry(*row))

    def fetch_linking(self, targets: Iterable[Key], kind: str, *, whole: bool = False) -> None:
        """Fetch the entries of a kind that link to these keys.

        `whole` says that every revision of such a record has the same link, so these are all.
        """
        found = self._linking[kind]
        wanted = sorted(set(targets) - found.keys())
        found.update((target, []) for target in wanted)
        sql = SELECT_ENTRIES.replace("SELECT", "SELECT l.target,", 1) + (
            "JOIN links l USING (seq) WHERE l.kind = ? AND seq + 0 <= ? AND target IN ({}) "
            "ORDER BY l.target, l.seq"
        )
        for row in self._select(sql, kind, wanted):
            found[row[0]].append(entry := Entry(*row[1:]))
            if whole:
                self._revisions.setdefault((kind, entry.id), []).append(entry)

    def revisions(self, kind: str, id: str, upto: int) -> list[Entry]:
        known = self._revisions.get((kind, id)) if upto == self.records.upto else None
        return known or super().revisions(kind, id, upto)

    def linking(self, target: str, kind: str, upto: int, last: int = END) -> list[Entry]:
        known = self._linking[kind].get(target) if upto == self.records.upto else None
        return super().linking(target, kind, upto, last) if known is None else known[-last:]
