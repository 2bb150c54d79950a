"""The one value that a sample's assays give for an analyte."""

import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass

from spectrail.kg.ledger.reader import Records
from spectrail.kg.records.base import Key
from spectrail.kg.records.facts import Reference
from spectrail.kg.vocabulary.units import convert, convertible


@dataclass(frozen=True, slots=True)
class Combined:
    value: float
    uncertainty: float | None
    method: str | None


def assays_of(records: Records, material: Key, analyte: str) -> list[Reference]:
    """Return the results in force."""
    return best_of(records.linking(material, Reference), analyte)


def best_of(results: Iterable[Reference], analyte: str) -> list[Reference]:
    """A measurement outranks a nominal value."""
    found = [result for result in results if result.analyte == analyte]
    return [result for result in found if result.basis == "measured"] or found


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
