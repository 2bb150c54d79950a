"""The append-only, hash-chained ledger in SQLite. It stores bytes and knows no record type."""

import hashlib
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import apsw

from spectrail.errors import IntegrityError, StorageError
from spectrail.kg.packing import packed, unpacked

END = 2**62  # a position past every entry
WAIT_SECONDS = 300

_SCHEMA = """
CREATE TABLE entries (
    seq INTEGER PRIMARY KEY, kind TEXT NOT NULL, id TEXT NOT NULL, revision INTEGER NOT NULL,
    body TEXT NOT NULL, hash BLOB NOT NULL, UNIQUE (kind, id, revision));
CREATE INDEX entries_in_order ON entries (kind);
CREATE TABLE links (
    target TEXT, kind TEXT, seq INTEGER, PRIMARY KEY (target, kind, seq)) WITHOUT ROWID;
CREATE TABLE blobs (hash BLOB NOT NULL UNIQUE, data BLOB NOT NULL, packed INTEGER NOT NULL);
"""
_SELECT = """
SELECT e.seq, e.kind, e.id, e.revision, CAST(e.body AS BLOB), e.hash,
       (SELECT hash FROM entries WHERE seq = e.seq - 1)
FROM entries e """
_BY_ID = _SELECT + "WHERE kind = ? AND id = ? AND seq + 0 <= ? ORDER BY revision"
_LINKS = _SELECT + "JOIN links l USING (seq) WHERE target = ? AND seq <= ? "
_LINKING = _LINKS + "AND l.kind = ? ORDER BY l.seq DESC LIMIT ?"
_PAGE = 5000


class Entry(NamedTuple):
    seq: int
    kind: str
    id: str
    revision: int
    body: bytes
    hash: bytes
    previous: bytes | None

    @property
    def intact(self) -> bool:
        return chain_hash(self.previous or b"", self.body) == self.hash


class Head(NamedTuple):
    seq: int
    hash: bytes

    def __str__(self) -> str:
        return f"{self.seq}:{self.hash.hex()}"


def chain_hash(previous: bytes, body: bytes) -> bytes:
    return hashlib.sha256(previous + body).digest()


