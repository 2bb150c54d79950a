"""Walking material lineage in the ledger, without the index."""

from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter

from spectrail.errors import ConflictError
from spectrail.kg.facts import Attribute, Batch, Edge, OtherMaterial
from spectrail.kg.record import Key, id_of, kind_of
from spectrail.kg.records import Records


class Lineage:
    """The edges in force, read once for each material that is asked about."""

    def __init__(self, records: Records) -> None:
        self._records = records
        self._edges: dict[Key, list[Edge]] = {}
        self._ancestors: dict[Key, list[Key]] = {}
        self._attributes: dict[Key, list[Attribute]] = {}

    def edges(self, material: Key) -> list[Edge]:
        """Return the edges to a material's parents."""
        if material not in self._edges:
            self._edges[material] = self._records.linking(material, Edge)
        return self._edges[material]

    def ancestors(self, material: Key) -> list[Key]:
        """Return a material and all that it derives from, nearest first."""
        if material not in self._ancestors:
            found, seen = [material], {material}
            for key in found:
                parents = sorted({edge.parent for edge in self.edges(key)} - seen)
                found += parents
                seen.update(parents)
            self._ancestors[material] = found
        return self._ancestors[material]

    def kind(self, material: Key) -> str:
        kind = kind_of(material)
        if kind == OtherMaterial.kind:
            return self._records.get(material, OtherMaterial).category
        return kind

    def batch(self, sample: Key) -> str | None:
        """Return the id of the nearest batch."""
        batches = (key for key in self.ancestors(sample) if kind_of(key) == Batch.kind)
        return next(map(id_of, batches), None)

    def attributes(self, material: Key) -> list[Attribute]:
        if material not in self._attributes:
            self._attributes[material] = self._records.linking(material, Attribute)
        return self._attributes[material]


def refuse_cycles(records: Records, children: Iterable[Key], place: str) -> None:
    """Raise if any of these materials is now its own ancestor."""
    lineage, parents, waiting = Lineage(records), {}, list(children)
    while waiting:
        if (key := waiting.pop()) not in parents:
            parents[key] = [edge.parent for edge in lineage.edges(key)]
            waiting += parents[key]
    try:
        TopologicalSorter(parents).prepare()
    except CycleError as error:
        cycle = " → ".join(id_of(key) for key in reversed(error.args[1]))
        raise ConflictError(
            f"{place}: the lineage would have a cycle ({cycle}), but a material cannot derive "
            "from itself. Nothing was stored. Check which one is the parent."
        ) from None
