"""The graph index: a disposable pyoxigraph view of the ledger, caught up before each query."""

import hashlib
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from pyoxigraph import RdfFormat, Store, parse

from spectrail.errors import StorageError
from spectrail.kg import sparql
from spectrail.kg.ledger import END
from spectrail.kg.rdf import in_force, ntriples
from spectrail.kg.record import make_key
from spectrail.kg.records import Records
from spectrail.kg.sandbox import run_limited
from spectrail.kg.terms import Triple
from spectrail.kg.vocabulary import ontology, ontology_text

_TRIPLES_A_LOAD = 500_000
_BULK_FROM = 5_000
_ABANDONED_SECONDS = 24 * 3600


@cache
def _mapping_version() -> str:
    """Change whenever an upgrade changes the vocabulary, so that old indexes are rebuilt."""
    return hashlib.sha256(ontology_text().encode()).hexdigest()[:16]


def changes(records: Records, after: int) -> Iterator[tuple[Sequence[Triple], list[Triple]]]:
    """Yield for each record past a position the triples that leave the graph, and that join it."""
    for record in records.since(after):
        lapsed: Sequence[Triple] = ()
        if record.revision > 1:
            earlier = make_key(record.kind, record.id, record.revision - 1)
            lapsed = list(records.get(earlier, type(record)).claims(records.base))
        yield lapsed, in_force(record, records.base)


def apply(store: Store, records: Records, after: int) -> None:
    """Bring a store from one ledger position to the view's. Doing it twice is harmless."""
    if after == 0:
        store.extend(ontology())
    pending: list[Triple] = []

    def flush() -> None:
        load = store.bulk_load if len(pending) >= _BULK_FROM else store.load
        load(ntriples(pending), RdfFormat.N_TRIPLES, lenient=True)
        pending.clear()

    for lapsed, new in changes(records, after):
        if lapsed:
            flush()
            for quad in parse(ntriples(lapsed), RdfFormat.N_TRIPLES):
                store.remove(quad)
        pending += new
        if len(pending) >= _TRIPLES_A_LOAD:
            flush()
    flush()


class Index:
    """An index folder. One process at a time catches it up; each query reads its own snapshot."""

    shared = False  # with other machines

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._store = folder / "store"
        self._position = folder / "position"

    @contextmanager
    def _locked(self) -> Iterator[None]:
        from filelock import FileLock

        try:
            self._folder.mkdir(exist_ok=True)
            with FileLock(self._folder / "lock"):
                yield
        except OSError as error:
            raise StorageError(
                f"Cannot update the index in {self._folder} ({error}). The ledger is unharmed. "
                "Check that the disk has room and that you may write to the folder."
            ) from error

    @contextmanager
    def snapshot(self, records: Records) -> Iterator[Path]:
        """Yield a private copy of the graph that holds every record of the view."""
        private: Path | None = None
        try:
            with self._locked():
                self._sweep()
                private = Path(tempfile.mkdtemp(prefix="snapshot-", dir=self._folder))
                view = records.frozen()
                past = self._indexed(view) > view.upto
                if not past:
                    self._publish(view, private / "store")
            if past:
                _build_apart(view, private / "store")
            yield private / "store"
        finally:
            if private:
                shutil.rmtree(private, ignore_errors=True)

    def answer(
        self, records: Records, query: str, results_type: str, graph_type: str, seconds: float
    ) -> bytes:
        """Return the media type, a line break and the whole answer to a user's query."""

        def attempt() -> bytes:
            with self.snapshot(records) as store:
                arguments: dict[str, object] = {
                    "store": str(store),
                    "query": query,
                    "results_type": results_type,
                    "graph_type": graph_type,
                }
                return run_limited(sparql.answer, arguments, seconds=seconds, what="The query")

        try:
            return attempt()
        except StorageError:
            self._discard_folder()
            return attempt()

    def catch_up(self, records: Records) -> None:
        with self.snapshot(records):
            pass

    def position(self, records: Records) -> int:
        """Return the last entry that the index holds."""
        return self._indexed(records)

    def discard(self) -> None:
        """Drop the index. The next query rebuilds it."""
        self._discard_folder()

    def _discard_folder(self) -> None:
        with self._locked():
            self._position.unlink(missing_ok=True)

    def matches(self, records: Records) -> bool:
        """Say whether the index, if there is one, holds just what the ledger gives."""
        if not self._position.is_file():
            return True
        view = records.frozen()
        with self.snapshot(view) as store:
            _build_apart(view, fresh := store.with_name("fresh"))
            try:
                return _checksum(store) == _checksum(fresh)
            except (OSError, RuntimeError):
                return False

    def _publish(self, records: Records, target: Path) -> None:
        if after := self._indexed(records):
            try:
                return self._catch_up(records, after, target)
            except (OSError, RuntimeError):
                shutil.rmtree(target, ignore_errors=True)
        self._position.unlink(missing_ok=True)
        shutil.rmtree(self._store, ignore_errors=True)
        return self._catch_up(records, 0, target)

    def _indexed(self, records: Records) -> int:
        """Return the position that the index holds, or 0 if it is not of this chain."""
        if not (self._position.is_file() and (self._store / "CURRENT").is_file()):
            return 0
        return stamped_position(records, self._position.read_text(errors="replace"))

    def _catch_up(self, records: Records, after: int, target: Path) -> None:
        store = Store(self._store)
        try:
            if after < records.upto:
                apply(store, records, after)
            # A backup flushes the store, so the position written next is on disk.
            store.backup(target)
        finally:
            # A traceback must not keep the store, and so its lock, alive.
            del store
        self._position.write_text(stamp(records, records.upto))

    def _sweep(self) -> None:
        """Remove the snapshots of killed processes, and RocksDB's old logs."""
        for folder in self._folder.glob("snapshot-*"):
            try:
                if time.time() - folder.stat().st_mtime > _ABANDONED_SECONDS:
                    shutil.rmtree(folder)
            except FileNotFoundError:
                continue
        for log in self._store.glob("LOG.old.*"):
            log.unlink()


def stamped_position(records: Records, text: str) -> int:
    """Return the position in a stamp, or 0 if it is of another chain or vocabulary."""
    seq = text.partition(" ")[0]
    return int(seq) if seq.isdecimal() and text == stamp(records, int(seq)) else 0


def stamp(records: Records, seq: int) -> str:
    head = records.ledger.head(min(seq, END))
    return f"{head.seq} {head.hash.hex()} {_mapping_version()}"


def _build_apart(records: Records, target: Path) -> None:
    store = Store(target)
    apply(store, records, 0)
    store.flush()


def _checksum(store: Path) -> int:
    # The ontology's blank nodes are named anew in each process.
    quads = (str(quad) for quad in Store.read_only(str(store)))
    return sum(hash(quad) for quad in quads if not quad.startswith("_:"))
