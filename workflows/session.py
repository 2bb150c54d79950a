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
from spectrail.kg.facts import Origin
from spectrail.kg.index import Index
from spectrail.kg.ledger import END, Ledger
from spectrail.kg.records import FORMAT_VERSION, Records
from spectrail.kg.writer import Writer, writing
from spectrail.readers import ReadOptions, parse_time

LEDGER_FILE = "ledger.sqlite"

Progress = Callable[[str, int, int], None]  # what is under way, steps done, steps in all
PathLike = str | os.PathLike[str]


class Session:
    def __init__(self, directory: Path, records: Records, user: str) -> None:
        self.directory = directory
        self.records = records
        self.user = user
        self.index = Index(directory / "index")
        self.progress: Progress = lambda task, done, total: None
        self.loaded_models: dict[str, LockedModel] = {}

    @classmethod
    def open(cls, directory: PathLike = ".", *, user: str | None = None) -> Self:
        """Open a workspace. Records are attributed to `user`, by default the login name."""
        folder = Path(directory).resolve()
        if not (folder / LEDGER_FILE).is_file():
            raise NotFoundError(
                f"{folder} is not a workspace. Name one with -w DIR, "
                "or make one with `spectrail init DIR`."
            )
        return cls(folder, Records.open(Ledger(folder / LEDGER_FILE)), user or getpass.getuser())

    @classmethod
    def init(
        cls,
        directory: PathLike,
        *,
        base: str | None = None,
        timezone: str = "UTC",
        user: str | None = None,
    ) -> Self:
        """Make a workspace. `timezone` applies to times that are written without a zone."""
        folder = Path(directory).resolve()
        origin = Origin(
            id="origin", format=FORMAT_VERSION, base=_base_iri(base), timezone=_zone(timezone)
        )
        # Built aside and then linked, so that no one ever sees a ledger without its first entry.
        draft = folder / f"{LEDGER_FILE}.{secrets.token_hex(4)}"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            ledger = Ledger.create(draft)
            with writing(Records(ledger, origin), user or getpass.getuser()) as writer:
                writer.append(origin)
            ledger.close()
            os.link(draft, folder / LEDGER_FILE)
        except OSError as error:
            if (folder / LEDGER_FILE).exists():
                raise ConflictError(
                    f"{folder} is a workspace already. Use it with -w, or name another folder."
                ) from None
            raise StorageError(
                f"Cannot make a workspace in {folder} ({error.strerror}). Name another folder."
            ) from None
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

    def frozen(self) -> Self:
        """Return a read-only view that later records do not change."""
        other = copy.copy(self)
        other.records = self.records.frozen()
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
