"""Importing spectra and reference values. One call is one transaction."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import Any

from spectrail.kg.facts import Reference, Sample, Spectrum
from spectrail.kg.phrases import some
from spectrail.kg.record import Key, id_of
from spectrail.readers import (
    Reading,
    ReadOptions,
    ReferenceRow,
    SpectrumRow,
    read_references,
    read_spectra,
)
from spectrail.workflows.assays import bulk_material, known_sample, reference_of, store_references
from spectrail.workflows.intake import Intake, sources, spectra_in
from spectrail.workflows.matching import DEFAULT_TOLERANCE, Match, Timeline, drawn_when, seconds_in
from spectrail.workflows.monitoring import watch_samples
from spectrail.workflows.session import Session

_ROWS_A_TICK = 500


@dataclass(frozen=True, slots=True)
class Unmatched:
    place: str
    sample: str
    reason: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Imported:
    """What an import added. `unchanged` counts the file's own rows that were there already."""

    spectra: int
    references: int
    materials: int
    edges: int
    unchanged: int
    unmatched: list[Unmatched] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class InspectedSpectrum:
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


@dataclass(frozen=True, slots=True)
class Inspection:
    spectra: list[InspectedSpectrum]
    notes: list[str]


def imported(intake: Intake, unchanged: int, **rest: Any) -> Imported:
    added = intake.writer.added
    return Imported(
        spectra=added[Spectrum.kind],
        references=added[Reference.kind],
        materials=sum(added[kind] for kind in ("cell_bank", "lot", "batch", "sample", "material")),
        edges=added["edge"],
        unchanged=unchanged,
        **rest,
    )


def notes_of(readings: list[Reading[Any]]) -> list[str]:
    return list(dict.fromkeys(note for reading in readings for note in reading.notes))


def inspect(source: Any, **options: Any) -> Inspection:
    """Say what an import would read, in file order. It needs no workspace."""
    settings = ReadOptions(**{name: value for name, value in options.items() if value is not None})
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


def import_spectra(
    workspace: Session, source: Any, *, axis: Any = None, **options: Any
) -> Imported:
    """Import files, folders, a data frame, or an array of values on `axis`.

    `options` are those of `spectrail.readers.ReadOptions`, and `batch` and `instrument`. With an
    array, `id`, `sample`, `batch`, `instrument` and `time` give one value, or one for each row.
    """
    readings = spectra_in(workspace, source, axis, options)
    total = sum(len(reading.rows) for reading in readings)
    with workspace.writing() as writer:
        intake = Intake(writer)
        stored = (spectrum for reading in readings for spectrum in store_spectra(intake, reading))
        for done, _ in enumerate(stored, 1):
            if done % _ROWS_A_TICK == 0 or done == total:
                workspace.progress("Storing spectra", done, total)
        intake.begin(None)
        watch_samples(writer, intake.newly_referenced)
    return imported(intake, intake.unchanged[Spectrum.kind], notes=notes_of(readings))


def import_references(
    workspace: Session,
    source: Any,
    *,
    tolerance: str | timedelta = DEFAULT_TOLERANCE,
    batch: str | None = None,
    **options: Any,
) -> Imported:
    """Import assay results, wide or long, from files or a data frame.

    A row joins its sample by id. A row with a time and no known sample joins the nearest spectrum
    of its batch within `tolerance`; `batch` serves for rows that name none.
    """
    settings = workspace.read_options(options)
    readings = [read_references(file, settings) for file in sources(source)]
    with workspace.writing() as writer:
        joiner = _Joiner(Intake(writer), seconds_in(tolerance), batch)
        for reading in readings:
            joiner.intake.begin(reading.source)
            store_references(joiner.intake, joiner.join(reading.rows), replicates=True)
        joiner.intake.begin(None)
        watch_samples(writer, joiner.intake.newly_referenced)
    return imported(
        joiner.intake,
        joiner.intake.unchanged[Reference.kind],
        unmatched=list(dict.fromkeys(joiner.unmatched)),
        notes=notes_of(readings) + list(joiner.notes()),
    )


