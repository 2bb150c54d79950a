"""The sets, models and validations that rest on a record.

They are found by walking up from each of them, so the predictions below are never read.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

from spectrail.kg.derived import CalibrationSet, Model
from spectrail.kg.facts import Material
from spectrail.kg.governance import Validation
from spectrail.kg.lineage import Lineage
from spectrail.kg.record import KINDS, Key, R, Record, kind_of
from spectrail.kg.records import Records
from spectrail.workflows.corrections import touched_from
from spectrail.workflows.impact import _suspects


@dataclass(frozen=True, slots=True)
class Touched:
    of: list[Record]
    sets: list[CalibrationSet]
    models: list[Model]
    validations: list[Validation]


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


def touched(records: Records, id: str) -> Touched:
    """Agrees with `impact` on what it lists."""
    suspects = _suspects(records, id)
    keys = set(map(touched_from, suspects))
    kinds: tuple[type[Record], ...] = (CalibrationSet, Model, Validation)
    found = resting_on(records, keys, *kinds)
    return Touched(
        suspects,
        [record for record in found if isinstance(record, CalibrationSet)],
        [record for record in found if isinstance(record, Model)],
        [record for record in found if isinstance(record, Validation)],
    )
