"""Telling which files in a folder are completely written, and in which order they were measured."""

import fnmatch
import os
import re
import stat
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spectrail.errors import InputError
from spectrail.readers import Reading, SpectrumRow

TICK_SECONDS = 0.1
DOUBT = 5  # a file that looks unfinished must rest this many times longer
HOLD = 15  # in the same measure, how long an unfinished file holds back later ones
KEPT_BYTES = 64 * 2**20  # of a backlog, this much stays parsed; the rest is read again in its turn

_PASSED_OVER = re.compile(
    r"[.~].*|.*(~|\.(tmp|temp|part|partial|filepart|crdownload|lock|lck))"
    r"|thumbs\.db|desktop\.ini|__macosx",
    re.IGNORECASE | re.DOTALL,
)
_ENDS_IN_A_NUMBER = re.compile(rb"[\t\r\n -~]*[0-9.,;eE+-]")
_EPOCH = datetime.fromtimestamp(0, UTC)


class Stamp(NamedTuple):
    size: int
    modified_at: datetime


class Look(NamedTuple):
    """What tells a cut-off file from a whole one, though both can be read."""

    channels: int
    unterminated: bool
    gap_at_an_end: bool

    def falls_short_of(self, usual: "Look") -> bool:
        return (
            self.channels < usual.channels
            or self.unterminated > usual.unterminated
            or self.gap_at_an_end > usual.gap_at_an_end
        )


@dataclass(slots=True, kw_only=True)
class Candidate:
    name: str  # its path inside the folder
    path: Path
    stamp: Stamp
    first_seen: float
    changed: float
    problem: InputError | None = None
    look: Look | None = None
    reading: Reading[SpectrumRow] | None = None
    seconds: float | None = None  # its first scan's time
    hours: float | None = None


def as_text(name: object) -> str:
    """Return a name that can be stored, whatever bytes it was made of."""
    return str(name).encode(errors="backslashreplace").decode()


