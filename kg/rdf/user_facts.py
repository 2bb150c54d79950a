"""Source facts from a user's RDF. Models, predictions and approvals can never enter this way."""

import math
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from functools import cache
from urllib.parse import unquote

from pyoxigraph import BlankNode, Literal, NamedNode, Quad

from spectrail.errors import InputError
from spectrail.kg.ledger.reader import Records, spell_kind
from spectrail.kg.rdf.turtle import Graph, Node
from spectrail.kg.rdf.user_nodes import Naming, long_id
from spectrail.kg.rdf.user_terms import (
    is_term,
    links_from_older_members,
    prefix_records,
    term_records,
)
from spectrail.kg.records.base import KINDS, Key, Record, id_of, kind_of, label_of, make_key
from spectrail.kg.records.facts import (
    ASSAY_EQUIPMENT,
    MATERIALS,
    Analyser,
    Attribute,
    Edge,
    Instrument,
    OtherMaterial,
    ReagentLot,
    Reference,
    Run,
    Statement,
    Term,
    Vessel,
    is_material,
)
from spectrail.kg.vocabulary.shipped import check_terms, iris_in
from spectrail.kg.vocabulary.terms import (
    PREFIXES,
    SAME_AS,
    TYPE,
    expand,
    is_users,
    local_name,
    shorten,
    term,
)
from spectrail.kg.vocabulary.units import unit_symbol
from spectrail.messages import call, some

_NODE_KINDS = [
    *(*MATERIALS, OtherMaterial.kind, Instrument.kind, Vessel.kind, Run.kind),
    *ASSAY_EQUIPMENT,
]
_TYPES = {KINDS[kind].classes[0]: KINDS[kind] for kind in (Reference.kind, *_NODE_KINDS)}
_ASSAY_LINKS: dict[str, type[Record]] = {"st:analyser": Analyser, "st:reagentLot": ReagentLot}
# What an export adds to every node; the import stamps its own.
_BOOKKEEPING = {"st:id", "st:recordedAt", "st:recordedBy", "st:sourceFile", "st:materialKind"}
_PROV_STATEMENTS = {"prov:wasGeneratedBy", "prov:used", "prov:startedAtTime", "prov:endedAtTime"}
_REFERENCE_TERMS = _BOOKKEEPING | {
    *("rdf:type", "prov:wasDerivedFrom", "st:measuredOn", "st:analyte", "qudt:value"),
    *("qudt:hasUnit", "st:unitSymbol", "st:unitFamily", "st:method", "st:uncertainty"),
    *("st:basis", "st:measuredAt", "owl:sameAs", *_ASSAY_LINKS),
}


