"""The ontology's terms, for reading."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache

from pyoxigraph import Literal, NamedNode

from spectrail.kg.vocabulary.shipped import ontology
from spectrail.kg.vocabulary.terms import shorten


@dataclass(frozen=True, slots=True)
class DefinedTerm:
    name: str
    is_class: bool
    definition: str
    parents: list[str]
    domain: list[str]
    range: list[str]


@cache
def terms() -> list[DefinedTerm]:
    """Return our own classes and properties, by name."""
    facts: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for quad in ontology():
        if isinstance(quad.subject, NamedNode) and isinstance(quad.object, NamedNode | Literal):
            name, predicate = shorten(quad.subject.value), shorten(quad.predicate.value)
            facts[name][predicate].append(shorten(quad.object.value))
    return [
        DefinedTerm(
            name,
            "owl:Class" in known["rdf:type"],
            " ".join(known["skos:definition"]),
            known["rdfs:subClassOf"] + known["rdfs:subPropertyOf"],
            known["rdfs:domain"],
            known["rdfs:range"],
        )
        for name, known in sorted(facts.items(), key=lambda item: item[0].casefold())
        if name.startswith("st:")
        and any(t.endswith(("Class", "Property")) for t in known["rdf:type"])
    ]