def stamp_of(path: str | Path) -> Stamp | None:
    try:
        found = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    modified = _EPOCH + timedelta(microseconds=found.st_mtime_ns // 1000)
    return Stamp(found.st_size, modified) if stat.S_ISREG(found.st_mode) else None


def notices(folder: Path, stop: threading.Event) -> Iterator[list[str]]:
    """Yield the paths that the system says have changed, on every tick until `stop` is set."""
    import watchfiles

    milliseconds = int(1000 * TICK_SECONDS)
    while not stop.is_set():
        try:
            for changes in watchfiles.watch(
                folder,
                watch_filter=None,
                debounce=milliseconds,
                step=milliseconds // 4,
                rust_timeout=milliseconds,
                yield_on_timeout=True,
                stop_event=stop,
                force_polling=False,
                ignore_permission_denied=True,
            ):
                yield [path for _, path in changes]
        except (OSError, RuntimeError):
            # A lost folder or an undecodable name ends the notices. Sweeps find what they miss.
            stop.wait(1)
            yield []


class DropFolder:
    """Rest is timed on our own clock, since that of a file server may be far off."""

    def __init__(
        self,
        path: Path,
        read: Callable[[Path], Reading[SpectrumRow]],
        *,
        include: Sequence[str],
        settle: float,
        channels: int,
    ) -> None:
        self.path = path
        self.settle = settle
        self.handled: dict[str, Stamp | None] = {}  # None: look at it again in every sweep
        self.refused: dict[str, Stamp] = {}  # set aside earlier, so not worth a long wait
        self.pending: dict[str, Candidate] = {}
        self._read = read
        self._include = [pattern.casefold() for pattern in include]
        self._usual = Look(channels, unterminated=False, gap_at_an_end=False)

    def sweep(self) -> None:
        """Look at every file. Raises OSError if the folder cannot be listed."""
        self.notice(self._walk(str(self.path)))

    def _walk(self, folder: str) -> Iterator[str]:
        with os.scandir(folder) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    yield entry.path
                elif os.access(entry, os.R_OK) and not _PASSED_OVER.fullmatch(entry.name):
                    yield from self._walk(entry.path)

    def notice(self, paths: Iterable[str]) -> None:
        now, start = time.monotonic(), len(str(self.path).rstrip(os.sep)) + 1
        for path in paths:
            name = as_text(path[start:].replace(os.sep, "/"))
            stamp = None if name in self.pending else stamp_of(path)
            if stamp and stamp != self.handled.get(name) and self._wanted(name):
                self.pending[name] = Candidate(
                    name=name, path=Path(path), stamp=stamp, first_seen=now, changed=now
                )

    def _wanted(self, name: str) -> bool:
        parts = name.casefold().split("/")
        chosen = (fnmatch.fnmatchcase(parts[-1], pattern) for pattern in self._include)
        return not any(map(_PASSED_OVER.fullmatch, parts)) and (not self._include or any(chosen))

    def ready(self, stopped: Callable[[], bool]) -> list[Candidate]:
        """Return the files to decide on now, in the order of acquisition."""
        now, kept = time.monotonic(), 0
        rested, holding = [], []
        for name, file in list(self.pending.items()):
            if stopped():
                return []
            if not self.unchanged(file):
                file = self.pending.get(name, file)
            elif now - file.changed >= self.settle and not (file.look or file.problem):
                self._examine(file, keep=(kept := kept + file.stamp.size) <= KEPT_BYTES)
            if name not in self.pending:
                continue
            if self._has_rested(file, now):
                rested.append(file)
            elif name not in self.handled and not self.overdue(file):
                holding.append(file.first_seen)
        before = min(holding, default=np.inf)
        return _in_order([file for file in rested if file.first_seen < before])

    def overdue(self, file: Candidate) -> bool:
        """Say whether a file has kept changing for too long to be waited for."""
        return file.changed - file.first_seen > HOLD * self.settle

    def unchanged(self, file: Candidate) -> bool:
        """Check a file's stamp. A changed file starts its rest again, and a lost one is dropped."""
        if (stamp := stamp_of(file.path)) is None:
            del self.pending[file.name]
        elif stamp != file.stamp:
            self.pending[file.name] = Candidate(
                name=file.name,
                path=file.path,
                stamp=stamp,
                first_seen=file.first_seen,
                changed=time.monotonic(),
            )
        return stamp == file.stamp

    def _has_rested(self, file: Candidate, now: float) -> bool:
        whole = file.look and not file.look.falls_short_of(self._usual)
        if whole or self.refused.get(file.name) == file.stamp:
            return bool(file.look or file.problem)
        return bool(file.look or file.problem) and now - file.changed >= DOUBT * self.settle

    def _examine(self, file: Candidate, *, keep: bool) -> None:
        try:
            reading = self.reading_of(file)
            unterminated = _ends_in_a_number(file)
        except InputError as error:
            file.problem = error
            return
        first, last = reading.rows[0], reading.rows[-1]
        file.look = Look(len(last.axis), unterminated, bool(np.isnan(last.values[[0, -1]]).any()))
        file.seconds = first.time.timestamp() if first.time else None
        file.hours = first.process_hours
        file.reading = reading if keep else None

    def reading_of(self, file: Candidate) -> Reading[SpectrumRow]:
        if file.problem:
            raise file.problem
        try:
            return file.reading or self._read(file.path)
        except InputError:
            raise
        except Exception as error:  # no file may end a watch that runs for weeks
            raise InputError(f"{file.name} cannot be read ({error!r}).") from error

    def close(self, file: Candidate, *, taken: bool) -> None:
        """Leave a file alone until it changes. One that could not be opened is tried again."""
        del self.pending[file.name]
        locked = file.problem and isinstance(file.problem.__cause__, OSError)
        self.handled[file.name] = None if locked else file.stamp
        if taken and file.look:
            self._usual = file.look
        else:
            self.refused[file.name] = file.stamp


def _ends_in_a_number(file: Candidate) -> bool:
    try:
        with file.path.open("rb") as stream:
            stream.seek(max(file.stamp.size - 32, 0))
            return bool(_ENDS_IN_A_NUMBER.fullmatch(stream.read(32).replace(b"\0", b"")))
    except OSError as error:
        raise InputError(f"{file.name} cannot be read: {error.strerror}.") from error


def _in_order(files: list[Candidate]) -> list[Candidate]:
    """Order by the times in the files, else by a counter in their names, else as written."""
    readable = [file for file in files if file.look]
    parts = {file.name: re.split(r"([0-9]+)", file.name) for file in readable}
    readable.sort(key=lambda file: [int(p) if n % 2 else p for n, p in enumerate(parts[file.name])])
    # Copying a folder scrambles the times of its files, but not a counter.
    places = list(zip(*parts.values(), strict=False))
    varying = [n for n, found in enumerate(places) if len(set(found)) > 1]
    if not (len(varying) == 1 and varying[0] % 2):
        readable.sort(key=lambda file: file.stamp.modified_at)
    _sort_in_their_places(readable, lambda file: file.hours)
    _sort_in_their_places(readable, lambda file: file.seconds)
    return readable + [file for file in files if not file.look]


def _sort_in_their_places(files: list[Candidate], key: Callable[[Candidate], float | None]) -> None:
    """Sort the files that have a key among themselves, and leave the others where they are."""
    places = [at for at, file in enumerate(files) if key(file) is not None]
    ordered = sorted((files[at] for at in places), key=lambda file: key(file) or 0.0)
    for at, file in zip(places, ordered, strict=True):
        files[at] = file