class Ledger:
    """One ledger file, shared by any number of threads and processes."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._local = threading.local()
        # SQLite makes waiting writers poll; threads of one process queue here instead.
        self._turn = threading.Lock()

    @classmethod
    def create(cls, path: Path) -> "Ledger":
        ledger = cls(path)
        path.touch(exist_ok=False)
        ledger._run("PRAGMA journal_mode = WAL;" + _SCHEMA)
        return ledger

    def close(self) -> None:
        """Close this thread's connection."""
        if connection := vars(self._local).pop("connection", None):
            connection.close()

    def _connection(self) -> apsw.Connection:
        connection: apsw.Connection | None = getattr(self._local, "connection", None)
        if connection is None:
            connection = apsw.Connection(str(self.path), flags=apsw.SQLITE_OPEN_READWRITE)
            connection.set_busy_timeout(WAIT_SECONDS * 1000)
            connection.execute("PRAGMA synchronous = FULL; PRAGMA cache_size = -65536")
            self._local.connection = connection
        return connection

    def _run(self, sql: str, values: tuple[Any, ...] = ()) -> list[Any]:
        try:
            return self._connection().execute(sql, values).fetchall()
        except apsw.Error as error:
            raise self._explain(error) from error

    def _explain(self, error: apsw.Error) -> Exception:
        if isinstance(error, apsw.CorruptError | apsw.NotADBError):
            return IntegrityError(f"{self.path} is damaged ({error}). Restore it from a backup.")
        remedy = (
            f"Another program has been writing for {WAIT_SECONDS} s; try again when it is done."
            if isinstance(error, apsw.BusyError)
            else "Check that the disk has room and that you may write to the folder."
        )
        return StorageError(f"Cannot use {self.path} ({error}). Nothing was stored. {remedy}")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Hold the write lock. Everything appended is on disk on leaving, or nothing is."""
        with self._turn:
            self._run("BEGIN IMMEDIATE")
            try:
                yield
                self._run("COMMIT")
            finally:
                if self._connection().in_transaction:
                    self._run("ROLLBACK")

    def append(
        self, head: Head, kind: str, id: str, revision: int, body: bytes, links: Iterable[str]
    ) -> Head:
        """Add an entry after `head`, inside a transaction, and return the new head."""
        seq, hash = head.seq + 1, chain_hash(head.hash, body)
        self._run(
            "INSERT INTO entries VALUES (?, ?, ?, ?, CAST(? AS TEXT), ?)",
            (seq, kind, id, revision, body, hash),
        )
        for target in links:
            self._run("INSERT INTO links VALUES (?, ?, ?)", (target, kind, seq))
        return Head(seq, hash)

    def put_blob(self, data: bytes, *, pack: bool = False) -> str:
        """Store bytes once, under their hash. `pack` shrinks an array of float64 without loss."""
        hash, stored = hashlib.sha256(data).digest(), packed(data) if pack else data
        self._run("INSERT OR IGNORE INTO blobs VALUES (?, ?, ?)", (hash, stored, len(data) * pack))
        return hash.hex()

    def blob(self, hash: str) -> bytes:
        name = bytes.fromhex(hash)
        found = self._run("SELECT CAST(data AS BLOB), packed FROM blobs WHERE hash = ?", (name,))
        data: bytes = b"" if not found else unpacked(*found[0]) if found[0][1] else found[0][0]
        if not found or hashlib.sha256(data).digest() != name:
            fault = "does not match its hash" if found else "is missing"
            raise IntegrityError(
                f"The stored array or file {hash[:12]} {fault}. "
                "Run `spectrail verify`, and restore the workspace from a backup."
            )
        return data

    def head(self, upto: int = END) -> Head:
        sql = "SELECT seq, hash FROM entries WHERE seq <= ? ORDER BY seq DESC LIMIT 1"
        return Head(*next(iter(self._run(sql, (upto,))), (0, b"")))

    def revisions(self, kind: str, id: str, upto: int) -> list[Entry]:
        return [Entry(*row) for row in self._run(_BY_ID, (kind, id, upto))]

    def linking(self, target: str, kind: str, upto: int, last: int = END) -> list[Entry]:
        """Return the `last` entries of one kind that link to a key, oldest first."""
        rows = self._run(_LINKING, (target, upto, kind, last))
        return [Entry(*row) for row in reversed(rows)]

    def linked_from(self, target: str, upto: int) -> list[tuple[int, str]]:
        """Return the position and kind of every entry that links to a key."""
        return self._run(
            "SELECT seq, kind FROM links WHERE target = ? AND seq <= ?", (target, upto)
        )

    def entries(self, after: int = 0, upto: int = END) -> Iterator[Entry]:
        """Yield entries in order, a page at a time, so that no read stays open."""
        sql = _SELECT + f"WHERE seq > ? AND seq <= ? ORDER BY seq LIMIT {_PAGE}"
        while page := self._run(sql, (after, upto)):
            yield from (Entry(*row) for row in page)
            if len(page) < _PAGE:
                return
            after = page[-1][0]

    def of_kind(self, kind: str, upto: int) -> list[Entry]:
        sql = _SELECT + "WHERE kind = ? AND seq <= ? ORDER BY seq"
        return [Entry(*row) for row in self._run(sql, (kind, upto))]

    def page(self, kind: str, upto: int, before: int = END, limit: int = 50) -> list[Entry]:
        """Return the last entries of a kind before a position, newest first."""
        sql = _SELECT + "WHERE kind = ? AND seq <= ? ORDER BY seq DESC LIMIT ?"
        return [Entry(*row) for row in self._run(sql, (kind, min(upto, before - 1), limit))]

    def count(self, kind: str, upto: int) -> int:
        """Return the number of entries of a kind, every revision included."""
        sql = "SELECT COUNT(*) FROM entries WHERE kind = ? AND seq <= ?"
        return int(self._run(sql, (kind, upto))[0][0])

    def link_rows(self, upto: int) -> Iterator[tuple[str, str, int]]:
        """Yield the look-up table of links, for checking it against the entries."""
        sql = "SELECT target, kind, seq FROM links WHERE seq <= ?"
        yield from self._connection().execute(sql, (upto,))

    def faults(self) -> list[str]:
        """Return what SQLite finds wrong with its own tables and indexes."""
        return [text for (text,) in self._run("PRAGMA integrity_check(20)") if text != "ok"]

    def copy_to(self, path: Path) -> None:
        """Write a consistent copy while others go on appending."""
        self._run("VACUUM INTO ?", (str(path),))
        copy = Ledger(path)
        copy._run("PRAGMA journal_mode = WAL")
        copy.close()
