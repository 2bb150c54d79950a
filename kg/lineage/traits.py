"""What a spectrum or an assay shares with others: its ancestors, equipment and attributes."""

from collections.abc import Iterator

from spectrail.kg.ledger.reader import spell_kind
from spectrail.kg.lineage.relations import Lineage
from spectrail.kg.records.base import id_of
from spectrail.kg.records.facts import Quantity, Spectrum

Traits = dict[str, frozenset[str]]


def traits_of(lineage: Lineage, record: Spectrum | Quantity) -> Traits:
    """Return the values under each name, as in {"lot": {"M1", "F2"}, "operator": {"night"}}."""
    found: Traits = {}
    for name, value in _pairs(lineage, record):
        found[spell_kind(name)] = found.get(spell_kind(name), frozenset()) | {value}
    return found


def _pairs(lineage: Lineage, record: Spectrum | Quantity) -> Iterator[tuple[str, str]]:
    yield from getattr(record, "attributes", {}).items()
    if isinstance(record, Spectrum) and record.instrument:
        yield "instrument", id_of(record.instrument)
    for key in lineage.ancestors(
        record.sample if isinstance(record, Spectrum) else record.material
    ):
        yield lineage.kind(key), id_of(key)
        yield from ((fact.name, fact.value) for fact in lineage.attributes(key))
