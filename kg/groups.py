"""Cross-validation groups, from a SPARQL query over the lineage that the gate admitted."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

from pyoxigraph import RdfFormat, Store

from spectrail.errors import InputError
from spectrail.kg.phrases import some, suggest
from spectrail.kg.rdf import ntriples
from spectrail.kg.record import Key, id_of
from spectrail.kg.records import spell_kind
from spectrail.kg.rows import Row, SetGraph
from spectrail.kg.terms import DERIVED_FROM, PREFIXES, term
from spectrail.kg.vocabulary import named_queries

MIN_GROUPS = 3

_LINEAGE = {DERIVED_FROM, term("st:sample"), term("st:materialKind")}


@dataclass(frozen=True, slots=True)
class Grouping:
    claim: str
    labels: list[str]  # one for each row
    instruments: list[str] | None  # given only where the claim is a new instrument
    note: str  # what the figure does and does not show


class Groups:
    """The ways in which some rows of a set can be grouped."""

    def __init__(self, graph: SetGraph, rows: list[Row]) -> None:
        self.rows = rows
        # For each kind of ancestor or attribute, the names that each row has under it.
        self.names: dict[str, dict[Key, set[str]]] = defaultdict(lambda: defaultdict(set))
        for spectrum, material, kind in _material_ancestors(graph, rows):
            self.names[kind][spectrum].add(id_of(material))
        kinds = set(self.names)
        for row in rows:
            inherited = (a for key in row.materials for a in graph.lineage.attributes(key))
            attributes = [*row.spectrum.attributes.items(), *((a.name, a.value) for a in inherited)]
            if row.spectrum.instrument:
                attributes.append(("instrument", id_of(row.spectrum.instrument)))
            for name, value in attributes:
                if (kind := spell_kind(name)) not in kinds:
                    self.names[kind][row.spectrum.key].add(value)

    def labels(self, claim: str) -> list[str]:
        """Return connected components: rows that share a name, a sample or their values."""

        def ties(row: Row) -> Iterable[Hashable]:
            key = row.spectrum.key
            yield from ((claim, name) for name in self.names[claim][key])
            yield from (("sample", name) for name in self.names["sample"][key])
            yield row.spectrum.values

        components = _components([list(ties(row)) for row in self.rows])
        names: dict[int, set[str]] = defaultdict(set)
        for row, component in zip(self.rows, components, strict=True):
            names[component] |= self.names[claim][row.spectrum.key]
        label = {component: some(sorted(found), 3) for component, found in names.items()}
        return [label[component] for component in components]

    def all_names(self, kind: str) -> set[str]:
        return set().union(*self.names.get(kind, {}).values())

    def lacking(self, claim: str) -> list[str]:
        named = self.names.get(claim, {})
        return [row.spectrum.id for row in self.rows if not named.get(row.spectrum.key)]

    def count(self, claim: str) -> int:
        return 0 if self.lacking(claim) else len(set(self.labels(claim)))

    def grouping(self, claim: str | None) -> Grouping:
        """Group by a claim; by default by batch, or by sample where there are too few batches."""
        default = "batch" if claim is None and self.count("batch") >= MIN_GROUPS else "sample"
        claim = default if claim is None else spell_kind(claim)
        if claim not in self.names:
            raise InputError(
                f"No row has a {claim}, so the rows cannot be grouped by it. "
                f"{suggest(claim, self.names)} `spectrail import lineage` adds ancestors."
            )
        if lacking := self.lacking(claim):
            raise InputError(
                f"Rows {some(lacking)} have no {claim}, so they cannot be kept apart from their "
                f"siblings. Import their lineage, or {self._what_works()}."
            )
        instruments = None
        if claim == "instrument":
            instruments = [min(self.names[claim][row.spectrum.key]) for row in self.rows]
        labels = self.labels("sample" if instruments else claim)
        if (count := len(set(labels))) < MIN_GROUPS:
            raise InputError(
                f"Grouping by {claim} gives {count} group{'s' * (count != 1)} "
                f"({some(sorted(set(labels)))}), and honest folds need {MIN_GROUPS}. Rows that "
                f"share any {claim} or sample stay together. Add data, or {self._what_works()}."
            )
        if instruments and len(set(instruments)) < 2:
            raise InputError(
                f"Every row is from {instruments[0]}, so no instrument can be held out. "
                f"Add another instrument's spectra, or {self._what_works()}."
            )
        return Grouping(claim, labels, instruments, self._note(claim, count))

    def _what_works(self) -> str:
        counts = {claim: self.count(claim) for claim in ("lot", "batch", "sample")}
        works = [f"{claim} ({n} groups)" for claim, n in counts.items() if n >= MIN_GROUPS]
        return f"group by {' or '.join(works)}" if works else "measure more samples"

    def _note(self, claim: str, count: int) -> str:
        word = claim.replace("_", " ")
        if claim == "instrument":
            return "RMSECV is the error on a new sample measured on a new instrument."
        if claim != "sample":
            return f"RMSECV is the error on a new {word}, from {count} groups."
        batches = self.count("batch")
        why = (
            "no batch is known"
            if not batches
            else f"the rows form {batches} batch group{'s' * (batches != 1)}"
        )
        note = (
            f"RMSECV is the error on a new sample, from {count} groups. It does not show the "
            f"error on a new batch, day or instrument ({why})."
        )
        if count == len(self.rows):
            note += (
                " Each group is one row, so if rows are replicates or share a run, it is as "
                "flattering as random folds: import their sample and batch."
            )
        return note


def _material_ancestors(graph: SetGraph, rows: list[Row]) -> list[tuple[Key, Key, str]]:
    store = Store()
    lineage = (triple for triple in graph.about(rows) if triple[1] in _LINEAGE)
    store.load(ntriples(lineage), RdfFormat.N_TRIPLES, lenient=True)
    solutions: Any = store.query(named_queries()["material-ancestors"], prefixes=PREFIXES)
    start = len(graph.base)
    return [(s.value[start:], m.value[start:], kind.value) for s, m, kind in solutions]


def _components(ties: list[list[Hashable]]) -> list[int]:
    """Return for each row the first row that a chain of shared ties joins it to."""
    root = list(range(len(ties)))

    def find(row: int) -> int:
        while root[row] != row:
            root[row] = row = root[root[row]]
        return row

    first: dict[Hashable, int] = {}
    for row, own in enumerate(ties):
        for tie in own:
            low, high = sorted((find(first.setdefault(tie, row)), find(row)))
            root[high] = low
    return [find(row) for row in range(len(ties))]