class _Joiner:
    """Finds the material that each result belongs to."""

    def __init__(self, intake: Intake, tolerance: float, batch: str | None) -> None:
        self.intake, self.tolerance, self.batch = intake, tolerance, batch
        self.unmatched: list[Unmatched] = []
        self._new_samples: dict[str, None] = {}
        self._gaps: dict[str, float] = {}

    @cached_property
    def _timeline(self) -> Timeline:
        return Timeline(self.intake.writer.records)

    def join(self, rows: list[ReferenceRow]) -> Iterator[tuple[ReferenceRow, Reference]]:
        timed: list[tuple[ReferenceRow, str, Match]] = []
        for row in rows:
            batch, when = row.batch or self.batch, drawn_when(row)
            sample = known_sample(self.intake, row.sample) if row.sample else None
            match = self._timeline.nearest(row, batch) if when and not sample else None
            name = row.sample or f"{batch or 'run'}@{when}"
            if match and abs(match.gap_seconds) <= self.tolerance:
                timed.append((row, name, match))
            elif match or (when and not row.sample):
                self.unmatched.append(Unmatched(row.place, name, self._why_not(match, batch)))
            elif row.sample:
                yield row, self._by_sample(row, sample, row.sample, batch)
            else:
                material = bulk_material(self.intake, batch or "")
                yield row, reference_of(self.intake, row, material, material.replace("/", ":", 1))
        yield from self._by_time(timed)

    def _by_sample(
        self, row: ReferenceRow, sample: Key | None, id: str, batch: str | None
    ) -> Reference:
        if sample is None:
            sample = self.intake.ensure(Sample, id)
            self._new_samples[id] = None
        if batch:
            self.intake.place_in_batch(sample, batch, row.place)
        return reference_of(self.intake, row, sample, id_of(sample))

    def _by_time(
        self, timed: list[tuple[ReferenceRow, str, Match]]
    ) -> Iterator[tuple[ReferenceRow, Reference]]:
        # Two draws are not replicates, so a spectrum takes only the nearer one.
        nearest: dict[tuple[Key, str], float] = {}
        for row, _, match in sorted(timed, key=lambda item: abs(item[2].gap_seconds)):
            nearest.setdefault((match.spectrum.key, row.analyte.casefold()), match.gap_seconds)
        for row, name, match in timed:
            spectrum, gap = match.spectrum, match.gap_seconds
            if nearest[spectrum.key, row.analyte.casefold()] != gap:
                reason = f"another sample is nearer to its nearest spectrum, {spectrum.id}"
                self.unmatched.append(Unmatched(row.place, name, reason))
                continue
            self._gaps[name] = abs(gap)
            joined = {"matched": spectrum.key, "gap_seconds": gap, "lab_sample": row.sample}
            yield row, reference_of(self.intake, row, spectrum.sample, name, **joined)

    def _why_not(self, match: Match | None, batch: str | None) -> str:
        if match is None:
            scope = f" of batch {batch}" if batch else ""
            return f"no spectrum{scope} has such a time; import the spectra, then this file again"
        return (
            f"the nearest spectrum, {match.spectrum.id}, is {_duration(abs(match.gap_seconds))} "
            f"away, and the tolerance is {_duration(self.tolerance)}; check the time zone, "
            "or widen --tolerance"
        )

    def notes(self) -> Iterator[str]:
        if self._gaps:
            yield (
                f"{len(self._gaps)} samples joined a spectrum by time, within "
                f"{_duration(self.tolerance)}. The largest gap is "
                f"{_duration(max(self._gaps.values()))}."
            )
        if self._new_samples:
            yield f"No spectrum is stored yet for the samples {some(self._new_samples)}."


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.3g} s"
    return f"{seconds / 60:.3g} min" if seconds < 7200 else f"{seconds / 3600:.4g} h"
