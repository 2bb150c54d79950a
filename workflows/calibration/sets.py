"""Freezing a selection of spectra with their references."""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Annotated, TypeVar

from msgspec.structs import replace

from spectrail.errors import InputError, NotFoundError
from spectrail.kg.ledger.reader import Records
from spectrail.kg.ledger.writer import Writer
from spectrail.kg.lineage.assays import assays_of, combine
from spectrail.kg.records.base import Key, id_of
from spectrail.kg.records.derived import CalibrationSet, DerivedReference
from spectrail.kg.records.facts import Analyte, Quantity, Reference, Spectrum
from spectrail.kg.vocabulary.units import convertible, find_unit, unit_symbol
from spectrail.workflows.data.analytes import find_analyte
from spectrail.workflows.declaring.operation import operation
from spectrail.workflows.declaring.options import NewName, Query, Where
from spectrail.workflows.declaring.parameters import Offer
from spectrail.workflows.declaring.refusals import check_name
from spectrail.workflows.queries.querying import query as run_query, query_text
from spectrail.workflows.queries.selection import conditions, select_spectra
from spectrail.workflows.results import Result
from spectrail.workflows.session import Session

Versioned = TypeVar("Versioned", CalibrationSet, DerivedReference)


class SetSummary(Result, kw_only=True):
    name: str
    version: int
    iri: str
    analyte: str
    unit: str | None
    rows: int
    references: int
    created: bool  # False when the latest version already held exactly this


@dataclass(frozen=True, slots=True)
class Choice:
    """How a set's spectra were chosen."""

    where: tuple[str, ...]
    query: str | None
    referenced_only: bool


@operation("set create", "POST /sets/{name}/versions", "analyst", slow=True)
def create_set(
    workspace: Session,
    name: Annotated[NewName, Offer(metavar="SET")],
    *,
    analyte: Annotated[str, "What the references measure.", Offer(kind="analyte")],
    where: Annotated[Where, Offer(label="Which spectra")] = None,
    query: Annotated[Query | None, "A SPARQL SELECT of ?spectrum, or a file with one."] = None,
    unit: Annotated[str | None, "Else the analyte's, else the commonest."] = None,
    referenced_only: Annotated[bool, "Leave out spectra with no reference."] = False,
) -> SetSummary:
    """Freeze spectra with their references, as a set or its next version.

    Example: spectrail set create calibration --analyte glucose --where split=train
    """
    check_name(name, "set")
    view = workspace.frozen()
    choice = Choice(
        tuple(map(str, conditions(where))),
        None if query is None else query_text(query),
        referenced_only,
    )
    declared = find_analyte(view.records, analyte)
    symbol = unit_symbol(unit, "The set's unit")
    spectra = chosen_spectra(view, choice, declared, strict=True)
    draft, derived = draft_set(view.records, name, spectra, declared, symbol)
    with workspace.writing() as writer:
        stored = {reference.key: _store(writer, reference).key for reference in derived}
        references = tuple(stored.get(key, key) for key in draft.references)
        record = replace(draft, references=references, **asdict(choice))
        latest = writer.records.current(CalibrationSet, name)
        # Neither the time nor the software makes a new version of equal content.
        same = latest and replace(latest.content(), seen=record.seen, software="") == record
        if not (latest and same):
            latest = _store(writer, record)
    return SetSummary(
        name=name,
        version=latest.revision,
        iri=workspace.records.iri(latest.key),
        analyte=declared.id,
        unit=latest.unit,
        rows=len(latest.spectra),
        references=len(latest.references),
        created=not same,
    )


def _store(writer: Writer, record: Versioned) -> Versioned:
    latest = writer.records.current(type(record), record.id)
    if latest and replace(latest.content(), software="") == record:
        return latest
    return writer.add_version(replace(record, software=writer.software()))


def chosen_spectra(
    workspace: Session, choice: Choice, analyte: Analyte, *, strict: bool = False
) -> list[Spectrum]:
    spectra = select_spectra(workspace, choice.where, strict=strict)
    if choice.query is not None:
        queried = _queried(workspace, choice.query)
        spectra = [spectrum for spectrum in spectra if spectrum.key in queried]
    if choice.referenced_only:
        spectra = [s for s in spectra if assays_of(workspace.records, s.sample, analyte.id)]
    if not spectra:
        raise NotFoundError("No spectrum is left for the set. Widen the selection.")
    return spectra


