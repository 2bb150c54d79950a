"""Importing spectra and reference values. One call is one transaction."""

from collections.abc import Iterator, Sequence
from dataclasses import field
from datetime import timedelta
from itertools import islice
from typing import Annotated, Any, Unpack

from msgspec.structs import replace

from spectrail.kg.lineage.standing import name_of
from spectrail.kg.records.base import Record, id_of, label_of
from spectrail.kg.records.facts import Reference, Spectrum
from spectrail.messages import some
from spectrail.readers import (
    Reading,
    ReferenceRow,
    SpectrumRow,
    read_references,
    read_spectra,
)
from spectrail.workflows.data.assays import reference_of, store_references
from spectrail.workflows.data.sample_matching import Joiner, Unmatched, refuse_chance_ids
from spectrail.workflows.data.storing_spectra import Intake, sources, spectra_in
from spectrail.workflows.data.time_matching import DEFAULT_TOLERANCE, seconds_in
from spectrail.workflows.declaring.operation import operation
from spectrail.workflows.declaring.options import (
    ArrayOptions,
    Axis,
    FileOptions,
    Files,
    ValueOptions,
)
from spectrail.workflows.results import Result
from spectrail.workflows.session import Session, read_options

_ROWS_A_TICK = 500
_MOST_NAMED = 5


class Imported(Result, kw_only=True):
    """What an import added. `unchanged` counts the file's own rows that were there already."""

    spectra: int
    references: int
    materials: int
    edges: int
    statements: int  # attributes of materials, and other triples
    unchanged: int
    unmatched: list[Unmatched] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class InspectedSpectrum(Result):
    id: str | None
    axis_unit: str | None
    axis: list[float]
    values: list[float | None]
    technique: str | None
    sample: str | None
    batch: str | None
    instrument: str | None
    time: str | None
    attributes: dict[str, str]
    references: dict[str, str]


class Inspection(Result):
    spectra: list[InspectedSpectrum]
    notes: list[str]


def imported(intake: Intake, unchanged: int, notes: list[str], **rest: Any) -> Imported:
    added, overruled = intake.writer.added, intake.writer.overruled.values()
    notes = [*notes, *map(_overruled, islice(overruled, _MOST_NAMED))]
    if len(overruled) > _MOST_NAMED:
        notes.append(f"The same holds for {len(overruled) - _MOST_NAMED:,} more records.")
    if due := sorted({label_of(alarm.model) for alarm in intake.writer.alarms}):
        notes.append(f"Now due for revalidation: {some(due)}.")
    return Imported(
        spectra=added[Spectrum.kind],
        references=added[Reference.kind],
        materials=sum(added[kind] for kind in ("cell_bank", "lot", "batch", "sample", "material")),
        edges=added["edge"],
        statements=added["attribute"] + added["statement"],
        unchanged=unchanged,
        notes=notes,
        **rest,
    )


def _overruled(latest: Record) -> str:
    first = replace(latest, revision=1)
    change, remedy = ("withdrawn", "restore") if latest.withdrawn else ("corrected", "change")
    return (
        f"Not stored again: {name_of(first)} was {change} by {latest.by} "
        f"({latest.reason}), and stays so. To {remedy} it, correct {latest.kind}:{latest.id} "
        "with a reason."
    )


def notes_of(readings: list[Reading[Any]]) -> list[str]:
    return list(dict.fromkeys(note for reading in readings for note in reading.notes))


@operation("inspect", "POST /inspections 200", "analyst")
def inspect(workspace: Session | None, source: Files, **options: Unpack[FileOptions]) -> Inspection:
    """Show what an import would read, in file order, and store nothing."""
    settings = read_options(workspace, options)
    readings = [read_spectra(file, settings) for file in sources(source)]
    spectra = [
        InspectedSpectrum(
            row.id,
            row.axis_unit,
            row.axis.tolist(),
            row.values.tolist(),
            row.technique,
            row.sample,
            row.batch,
            row.instrument,
            row.time.isoformat() if row.time else None,
            dict(row.attributes),
            {r.analyte: f"{r.reported or r.value} {r.unit}" for r in row.references},
        )
        for reading in readings
        for row in reading.rows
    ]
    return Inspection(spectra, notes_of(readings))


def store_spectra(
    intake: Intake, reading: Reading[SpectrumRow], defaults: dict[str, str | None] | None = None
) -> Iterator[Spectrum]:
    """Store a file's spectra, then the references on their rows."""
    references: list[tuple[ReferenceRow, Reference]] = []
    for row, spectrum in intake.spectra(reading, defaults):
        for assay in row.references:
            reference = reference_of(intake, assay, spectrum.sample, id_of(spectrum.sample))
            references.append((assay, reference))
        yield spectrum
    store_references(intake, references, replicates=False)


@operation("import spectra", "POST /imports/spectra 200", "analyst")
def import_spectra(
    workspace: Session, source: Files, *, axis: Axis = None, **options: Unpack[ArrayOptions]
) -> Imported:
    """Import spectra from tables, instrument files or folders; in Python, from an array too.

    Example: spectrail import spectra runs.csv --technique raman --reference glucose=g/L
    """
    readings = spectra_in(workspace, source, axis, options)
    total = sum(len(reading.rows) for reading in readings)
    with workspace.writing() as writer:
        intake = Intake(writer)
        stored = (spectrum for reading in readings for spectrum in store_spectra(intake, reading))
        for done, _ in enumerate(stored, 1):
            if done % _ROWS_A_TICK == 0 or done == total:
                workspace.progress("Storing spectra", done, total)
        refuse_chance_ids(writer.records, intake.awaited)
        intake.finish()
    return imported(intake, intake.unchanged[Spectrum.kind], notes=notes_of(readings))


@operation("import references", "POST /imports/references 200", "analyst")
def import_references(
    workspace: Session,
    source: Files,
    *,
    tolerance: Annotated[
        str | timedelta, "How far in time from its spectrum a sample may be."
    ] = DEFAULT_TOLERANCE,
    batch: Annotated[str | None, "The batch of rows that name none."] = None,
    analytes: Annotated[Sequence[str] | str, "Take only these."] = (),
    **options: Unpack[ValueOptions],
) -> Imported:
    """Import assay results, wide or long, joined to spectra by sample id or else by time."""
    only = [analytes] if isinstance(analytes, str) else analytes
    settings = read_options(workspace, {**options, "analytes": only})
    readings = [read_references(file, settings) for file in sources(source)]
    with workspace.writing() as writer:
        intake = Intake(writer)
        joiner = Joiner(intake, seconds_in(tolerance), batch, ids_per_batch=settings.ids_per_batch)
        for reading in readings:
            joiner.store(reading)
        intake.finish()
    notes = [*notes_of(readings), *joiner.notes()]
    unmatched = list(dict.fromkeys(joiner.unmatched))
    return imported(intake, intake.unchanged[Reference.kind], notes, unmatched=unmatched)
