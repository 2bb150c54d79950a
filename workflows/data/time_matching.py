"""Joining a drawn sample to the nearest spectrum of its batch, by clock time or process hour."""

import bisect
import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta

from spectrail.errors import InputError
from spectrail.kg.ledger.reader import Records
from spectrail.kg.lineage import Lineage
from spectrail.kg.records.facts import Reference, Spectrum
from spectrail.messages import option, some
from spectrail.readers import ReferenceRow

DEFAULT_TOLERANCE = "5 min"

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


@dataclass(frozen=True, slots=True)
class Match:
    spectrum: Spectrum
    gap_seconds: float  # the spectrum's time less the sample's


def seconds_in(tolerance: str | timedelta) -> float:
    if isinstance(tolerance, timedelta):
        return tolerance.total_seconds()
    match = re.fullmatch(
        r"\s*(\d+(?:\.\d+)?)\s*(s|sec|min|h|hr|d|day)s?\s*", str(tolerance).lower()
    )
    if not match:
        raise InputError(f"The tolerance {tolerance!r} needs a unit. Write 30s, 5min or 1h.")
    # Not through pint, which takes longer to load than a small import takes to run.
    return float(match[1]) * _SECONDS[match[2][0]]


def drawn_when(row: ReferenceRow | Reference) -> str | None:
    """Return when a row's sample was drawn, as text."""
    if row.drawn_at:
        return row.drawn_at.isoformat()
    return None if row.process_hours is None else f"{row.process_hours:.10g}h"


def gaps(row: ReferenceRow | Reference, spectra: list[Spectrum]) -> list[float]:
    """Return the seconds between a row and each of the spectra's times of a kind that it has."""
    own = _moments(row.drawn_at, row.process_hours)
    return [
        abs(moment - own[scale])
        for spectrum in spectra
        for scale, moment in _moments(spectrum.acquired_at, spectrum.process_hours).items()
        if scale in own
    ]


def _moments(clock: datetime | None, hours: float | None) -> dict[str, float]:
    moments = {"clock": clock.timestamp()} if clock else {}
    return moments if hours is None else moments | {"hours": hours * 3600}


class Timeline:
    """The spectra that have a time, in order within each batch."""

    def __init__(self, records: Records) -> None:
        lineage = self.lineage = Lineage(records)
        self._lines: dict[tuple[str, str | None], list[tuple[float, Spectrum]]] = defaultdict(list)
        for spectrum in records.all(Spectrum):
            for scale, moment in _moments(spectrum.acquired_at, spectrum.process_hours).items():
                self._lines[scale, lineage.batch(spectrum.sample)].append((moment, spectrum))
        for line in self._lines.values():
            line.sort(key=lambda point: point[0])

    def nearest(self, row: ReferenceRow | Reference, batch: str | None) -> Match | None:
        """Return the nearest spectrum, or None if the batch has none with that kind of time."""
        for scale, moment in _moments(row.drawn_at, row.process_hours).items():
            if not (line := self._line(scale, batch, row)):
                continue
            at = bisect.bisect_left(line, moment, key=lambda point: point[0])
            time, spectrum = min(line[max(at - 1, 0) : at + 1], key=lambda p: abs(p[0] - moment))
            return Match(spectrum, round(time - moment, 3))
        return None

    def _line(
        self, scale: str, batch: str | None, row: ReferenceRow | Reference
    ) -> list[tuple[float, Spectrum]] | None:
        if batch is not None and (scale, batch) in self._lines:
            return self._lines[scale, batch]
        batches = [name for kind, name in self._lines if kind == scale]
        if batch is not None:
            batches = [name for name in batches if name and name.casefold() == batch.casefold()]
        if len(batches) > 1 and isinstance(row, ReferenceRow) and not (row.sample or batch):
            raise InputError(
                f"{row.place}: the row has a time but no batch, and the spectra are from several "
                f"({some(name or 'none' for name in batches)}). Add a batch column, or "
                f"{option('batch')}."
            )
        return self._lines[scale, batches[0]] if len(batches) == 1 else None
