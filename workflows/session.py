"""One user's handle on a workspace folder. Every workflow takes it as its first argument."""

import copy
import getpass
import os
import secrets
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from typing import Any, Self
from zoneinfo import ZoneInfo

from pyoxigraph import NamedNode

from spectrail.chemometrics import LockedModel
from spectrail.errors import ConflictError, InputError, NotFoundError, StorageError
from spectrail.kg.ledger.chain import END, Ledger
from spectrail.kg.ledger.reader import FORMAT_VERSION, Records
from spectrail.kg.ledger.writer import Writer, writing
from spectrail.kg.records.facts import Origin
from spectrail.kg.servers import LEDGER_FILE as LEDGER_FILE
from spectrail.kg.servers import SERVERS_FILE, Servers
from spectrail.readers import ReadOptions, parse_time

Progress = Callable[[str, int, int], None]  # what is under way, steps done, steps in all
PathLike = str | os.PathLike[str]


def is_workspace(folder: Path) -> bool:
    return (folder / LEDGER_FILE).is_file() or (folder / SERVERS_FILE).is_file()


class Session:
    def __init__(self, directory: Path, records: Records, user: str) -> None:
        self.directory = directory
        self.records = records
        self.user = user
        self.index = Servers.read(directory).open_index(directory, records)
        self.progress: Progress = lambda task, done, total: None
        self.loaded_models: dict[str, LockedModel] = {}

    @classmethod
    def open(cls, directory: PathLike = ".", *, user: str | None = None) -> Self:
        """Open a workspace. Records are attributed to `user`, by default the login name."""
        folder = Path(directory).resolve()
        if not is_workspace(folder):
            raise NotFoundError(
                f"{folder} is not a workspace. Name one with -w DIR, "
                "or make one with `spectrail init DIR`."
            )
        ledger = Servers.read(folder).open_ledger(folder)
        return cls(folder, Records.open(ledger), user or getpass.getuser())

    @classmethod
    def init(
        cls,
        directory: PathLike,
        *,
        base: str | None = None,
        timezone: str | None = None,
        user: str | None = None,
        ledger: str | None = None,
        sparql: str | None = None,
        sparql_update: str | None = None,
    ) -> Self:
        """Make a workspace. `timezone`, by default UTC, is for times written without a zone.

        `ledger` is a PostgreSQL URL; if that database holds a workspace, this folder joins it.
        `sparql` is the address of a server for the index.
        """
        folder = Path(directory).resolve()
        servers = Servers(ledger, sparql, sparql_update).checked()
        origin = Origin(
            id="origin",
            format=FORMAT_VERSION,
            base=_base_iri(base),
            timezone=_zone("UTC" if timezone is None else timezone),
        )
        taken = ConflictError(
            f"{folder} is a workspace already. Use it with -w, or name another folder."
        )
        if is_workspace(folder):
            raise taken
        servers.reach_index()
        # Built aside and then linked, so that no one ever sees a ledger without its first entry.
        draft = folder / f"{LEDGER_FILE}.{secrets.token_hex(4)}"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            chain = Ledger.create(draft) if ledger is None else servers.open_ledger(folder)
            _begin(chain, origin, user or getpass.getuser(), base=base, timezone=timezone)
            chain.close()
            if ledger is None:
                os.link(draft, folder / LEDGER_FILE)
            if servers != Servers():
                servers.write(folder / SERVERS_FILE, "xb")
        except FileExistsError as error:
            raise taken if is_workspace(folder) else _unmade(folder, error) from None
        except OSError as error:
            raise _unmade(folder, error) from None
        finally:
            if draft.exists():
                draft.unlink()
        return cls.open(folder, user=user)

    @property
    def base(self) -> str:
        """The start of every IRI in this workspace."""
        return self.records.base

    def as_user(self, user: str) -> Self:
        other = copy.copy(self)
        other.user = user
        return other

    def frozen(self, upto: int | None = None) -> Self:
        """Return a read-only view that later records do not change."""
        other = copy.copy(self)
        other.records = self.records.frozen(upto)
        return other

    def as_of(self, time: datetime | str) -> Self:
        """Return a read-only view of the workspace as it stood at a time."""
        other = copy.copy(self)
        other.records = self.records.as_of(self.time(time, "The as-of time"))
        return other

    def time(self, time: datetime | str, place: str) -> datetime:
        text = time if isinstance(time, str) else time.isoformat()
        return parse_time(text, self.read_options({}), place)

    def read_options(self, options: dict[str, Any]) -> ReadOptions:
        given = {name: value for name, value in options.items() if value is not None}
        return ReadOptions(**{"timezone": self.records.origin.timezone, **given})

    def writing(self) -> AbstractContextManager[Writer]:
        if self.records.upto != END:
            raise InputError("A view of an earlier time only reads. Leave out the as-of time.")
        return writing(self.records, self.user)

    def __repr__(self) -> str:
        return f"{type(self).__name__}.open({str(self.directory)!r})"


def _begin(ledger: Ledger, origin: Origin, user: str, **asked: str | None) -> None:
    """Write the first entry, or see that the one already there is as asked."""
    with ledger.transaction():
        if not ledger.database.tables():
            ledger.database.create_tables()
        if not ledger.head().seq:
            Writer(Records(ledger, origin), user).append(origin)
            return
        stored = Records.open(ledger).origin
    for name, value in asked.items():
        if value is not None and getattr(stored, name) != getattr(origin, name):
            raise ConflictError(
                f"{ledger.path} holds a workspace whose {name} is {getattr(stored, name)}. "
                f"Leave out --{name} to join it, or name an empty database."
            )


def _unmade(folder: Path, error: OSError) -> StorageError:
    return StorageError(
        f"Cannot make a workspace in {folder} ({error.strerror}). Name another folder."
    )


def _base_iri(base: str | None) -> str:
    if base is None:
        return f"https://w3id.org/spectrail/data/{secrets.token_hex(6)}/"
    base = base if base.endswith(("/", "#", ":")) else f"{base}/"
    try:
        NamedNode(f"{base}batch/1")
    except ValueError as error:
        raise InputError(
            f"The base {base!r} is not an IRI ({error}). Write one like https://example.org/lab/."
        ) from None
    return base


def _zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise InputError(f"There is no time zone {name!r}. Write one like Europe/Berlin.") from None
