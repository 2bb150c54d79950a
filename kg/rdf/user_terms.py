"""The classes, properties and prefixes that a user's RDF declares."""

import bisect
from collections.abc import Iterator, Mapping

from pyoxigraph import BlankNode, NamedNode

from spectrail.kg.ledger.reader import Records
from spectrail.kg.rdf.turtle import Graph, Node
from spectrail.kg.records.base import Record, short_id
from spectrail.kg.records.facts import DEPENDS_ON, Prefix, Statement, Term
from spectrail.kg.vocabulary.shipped import is_shipped
from spectrail.kg.vocabulary.terms import PREFIXES, TYPE, is_users, shorten

_HIERARCHY = ("rdfs:subClassOf", "rdfs:subPropertyOf")
_KEPT = ("rdf:type", *_HIERARCHY, "rdfs:label", "rdfs:comment")
_TERM_TYPES = {
    *("owl:Class", "rdfs:Class", "rdf:Property"),
    *("owl:ObjectProperty", "owl:DatatypeProperty", "owl:AnnotationProperty"),
}


def is_term(graph: Graph, node: Node) -> bool:
    """Tell whether a file describes a node as a class or property of the user's own."""
    if not isinstance(node, NamedNode) or not is_users(node.value) or is_shipped(node.value):
        return False
    types = [shorten(value.value) for value in graph.values(node, "rdf:type")]
    if any(name.startswith("st:") for name in types):
        return False
    return not _TERM_TYPES.isdisjoint(types) or any(graph.values(node, p) for p in _HIERARCHY)


def term_records(graph: Graph, node: Node, passed_over: set[str]) -> Iterator[Record]:
    """Yield a term with its place in the hierarchy, and note the axioms that are left out."""
    yield (own := Term(id=node.value))
    for predicate, values in graph.nodes[node].items():
        for value in values:
            if shorten(predicate) not in _KEPT:
                passed_over.add(shorten(predicate))
            elif isinstance(value, BlankNode):
                passed_over.add("classes without an IRI")
            else:
                yield Statement.of(own.key, f"<{predicate}>", str(value), None)


def prefix_records(declared: Mapping[str, str], iris: set[str]) -> Iterator[Prefix]:
    """Yield the prefixes that a file both declares and uses."""
    ordered = sorted(iris)
    for name, namespace in declared.items():
        at = bisect.bisect_left(ordered, namespace)
        used = any(iri.startswith(namespace) for iri in ordered[at : at + 1])
        if used and PREFIXES.get(name) != namespace:
            yield Prefix(id=short_id(name, namespace), name=name, namespace=namespace)


def links_from_older_members(records: Records, new: list[Term]) -> Iterator[Statement]:
    """Tie new classes to the nodes that were given them before classes had records."""
    keys = {f"<{term.id}>": term.key for term in new}
    for statement in records.all(Statement) if keys else ():
        key = keys.get(statement.value or "")
        if key and statement.predicate == TYPE and not statement.term:
            yield Statement.of(statement.subject, DEPENDS_ON, None, key)
