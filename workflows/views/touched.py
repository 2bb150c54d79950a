"""The sets, models and validations that rest on a record.

They are found by walking up from each of them, so the predictions below them are never read.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice

from spectrail.kg.derived import CalibrationSet, Model, Prediction
from spectrail.kg.facts import Instrument, Material, Spectrum
from spectrail.kg.governance import Validation
from spectrail.kg.lineage import Lineage
from spectrail.kg.record import KINDS, Key, R, Record, kind_of
from spectrail.kg.records import Records
from spectrail.workflows.corrections import touched_from
from spectrail.workflows.impact import suspects_of
from spectrail.workflows.views.paging import children

MOST_SPECTRA = 500


@dataclass(frozen=True, slots=True)
class Touched:
    of: list[Record]
    sets: list[CalibrationSet]
    models: list[Model]
    validations: list[Validation]
    predictions: list[Prediction]  # on the spectra that derive from it, whatever the model
    more_spectra: bool  # only the latest of those spectra were read


def is_material(key: Key) -> bool:
    return issubclass(KINDS[kind_of(key)], Material)


def resting_on(records: Records, suspects: Collection[Key], *types: type[R]) -> list[R]:
    lineage = Lineage(records)

    @cache
    def rests(key: Key) -> bool:
        if is_material(key):
            return any(ancestor in suspects for ancestor in lineage.ancestors(key))
        return key in suspects or any(map(rests, records.load(key).inputs()))

    return [r for kind in types for r in records.every(kind) if any(map(rests, r.inputs()))]


def _spectra_below(records: Records, suspects: Collection[Key]) -> Iterator[Key]:
    waiting, seen = list(suspects), set(suspects)
    while waiting:
        if kind_of(key := waiting.pop()) == Spectrum.kind:
            yield key
        elif is_material(key) or kind_of(key) == Instrument.kind:
            below = [s.key for s in records.ever_linking(key, Spectrum, MOST_SPECTRA + 1)]
            below += children(records, key)
            waiting += (child for child in below if child not in seen)
            seen.update(below)


def touched(records: Records, id: str) -> Touched:
    """Agrees with `impact` on what it lists."""
    suspects = suspects_of(records, id)
    keys = set(map(touched_from, suspects))
    kinds: tuple[type[Record], ...] = (CalibrationSet, Model, Validation)
    found = resting_on(records, keys, *kinds)
    spectra = list(islice(_spectra_below(records, keys), MOST_SPECTRA + 1))
    return Touched(
        suspects,
        [record for record in found if isinstance(record, CalibrationSet)],
        [record for record in found if isinstance(record, Model)],
        [record for record in found if isinstance(record, Validation)],
        [p for key in spectra for p in records.ever_linking(key, Prediction, MOST_SPECTRA)],
        len(spectra) > MOST_SPECTRA,
    )
