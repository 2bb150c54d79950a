"""Storing a dropped file's new scans, or why it was set aside."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

import msgspec

from spectrail.kg.ledger.reader import Records
from spectrail.kg.ledger.writer import Writer, fresh_id
from spectrail.kg.records.base import Key, id_of, short_id
from spectrail.kg.records.facts import Spectrum
from spectrail.kg.records.live import Arrival, SetAside, marked
from spectrail.readers import Reading, SpectrumRow
from spectrail.readers.file_names import stem_of
from spectrail.workflows.data.importing import store_spectra
from spectrail.workflows.data.storing_spectra import Intake, ascending
from spectrail.workflows.live.folder import Candidate


def _marks(name: str, rows: list[SpectrumRow]) -> Iterator[str]:
    """Yield what identifies each scan: its file's name, its values, and which repeat of them it is.

    So a table that grows, or a folder that moves, repeats nothing. Options play no part, since
    they may differ at the next start, and nor do the ids and times that they shape.
    """
    seen: Counter[str] = Counter()
    for row in rows:
        content = hashlib.sha256(row.axis.tobytes() + row.values.tobytes()).hexdigest()
        seen[content] += 1
        yield short_id(name, content, seen[content])


def _labelled_alike(records: Records, arrival: Arrival, mark: str, row: SpectrumRow) -> bool:
    """Tell a file that was saved again from the same values under a new id or time."""
    stored = records.get(arrival.spectra[arrival.marks.index(mark)], Spectrum)
    ids = None, stored.id, stored.id.rpartition("~")[0]
    return row.id in ids and row.time in (None, stored.acquired_at)


def _free_id(records: Records, row: SpectrumRow, id: str, suffix: str) -> str:
    """Return `id`, unless it is another scan's. The same scan may have been imported by hand."""
    if not (history := records.history(Spectrum, id)):
        return id
    same = records.array(history[0].values).tobytes() == row.values[ascending(row)].tobytes()
    brought = any(records.ever_linking(spectrum.key, Arrival, last=1) for spectrum in history)
    return id if same and not brought else f"{id}~{suffix}"


def store_arrival(
    writer: Writer,
    folder: str,
    file: Candidate,
    reading: Reading[SpectrumRow],
    *,
    known_as: str,
    defaults: dict[str, str | None],
    file_time: bool,
) -> tuple[Arrival, list[Spectrum]]:
    """Store the scans that no earlier arrival brought. `known_as` is the file's first name."""
    assert reading.source, "it was read from a file"
    records, name, sha256 = writer.records, PurePosixPath(known_as).name, reading.source.sha256
    new: dict[str, SpectrumRow] = {}
    repeats: dict[Key, None] = {}
    marks = _marks(name, reading.rows)
    for number, (row, mark) in enumerate(zip(reading.rows, marks, strict=True), 1):
        earlier = records.ever_linking(marked(mark), Arrival)
        if len(reading.rows) == 1:
            earlier = [
                a for a in earlier if a.sha256 == sha256 or _labelled_alike(records, a, mark, row)
            ]
        repeats |= {arrival.key: None for arrival in earlier if arrival.folder != folder}
        if not earlier:
            id = row.id or stem_of(name) + (f"_{number}" if len(reading.rows) > 1 else "")
            new[mark] = replace(
                row,
                id=_free_id(records, row, id, short_id(mark, sha256)[:8]),
                time=row.time or (file.stamp.modified_at if file_time else None),
            )
    intake = Intake(writer)
    spectra = list(store_spectra(intake, replace(reading, rows=list(new.values())), defaults))
    arrival = Arrival(
        id=fresh_id(),
        folder=folder,
        file=file.name,
        size=file.stamp.size,
        modified_at=file.stamp.modified_at,
        sha256=sha256,
        spectra=tuple(spectrum.key for spectrum in spectra),
        marks=tuple(new),
        repeats=tuple(repeats),
    )
    arrival = writer.append(arrival)
    intake.finish()
    clear_aside(writer, arrival, None)
    return arrival, spectra


def _aside_id(folder: str, file: str, model: Key | None) -> str:
    return short_id(folder, file, model and id_of(model))


def store_aside(writer: Writer, note: SetAside) -> SetAside:
    """Record why a file was set aside, unless that reason stands already."""
    note = msgspec.structs.replace(note, id=_aside_id(note.folder, note.file, note.model))
    standing = writer.records.current(SetAside, note.id)
    return standing if standing and standing.message == note.message else writer.add_version(note)


def clear_aside(writer: Writer, arrival: Arrival, model: Key | None) -> None:
    if note := writer.records.current(SetAside, _aside_id(arrival.folder, arrival.file, model)):
        writer.withdraw(note, "The file was taken")
