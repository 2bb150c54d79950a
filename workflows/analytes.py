"""Analytes, and the one value that a sample's assays give for one."""

import math
import statistics
from dataclasses import dataclass

from spectrail.errors import InputError, NotFoundError
from spectrail.kg.facts import Analyte, Reference
from spectrail.kg.phrases import suggest
from spectrail.kg.record import Key
from spectrail.kg.records import Records
from spectrail.kg.units import convert, convertible, unit_symbol
from spectrail.readers.headers import analyte_key, analyte_name
from spectrail.workflows.session import Session


@dataclass(frozen=True, slots=True)
class DeclaredAnalyte:
    name: str
    unit: str | None
    molar_mass: float | None


@dataclass(frozen=True, slots=True)
class Combined:
    value: float
    uncertainty: float | None
    method: str | None


def _named(records: Records, name: str) -> Analyte | None:
    return next((a for a in records.all(Analyte) if analyte_key(a.id) == analyte_key(name)), None)


def find_analyte(records: Records, name: str) -> Analyte:
    if analyte := _named(records, name):
        return analyte
    hint = suggest(name, (analyte.id for analyte in records.all(Analyte)))
    raise NotFoundError(
        f"No reference value is for {name!r}. {hint} "
        f"To import a column as one, add --reference '{name}=UNIT'."
    )


def declare_analyte(
    workspace: Session, name: str, *, unit: str | None = None, molar_mass: float | None = None
) -> DeclaredAnalyte:
    """Declare the unit of an analyte's sets, and its molar mass in g/mol."""
    if not name.strip():
        raise InputError("An analyte needs a name, such as glucose.")
    if molar_mass is not None and not 0 < molar_mass < math.inf:
        raise InputError(f"A molar mass of {molar_mass} g/mol is impossible. Give one above 0.")
    with workspace.writing() as writer:
        old = _named(writer.records, name) or Analyte(id=analyte_name(name))
        symbol = unit_symbol(unit, f"The analyte {name}") or old.unit
        mass = float(molar_mass) if molar_mass else old.molar_mass
        new = writer.add_version(Analyte(id=old.id, unit=symbol, molar_mass=mass))
    return DeclaredAnalyte(new.id, new.unit, new.molar_mass)


def assays_of(records: Records, material: Key, analyte: str) -> list[Reference]:
    """Return the results in force. A measurement outranks a nominal value."""
    found = [r for r in records.linking(material, Reference) if r.analyte == analyte]
    return [r for r in found if r.basis == "measured"] or found


def combine(assays: list[Reference], unit: str | None, molar_mass: float | None) -> Combined | None:
    """Return the mean of assays in `unit`, or None if any is censored or does not convert."""
    values, uncertainties = [], []
    for assay in assays:
        if assay.value is None or not (unit and assay.unit):
            return None
        if not convertible(assay.unit, unit, molar_mass):
            return None
        values.append(convert(assay.value, assay.unit, unit, molar_mass=molar_mass))
        if assay.uncertainty is not None:
            uncertainties.append(
                convert(assay.uncertainty, assay.unit, unit, molar_mass=molar_mass, difference=True)
            )
    if not values:
        return None
    # The standard error of the mean, unless the stated uncertainties imply a larger one.
    stated = [math.hypot(*uncertainties) / len(values)] if len(uncertainties) == len(values) else []
    scatter = [statistics.stdev(values) / math.sqrt(len(values))] if len(values) > 1 else []
    methods = ", ".join(sorted({assay.method for assay in assays if assay.method}))
    return Combined(statistics.fmean(values), max(stated + scatter, default=None), methods or None)


def as_reported(assay: Reference) -> str:
    text = assay.reported if assay.value is None else f"{assay.value:.12g}"
    return f"{text} {assay.unit or '(no unit)'}"