def draft_set(
    records: Records, name: str, spectra: list[Spectrum], analyte: Analyte, unit: str | None
) -> tuple[CalibrationSet, list[DerivedReference]]:
    """Return a set of these spectra and the derived references that it needs, all unstored."""
    samples = sorted({spectrum.sample for spectrum in spectra})
    assays = [found for key in samples if (found := assays_of(records, key, analyte.id))]
    unit, references = set_references(assays, unit, analyte)
    axis, axis_unit = Counter((s.axis, s.axis_unit) for s in spectra).most_common(1)[0][0]
    draft = CalibrationSet(
        id=name,
        analyte=analyte.id,
        unit=unit,
        axis=axis,
        axis_unit=axis_unit,
        seen=records.seen,
        spectra=tuple(spectrum.key for spectrum in sorted(spectra, key=lambda s: s.id)),
        references=tuple(reference.key for reference in references),
        software="",
    )
    return draft, [r for r in references if isinstance(r, DerivedReference)]


def set_references(
    assays: list[list[Reference]], unit: str | None, analyte: Analyte
) -> tuple[str | None, list[Quantity]]:
    """Return a set's unit and its references, from the assays of each sample."""
    unit = unit or analyte.unit or _usual_unit(assays)
    discordant = _discordant(assays, unit, analyte)
    return unit, [
        reference
        for at, group in enumerate(assays)
        for reference in (group if at in discordant else row_references(group, unit, analyte))
    ]


def _queried(workspace: Session, text: str) -> set[Key]:
    answer = run_query(workspace, text)
    variables = answer.get("head", {}).get("vars")
    if not variables:
        raise InputError("A set's query must be a SELECT, such as SELECT ?spectrum WHERE { … }.")
    variable = "spectrum" if "spectrum" in variables else variables[0]
    values = {row[variable]["value"] for row in answer["results"]["bindings"] if variable in row}
    prefix = workspace.records.iri(f"{Spectrum.kind}/")
    if stray := sorted(value for value in values if not value.startswith(prefix)):
        raise InputError(
            f"The query's ?{variable} gives {stray[0]}, which is not a spectrum. "
            "Select spectra as ?spectrum."
        )
    return {value.removeprefix(workspace.base) for value in values}


def _usual_unit(assays: list[list[Reference]]) -> str | None:
    """Return the commonest unit of the commonest family."""
    units = Counter(assay.unit for group in assays for assay in group if assay.unit)
    families: Counter[str] = Counter()
    for unit, count in units.items():
        families[find_unit(unit).family] += count
    return max(sorted(units), key=lambda u: (families[find_unit(u).family], units[u]), default=None)


def _discordant(assays: list[list[Reference]], unit: str | None, analyte: Analyte) -> set[int]:
    """Return the groups whose mean would mean nothing. They stay apart, for the gate to reject."""
    if not any(group[1:] for group in assays):
        return set()
    values = [
        [found.value for assay in group if (found := combine([assay], unit, analyte.molar_mass))]
        for group in assays
    ]
    means = [statistics.fmean(own) for own in values if own]
    floor = (max(means, default=0) - min(means, default=0)) / 4
    return {
        at
        for at, own in enumerate(values)
        if own and max(own) - min(own) > max(floor, max(map(abs, own)) * 2 / 3)
    }


def row_references(
    assays: list[Reference], unit: str | None, analyte: Analyte
) -> Sequence[Quantity]:
    """Return one reference where assays combine, and else all of them for the gate to judge."""
    by_molar_mass = not all(convertible(assay.unit, unit) for assay in assays)
    combined = combine(assays, unit, analyte.molar_mass) if by_molar_mass or assays[1:] else None
    if combined is None:
        return assays
    derived = DerivedReference(
        id=f"{id_of(assays[0].material)}:{analyte.id}:in {unit}",
        material=assays[0].material,
        analyte=analyte.id,
        value=combined.value,
        unit=unit,
        method=combined.method,
        uncertainty=combined.uncertainty,
        basis=assays[0].basis,
        measured_at=max((a.measured_at for a in assays if a.measured_at), default=None),
        assays=tuple(assay.key for assay in assays),
        molar_mass_from=analyte.key if by_molar_mass else None,
        software="",
    )
    return [derived]
