"""Source facts from a user's RDF. Models, predictions and approvals can never enter this way."""

import math
from collections.abc import Callable, Iterator
from datetime import datetime
from urllib.parse import unquote

from pyoxigraph import BlankNode, Literal, NamedNode, Quad

from spectrail.errors import InputError
from spectrail.kg.ledger.reader import Records, spell_kind
from spectrail.kg.rdf.turtle import Graph, Node
from spectrail.kg.records.base import KINDS, Key, Record, id_of, kind_of, short_id
from spectrail.kg.records.facts import (
    MATERIALS,
    Attribute,
    Edge,
    Instrument,
    OtherMaterial,
    Reference,
    Run,
    Statement,
    Vessel,
    is_material,
)
from spectrail.kg.vocabulary.shipped import check_terms, iris_in
from spectrail.kg.vocabulary.terms import PREFIXES, TYPE, expand, local_name, shorten, term
from spectrail.kg.vocabulary.units import unit_symbol
from spectrail.messages import some

_NODE_KINDS = [*MATERIALS, OtherMaterial.kind, Instrument.kind, Vessel.kind, Run.kind]
_NODE_TYPES = {KINDS[kind].classes[0]: KINDS[kind] for kind in _NODE_KINDS}
# What an export adds to every node; the import stamps its own.
_BOOKKEEPING = {"st:id", "st:recordedAt", "st:recordedBy", "st:sourceFile", "st:materialKind"}
_PROV_STATEMENTS = {"prov:wasGeneratedBy", "prov:used", "prov:startedAtTime", "prov:endedAtTime"}
_REFERENCE_TERMS = _BOOKKEEPING | {
    *("rdf:type", "prov:wasDerivedFrom", "st:measuredOn", "st:analyte", "qudt:value"),
    *("qudt:hasUnit", "st:unitSymbol", "st:unitFamily", "st:method", "st:uncertainty"),
    *("st:basis", "st:measuredAt"),
}
_SAME_AS = term("owl:sameAs")


class FactReader:
    def __init__(
        self, records: Records, quads: list[Quad], name: str, analyte: Callable[[str], str]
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
        check_terms(iris_in(quads), name)
        self._graph = Graph(quads)
        self._keys: dict[Node, Key] = {
            NamedNode((alias.value or "")[1:-1]): alias.subject
            for alias in records.all(Statement)
            if alias.predicate == _SAME_AS and (alias.value or "").startswith("<")
        }

    def facts(self) -> Iterator[tuple[str, Record]]:
        """Yield each record with its place, nodes first. Store each before taking the next."""
        types = {node: self._types(node) for node in self._graph.nodes}
        named: dict[Key, Node] = {}
        for node, classes in types.items():
            if node_type := next((t for c, t in _NODE_TYPES.items() if c in classes), None):
                for record in self._node(node, node_type, named):
                    yield self._place(node), record
        foreign = []
        for node, classes in types.items():
            if "st:ReferenceValue" in classes:
                yield self._place(node), self._reference(node)
            elif self._key(node) or self._graph.values(node, "prov:wasDerivedFrom"):
                yield from ((self._place(node), record) for record in self._statements(node))
            else:
                foreign.append(str(node))
        if len(foreign) == len(types):
            raise InputError(
                f"{self._name} has no node of a class that can be imported. "
                f"Type its nodes as {', '.join(_NODE_TYPES)} or st:ReferenceValue."
            )
        if foreign:
            self.notes.append(f"Passed over, as they have no st: class: {some(foreign)}.")

    def _place(self, node: Node) -> str:
        return f"{self._name}, {node}"

    def _refuse(self, node: Node, cause: str) -> InputError:
        return InputError(f"{self._place(node)}: {cause} Nothing was stored.")

    def _types(self, node: Node) -> set[str]:
        classes = {shorten(value.value) for value in self._graph.values(node, "rdf:type")}
        for name in classes - {*_NODE_TYPES, "st:ReferenceValue"}:
            if name.startswith("st:"):
                raise self._refuse(
                    node,
                    f"it is a {name}, and RDF import takes source facts only. Import spectra "
                    "from their files; sets, models and predictions are made here.",
                )
        return classes

    def _text(self, node: Node, predicate: str) -> str | None:
        values = self._graph.values(node, predicate)
        if len(values) > 1:
            raise self._refuse(node, f"it has {len(values)} values of {predicate}. Keep one.")
        return str(values[0].value) if values else None

    def _id(self, node: Node) -> str | None:
        local = local_name(node.value) if isinstance(node, NamedNode) else None
        return self._text(node, "st:id") or local

    def _node(
        self, node: Node, node_type: type[Record], named: dict[Key, Node]
    ) -> Iterator[Record]:
        if not (id := self._id(node)):
            raise self._refuse(node, "it has no name. Give it an st:id.")
        if node_type is OtherMaterial:
            category = spell_kind(self._text(node, "st:materialKind") or "material")
            record: Record = OtherMaterial(id=id, category=category)
        else:
            record = node_type(id=id)
        if named.setdefault(record.key, node) != node:
            raise self._refuse(node, f"{named[record.key]} has the id {id} too. Set st:id on one.")
        self._keys[node] = record.key
        yield record
        if isinstance(node, NamedNode) and node.value != self._records.iri(record.key):
            # Without an st:id, a second IRI that only ends alike must not merge with this node.
            alias = short_id(record.key, _SAME_AS, self._text(node, "st:id") and node.value)
            yield Statement(id=alias, subject=record.key, predicate=_SAME_AS, value=str(node))

    def _key(self, node: Node) -> Key | None:
        if node not in self._keys and node.value.startswith(self._records.base):
            found = self._records.candidates(node.value, _NODE_KINDS)
            if not found:
                raise self._refuse(node, "it is not a material, instrument, vessel or run here.")
            self._keys[node] = found[0].key
        return self._keys.get(node)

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
        for iri, values in self._graph.nodes[node].items():
            name, predicate = shorten(iri), f"<{iri}>"
            for value in () if name in _BOOKKEEPING else values:
                if name == "prov:wasDerivedFrom":
                    yield Edge.between(self._material(node), self._material(value))
                elif name.startswith("attr:"):
                    yield Attribute.of(subject, unquote(name.removeprefix("attr:")), value.value)
                elif name.startswith(("st:", "prov:")) and name not in _PROV_STATEMENTS:
                    raise self._refuse(node, f"{name} cannot be imported. Remove that triple.")
                elif (predicate, str(value)) != (TYPE, own_class):
                    yield self._statement(node, subject, predicate, value)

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

    def _reference(self, node: Node) -> Reference:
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
        return Reference(
            id=self._id(node) or f"{id_of(material)}:{analyte}",
            material=material,
            analyte=analyte,
            value=value,
            unit=unit_symbol(unit, self._place(node)),
            method=self._text(node, "st:method"),
            uncertainty=self._number(node, "st:uncertainty"),
            basis="nominal" if self._text(node, "st:basis") == "nominal" else "measured",
            measured_at=self._time(node, self._text(node, "st:measuredAt")),
        )