class FactReader:
    def __init__(
        self,
        records: Records,
        quads: list[Quad],
        prefixes: Mapping[str, str],
        name: str,
        analyte: Callable[[str], str],
    ) -> None:
        self.notes: list[str] = []
        self._records, self._name, self._analyte = records, name, analyte
        slip, right = (
            NamedNode(expand("prov:derivedFrom")),
            NamedNode(expand("prov:wasDerivedFrom")),
        )
        if any(quad.predicate == slip for quad in quads):
            self.notes.append("PROV-O has no prov:derivedFrom; it was read as prov:wasDerivedFrom.")
            quads = [Quad(q.subject, right, q.object) if q.predicate == slip else q for q in quads]
        check_terms(iris := iris_in(quads), name)
        self._prefixes = list(prefix_records(prefixes, iris))
        self._graph = Graph(quads)
        self._axioms = cache(records.axioms)
        self._new_terms: list[Term] = []
        self._unstored_classes: set[str] = set()

    def facts(self) -> Iterator[tuple[str, Record]]:
        """Yield each record with its place, terms and nodes first. Store each before the next."""
        yield from ((self._name, prefix) for prefix in self._prefixes)
        for node, record in self._records_by_node():
            if isinstance(record, Statement):
                if record.term:
                    yield from self._term(Term(id=id_of(record.term)))
                # An earlier release stored the same triple without the look-ups that it has now.
                record = next(iter(self._records.history(Statement, record.id)), record)
            yield from (
                self._term(record) if isinstance(record, Term) else [(self._place(node), record)]
            )
        for link in links_from_older_members(self._records, self._new_terms):
            yield self._name, link

    def _term(self, record: Term) -> Iterator[tuple[str, Record]]:
        if not self._records.history(Term, record.id):
            self._new_terms.append(record)
            yield self._name, record

    def _records_by_node(self) -> Iterator[tuple[Node, Record]]:
        graph, passed_over = self._graph, set[str]()
        terms = {node: None for node in graph.nodes if is_term(graph, node)}
        for node in terms:
            yield from ((node, record) for record in term_records(graph, node, passed_over))
        types = {node: self._types(node) for node in graph.nodes if node not in terms}
        for link, record_type in _ASSAY_LINKS.items():
            used = (node for _, node in graph.pairs(link) if not isinstance(node, Literal))
            types |= {node: [record_type] for node in used if not types.get(node)}
        self._naming = Naming(self._records, graph, types, self._stated_id, self._refuse)
        for node in types:
            if types[node] and types[node][0] is not Reference:
                yield node, self._node(node)
        foreign = []
        for node in types:
            if types[node] and types[node][0] is Reference:
                yield from ((node, record) for record in self._reference(node))
            elif self._key(node) or graph.values(node, "prov:wasDerivedFrom"):
                yield from ((node, record) for record in self._statements(node))
            elif node not in self._naming.keys or graph.nodes[node].keys() != {SAME_AS[1:-1]}:
                foreign.append(str(node))
        yield from self._naming.aliases()
        if len(foreign) == len(types) and not terms:
            raise InputError(
                f"{self._name} has no node of a class that can be imported. Type its nodes as "
                f"{', '.join(_TYPES)}, or as classes that are rdfs:subClassOf one of those."
            )
        self._note(foreign, passed_over)

    def _note(self, foreign: list[str], passed_over: set[str]) -> None:
        if foreign:
            self.notes.append(f"Passed over, as they have no st: class: {some(foreign)}.")
        if passed_over:
            self.notes.append(
                f"Passed over on classes and properties: {some(sorted(passed_over))}."
            )
        if self._unstored_classes:
            classes = some(sorted(self._unstored_classes))
            self.notes.append(f"Reference values are stored without their classes {classes}.")
        if apart := [
            f"{node} is {label_of(key)}"
            for node, key in self._naming.keys.items()
            if id_of(key) == long_id(node.value) != local_name(node.value)
        ]:
            self.notes.append(
                f"Kept apart from other nodes whose IRIs end alike: {some(apart)}. "
                "A shared st:id, or owl:sameAs, makes a new IRI one node with another."
            )

    def _place(self, node: Node) -> str:
        return f"{self._name}, {node}"

    def _refuse(self, node: Node, cause: str) -> InputError:
        return InputError(f"{self._place(node)}: {cause} Nothing was stored.")

    def _types(self, node: Node) -> list[type[Record]]:
        """Return the record types that a node's classes, and then their superclasses, allow."""
        own = [value.value for value in self._graph.values(node, "rdf:type")]
        above = [axiom.iri for iri in own for axiom in self._axioms(iri) if axiom.iri]
        stated, inherited = (set(map(shorten, iris)) for iris in (own, above))
        found = [t for names in (stated, inherited) for c, t in _TYPES.items() if c in names]
        for name in (stated if found else stated | inherited) - _TYPES.keys():
            if name.startswith("st:"):
                raise self._refuse(
                    node,
                    f"it is a {name}, and RDF import takes source facts only. Import spectra "
                    "from their files; sets, models and predictions are made here.",
                )
        return sorted(found, key=lambda found: found is OtherMaterial)

    def _text(self, node: Node, predicate: str) -> str | None:
        values = self._graph.values(node, predicate)
        if len(values) > 1:
            raise self._refuse(node, f"it has {len(values)} values of {predicate}. Keep one.")
        return str(values[0].value) if values else None

    def _stated_id(self, node: Node) -> str | None:
        return self._text(node, "st:id")

    def _node(self, node: Node) -> Record:
        if not (key := self._naming.keys.get(node)):
            raise self._refuse(node, "it has no name. Give it an st:id.")
        if kind_of(key) != OtherMaterial.kind:
            return KINDS[kind_of(key)](id=id_of(key))
        stored = self._records.current(OtherMaterial, id_of(key))
        category = self._text(node, "st:materialKind") or (stored and stored.category)
        return OtherMaterial(id=id_of(key), category=spell_kind(category or "material"))

    def _key(self, node: Node) -> Key | None:
        """Return the material or equipment that a node is."""
        key = self._naming.keys.get(node) or next(iter(self._naming.known(node)), None)
        if key and kind_of(key) in _NODE_KINDS:
            return key
        if node.value.startswith(self._records.base):
            raise self._refuse(node, "it is not a material, instrument, vessel or run here.")
        return None

    def _material(self, node: Node) -> Key:
        key = self._key(node)
        if key is None or not is_material(key):
            raise self._refuse(
                node,
                "it is used in lineage, but is not a material. Type it as st:CellBank, "
                "st:MaterialLot, st:Batch, st:Sample or st:Material.",
            )
        return key

    def _statements(self, node: Node) -> Iterator[Record]:
        subject = self._key(node) or self._material(node)
        own_class = term(KINDS[kind_of(subject)].classes[0])
        for iri, values in self._graph.nodes.get(node, {}).items():
            name, predicate = shorten(iri), f"<{iri}>"
            for value in () if name in _BOOKKEEPING else values:
                if name == "prov:wasDerivedFrom":
                    yield Edge.between(self._material(node), self._material(value))
                elif name.startswith("attr:"):
                    yield Attribute.of(subject, unquote(name.removeprefix("attr:")), value.value)
                elif name.startswith(("st:", "prov:")) and name not in _PROV_STATEMENTS:
                    raise self._refuse(node, f"{name} cannot be imported. Remove that triple.")
                elif predicate == SAME_AS and value in self._naming.keys:
                    yield from self._same(node, subject, value)
                elif (predicate, str(value)) != (TYPE, own_class):
                    yield self._statement(node, subject, predicate, value)

    def _same(self, node: Node, subject: Key, value: Node) -> Iterator[Statement]:
        """Keep an owl:sameAs between two records, which can no longer become one."""
        if (other := self._naming.keys[value]) != subject:
            self.notes.append(
                f"{label_of(subject)} and {label_of(other)} have their own ids, and stay two "
                f"nodes despite owl:sameAs. To keep them in one fold, make one the parent of the "
                f"other with {call('import_lineage')}."
            )
            yield self._statement(node, subject, SAME_AS, value)

    def _statement(self, node: Node, subject: Key, predicate: str, value: Node) -> Statement:
        target = None if isinstance(value, Literal) else self._key(value)
        if isinstance(value, BlankNode) and not target:
            raise self._refuse(node, f"its {predicate} is a blank node. Give that an IRI.")
        if predicate != TYPE and value.value.startswith(PREFIXES["st"]):
            raise self._refuse(node, f"it may not redefine {shorten(value.value)}.")
        if isinstance(value, Literal) and shorten(value.datatype.value) == "xsd:dateTime":
            self._time(node, value.value)
        return Statement.of(subject, predicate, None if target else str(value), target)

    def _time(self, node: Node, text: str | None) -> datetime | None:
        try:
            time = datetime.fromisoformat(text) if text else None
        except ValueError:
            raise self._refuse(node, f"{text!r} is not a time like 2026-03-01T10:00:00Z.") from None
        if time and not time.tzinfo:
            raise self._refuse(node, f"the time {text} has no zone. Add Z or an offset.")
        return time

    def _number(self, node: Node, predicate: str) -> float | None:
        if (text := self._text(node, predicate)) is None:
            return None
        try:
            if math.isfinite(number := float(text)):
                return number
        except ValueError:
            pass
        raise self._refuse(node, f"its {predicate} is {text!r}. Write a finite number.")

    def _made_with(self, node: Node, link: str) -> Record | None:
        record_type = _ASSAY_LINKS[link]
        if not (text := self._text(node, link)):
            return None
        value = self._graph.value(node, link)
        key = make_key(record_type.kind, text) if isinstance(value, Literal) else self._key(value)
        if not key or kind_of(key) != record_type.kind:
            raise self._refuse(node, f"its {link} is no {record_type.classes[0]}. Name one.")
        return record_type(id=id_of(key))

    def _reference(self, node: Node) -> Iterator[Record]:
        """Yield a reference value, after its analyser and reagent lot."""
        if extra := sorted(set(map(shorten, self._graph.nodes[node])) - _REFERENCE_TERMS):
            raise self._refuse(node, f"a reference value cannot have {extra[0]}. Remove it.")
        links = ("st:measuredOn", "prov:wasDerivedFrom")
        materials = {value for link in links for value in self._graph.values(node, link)}
        analyte, value = self._text(node, "st:analyte"), self._number(node, "qudt:value")
        if len(materials) != 1 or not analyte or value is None:
            raise self._refuse(
                node,
                "a reference value needs one each of st:measuredOn, st:analyte and qudt:value.",
            )
        material, analyte = self._material(materials.pop()), self._analyte(analyte)
        unit = self._text(node, "st:unitSymbol") or self._text(node, "qudt:hasUnit")
        analyser, reagent_lot = (self._made_with(node, link) for link in _ASSAY_LINKS)
        used = filter(None, (analyser, reagent_lot))
        yield from (each for each in used if not self._records.history(type(each), each.id))
        types = (value.value for value in self._graph.values(node, "rdf:type"))
        self._unstored_classes.update(filter(is_users, types))
        key = self._naming.keys.get(node)
        yield Reference(
            id=id_of(key) if key else f"{id_of(material)}:{analyte}",
            material=material,
            analyte=analyte,
            value=value,
            unit=unit_symbol(unit, self._place(node)),
            method=self._text(node, "st:method"),
            uncertainty=self._number(node, "st:uncertainty"),
            basis="nominal" if self._text(node, "st:basis") == "nominal" else "measured",
            measured_at=self._time(node, self._text(node, "st:measuredAt")),
            analyser=analyser.key if analyser else None,
            reagent_lot=reagent_lot.key if reagent_lot else None,
        )
