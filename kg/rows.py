"""A set's rows with all that surrounds them: what the gate judges and folds are built from."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from spectrail.kg.derived import CalibrationSet, DerivedReference
from spectrail.kg.facts import Batch, Quantity, Spectrum, Statement
from spectrail.kg.lineage import Lineage
from spectrail.kg.rdf import describe
from spectrail.kg.record import Key, Record, kind_of
from spectrail.kg.records import Records, decode
from spectrail.kg.terms import TYPE, Triple, literal, term
from spectrail.kg.units import find_unit


@dataclass(frozen=True, slots=True)
class Row:
    spectrum: Spectrum
    references: list[Quantity]
    materials: list[Key]  # its sample, then the sample's ancestors
    nodes: list[Key]  # every node that a rule about this row can touch


class SetGraph:
    """The pinned spectra and references of a set, with their lineage as it stands."""

    def __init__(
        self, records: Records, calibration_set: CalibrationSet, unstored: Iterable[Record] = ()
    ) -> None:
        self._unstored = {record.key: record for record in unstored}
        self.set = calibration_set
        self.base = records.base
        self.lineage = Lineage(records)
        self.triples: dict[Key, list[Triple]] = {}
        self._records = records
        references: dict[Key, list[Quantity]] = defaultdict(list)
        for key in calibration_set.references:
            reference = self._pin(key)
            assert isinstance(reference, Quantity)
            references[reference.material].append(reference)
            self._require_unit(reference)
        self.rows = [self._row(key, references) for key in calibration_set.spectra]
        if any(kind_of(key) == Batch.kind for key in self.triples):
            for key in calibration_set.spectra:
                self._state(key, "st:needsBatch", literal(True))

    def _pin(self, key: Key) -> Record:
        """Describe an exact revision, and say if it has been superseded."""
        entries = [] if key in self._unstored else self._records.entries_from(key)
        record = decode(entries[0]) if entries else self._unstored[key]
        self.triples[key] = describe(record, self.base)
        if len(entries) > 1 and not record.versioned:
            self._state(key, "prov:invalidatedAtTime", literal(decode(entries[1]).at))
        return record

    def _state(self, key: Key, predicate: str, value: str) -> None:
        self.triples[key].append((f"<{self.base}{key}>", term(predicate), value))

    def _require_unit(self, reference: Quantity) -> None:
        if self.set.unit and reference.unit:
            self._state(reference.key, "st:requiredFamily", f"<{find_unit(self.set.unit).family}>")
            self._state(reference.key, "st:requiredUnit", literal(self.set.unit))

    def _surround(self, key: Key) -> None:
        """Describe a material or instrument with its edges and attributes."""
        if key in self.triples:
            return
        triples = describe(self._records.load(key), self.base)
        claims: list[Record] = [*self.lineage.edges(key), *self.lineage.attributes(key)]
        claims += (s for s in self._records.linking(key, Statement) if s.subject == key)
        self.triples[key] = triples + [t for claim in claims for t in claim.claims(self.base)]

    def _row(self, key: Key, references: dict[Key, list[Quantity]]) -> Row:
        spectrum = self._pin(key)
        assert isinstance(spectrum, Spectrum)
        materials = self.lineage.ancestors(spectrum.sample)
        nodes = [*materials, *filter(None, [spectrum.instrument])]
        for node in nodes:
            self._surround(node)
        self.triples[key].append((f"<{self.base}{key}>", TYPE, term("st:CalibrationRow")))
        self._state(key, "st:analyte", literal(self.set.analyte))
        self._state(key, "st:requiredAxis", literal(self.set.axis))
        if self.set.axis_unit:
            self._state(key, "st:requiredAxisUnit", f"<{find_unit(self.set.axis_unit).iri}>")
        own = references.get(spectrum.sample, [])
        for reference in own:
            self._state(key, "st:reference", f"<{self.base}{reference.key}>")
            assays = reference.assays if isinstance(reference, DerivedReference) else ()
            for assay in assays:
                self._pin(assay)
            nodes += [reference.key, *assays]
        return Row(spectrum, own, materials, [key, *nodes])

    def about(self, rows: list[Row]) -> list[Triple]:
        """Return the triples of every node that these rows touch."""
        nodes = dict.fromkeys(node for row in rows for node in row.nodes)
        return [triple for node in nodes for triple in self.triples[node]]
