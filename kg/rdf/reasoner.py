"""Checking the ontology and a graph for contradictions, with HermiT."""

import io
import shutil
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from pyoxigraph import NamedNode, Store

from spectrail.errors import InputError
from spectrail.kg.rdf.mapping import ntriples
from spectrail.kg.rdf.turtle import Graph
from spectrail.kg.vocabulary.shipped import ontology
from spectrail.kg.vocabulary.terms import PREFIXES, SUBCLASS_OF, TYPE, Triple, expand, shorten, term

_PROBE = "urn:spectrail:probe#"

# A way of being used: "a" and a class, or "subject of" or "object of" and a property.
Use = tuple[str, str]


@dataclass(frozen=True, slots=True)
class Contradiction:
    node: str
    message: str


def contradictions(store: Store) -> tuple[list[Contradiction], int]:
    """Return the impossible classes and nodes, and the number of nodes checked.

    Given individuals, HermiT says only that something is inconsistent. So each distinct way in
    which nodes are typed and used becomes a class, and the unsatisfiable ones name their nodes.
    That is complete here, as the ontology has only subclass, domain, range and disjointness axioms.
    """
    axioms = Graph(ontology())
    nodes: dict[frozenset[Use], list[str]] = defaultdict(list)
    for node, uses in _uses(store, axioms).items():
        nodes[frozenset(uses)].append(node)
    probes = {f"{_PROBE}{number}": uses for number, uses in enumerate(nodes)}
    triples = [t for iri, uses in probes.items() for t in _as_class(iri, uses, axioms)]
    found = []
    for iri in _unsatisfiable("".join(f"{quad} .\n" for quad in ontology()) + ntriples(triples)):
        if iri not in probes:
            found.append(Contradiction(iri, f"The class {shorten(iri)} can have no member."))
            continue
        roles = " and ".join(sorted(f"{how} {shorten(what)}" for how, what in probes[iri]))
        found += [
            Contradiction(
                node,
                f"{node} is {roles}, and nothing can be all of these. A material, its run and "
                "its vessel are three nodes. Withdraw the wrong statement, and give each an IRI.",
            )
            for node in nodes[probes[iri]]
        ]
    return sorted(found, key=lambda c: c.node), sum(map(len, nodes.values()))


def _uses(store: Store, axioms: Graph) -> dict[str, set[Use]]:
    def pairs(predicate: str) -> list[tuple[str, str]]:
        quads: Any = store.quads_for_pattern(None, NamedNode(predicate), None)
        return [(quad.subject.value, quad.object.value) for quad in quads]

    uses: dict[str, set[Use]] = defaultdict(set)
    for node, class_ in pairs(expand("rdf:type")):
        if not class_.startswith(PREFIXES["owl"]):
            uses[node].add(("a", class_))
    for how, axiom, side in (("subject of", "rdfs:domain", 0), ("object of", "rdfs:range", 1)):
        for property_, class_ in axioms.pairs(axiom):
            if not class_.value.startswith(PREFIXES["xsd"]):
                for pair in pairs(property_.value):
                    uses[pair[side]].add((how, property_.value))
    same: dict[str, list[str]] = defaultdict(list)
    for node, alias in pairs(expand("owl:sameAs")):
        same[alias].append(node)
    for group in same.values():
        uses.update(dict.fromkeys(group, set().union(*(uses[node] for node in group))))
    return uses


def _as_class(iri: str, uses: frozenset[Use], axioms: Graph) -> list[Triple]:
    triples = [(f"<{iri}>", TYPE, term("owl:Class"))]
    for how, what in uses:
        axiom = "rdfs:domain" if how == "subject of" else "rdfs:range"
        parent = f"<{what}>" if how == "a" else str(axioms.value(NamedNode(what), axiom))
        triples += [
            (parent, TYPE, term("owl:Class")),
            (f"<{iri}>", SUBCLASS_OF, parent),
        ]
    return triples


def _unsatisfiable(document: str) -> list[str]:
    try:
        import owlready2
    except ImportError:
        raise InputError(
            'The reasoner is an extra. Install it with `pip install ".[reasoner]"`, and Java.'
        ) from None
    if not shutil.which(owlready2.JAVA_EXE):
        raise InputError("HermiT needs Java, and there is no `java` on the PATH. Install a JRE.")
    world = owlready2.World()
    world.get_ontology(PREFIXES["st"]).load(
        fileobj=io.BytesIO(document.encode()), format="ntriples"
    )
    try:
        owlready2.sync_reasoner_hermit(world, debug=0)
    except owlready2.OwlReadyInconsistentOntologyError:
        return [expand("owl:Thing")]
    return [c.iri for c in world.inconsistent_classes() if c.iri != expand("owl:Nothing")]
