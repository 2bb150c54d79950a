"""The graph that a user's shapes judge. A predicate's triples are parsed when first needed."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from pyoxigraph import Quad, RdfFormat, Store, parse

from spectrail.kg.rdf.turtle import Node
from spectrail.kg.vocabulary.terms import Triple, expand
from spectrail.kg.walking import reached

Links = Mapping[Node, list[Node]]


def by_predicate(triples: Iterable[Triple]) -> dict[str, str]:
    """Return N-Triples for each predicate's IRI, which is how `Data` takes a graph."""
    lines: dict[str, list[str]] = defaultdict(list)
    for subject, predicate, value in triples:
        lines[predicate].append(f"{subject} {predicate} {value} .\n")
    return {predicate[1:-1]: "".join(dict.fromkeys(own)) for predicate, own in lines.items()}


class Data:
    """`outer` names the subjects that surround the rows, and are no part of them."""

    def __init__(self, texts: Mapping[str, str], outer: Collection[Node] = ()) -> None:
        self._texts, self.outer = texts, frozenset(outer)
        self._stores: dict[frozenset[Node], Store] = {}
        self._links: dict[tuple[str, bool], Links] = {}

    @property
    def predicates(self) -> list[str]:
        return sorted(self._texts)

    def _quads(self, predicate: str) -> Iterable[Quad]:
        return parse(self._texts.get(predicate, ""), RdfFormat.N_TRIPLES)

    def links(self, predicate: str, *, backwards: bool = False) -> Links:
        """Return each subject's objects, or each object's subjects."""
        if (predicate, backwards) not in self._links:
            found: dict[Node, list[Node]] = {}
            for quad in self._quads(predicate):
                start, end = (quad[2], quad[0]) if backwards else (quad[0], quad[2])
                found.setdefault(start, []).append(end)
            self._links[predicate, backwards] = found
        return self._links[predicate, backwards]

    def instances(self, of: Node) -> list[Node]:
        narrower = self.links(expand("rdfs:subClassOf"), backwards=True)
        members = self.links(expand("rdf:type"), backwards=True)
        classes = reached([of], lambda node: narrower.get(node, ()))
        return [node for each in classes for node in members.get(each, ())]

    def store(self, *, whole: bool) -> Store:
        if (hidden := frozenset() if whole else self.outer) not in self._stores:
            store = self._stores[hidden] = Store()
            for predicate in self.predicates:
                # Loading the text itself would rename its blank nodes.
                store.extend(quad for quad in self._quads(predicate) if quad.subject not in hidden)
        return self._stores[hidden]
