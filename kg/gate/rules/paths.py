"""SHACL property paths: reading one, following it, and writing it as SPARQL does."""

from collections.abc import Iterator
from dataclasses import dataclass

from pyoxigraph import BlankNode, NamedNode

from spectrail.errors import InputError
from spectrail.kg.gate.rules.data import Data
from spectrail.kg.rdf.turtle import Graph, Node
from spectrail.kg.vocabulary.terms import expand, shorten
from spectrail.kg.walking import reached

Step = tuple[str, bool]  # a predicate's IRI, and whether it is walked backwards

ANY = "any"  # in a step, a predicate that is left open

PATH_FORMS = {
    expand("sh:alternativePath"): "|",
    expand("sh:inversePath"): "^",
    expand("sh:oneOrMorePath"): "+",
    expand("sh:zeroOrMorePath"): "*",
    expand("sh:zeroOrOnePath"): "?",
}


@dataclass(frozen=True, slots=True)
class Path:
    sign: str  # SPARQL's operator, or else a predicate's IRI
    parts: tuple["Path", ...] = ()

    def follow(self, data: Data, start: Node, backwards: bool = False) -> list[Node]:
        """Return the distinct nodes that the path leads to."""
        if not self.parts:
            return data.links(self.sign, backwards=backwards).get(start, [])
        if self.sign == "^":
            return self.parts[0].follow(data, start, not backwards)
        if self.sign == "/":
            found = [start]
            for part in self.parts[:: -1 if backwards else 1]:
                ends = (end for node in found for end in part.follow(data, node, backwards))
                found = list(dict.fromkeys(ends))
            return found

        def once(node: Node) -> list[Node]:
            return [end for part in self.parts for end in part.follow(data, node, backwards)]

        found = [start, *once(start)] if self.sign in "*?" else once(start)
        return reached(found, once) if self.sign in "+*" else list(dict.fromkeys(found))

    def steps(self, backwards: bool = False) -> Iterator[Step]:
        if not self.parts or self.sign == "!":
            yield ANY if self.parts else self.sign, backwards
        for part in self.parts:
            yield from part.steps(backwards != (self.sign == "^"))

    @property
    def last(self) -> str | None:
        """The predicate whose objects the path ends at, if there is just one."""
        if self.sign == "/":
            return self.parts[-1].last
        return None if self.parts else self.sign

    def written(self, *, short: bool = False) -> str:
        if not self.parts:
            return shorten(self.sign) if short else f"<{self.sign}>"
        if self.sign == "!":
            # A query's negated set allows no brackets inside it.
            steps = self.parts[0].steps()
            return f"!({'|'.join('^' * backwards + f'<{iri}>' for iri, backwards in steps)})"
        parts = [
            f"({part.written(short=short)})" if part.parts else part.written(short=short)
            for part in self.parts
        ]
        if self.sign in "/|":
            return self.sign.join(parts)
        return self.sign + parts[0] if self.sign == "^" else parts[0] + self.sign


def can_describe_a_spectrum(predicate: str) -> bool:
    ours = predicate.startswith((expand("st:"), expand("attr:")))
    return ours or predicate in (ANY, expand("rdf:type"), expand("prov:wasDerivedFrom"))


def read_list(graph: Graph, head: Node, place: str) -> list[Node]:
    """Return the members of an RDF list, and refuse anything else."""
    members, seen = [], set()
    while head != NamedNode(expand("rdf:nil")):
        first, rest = graph.values(head, "rdf:first"), graph.values(head, "rdf:rest")
        if len(first) != 1 or len(rest) != 1 or head in seen:
            raise InputError(
                f"{place} is not a list. Write its members as ( a b ), without commas."
            )
        seen.add(head)
        members.append(first[0])
        head = rest[0]
    return members


def read_path(graph: Graph, node: Node, place: str, within: tuple[Node, ...] = ()) -> Path:
    if isinstance(node, NamedNode) and node.value != expand("rdf:nil"):
        return Path(node.value)
    found = graph.nodes.get(node, {})
    forms = [
        (PATH_FORMS[name], value) for name in found if name in PATH_FORMS for value in found[name]
    ]
    if graph.values(node, "rdf:first"):
        forms = [("/", node)]
    if not isinstance(node, BlankNode) or len(forms) != 1 or node in within:
        raise InputError(
            f"{place}: its sh:path is not a path. Write a property such as attr:operator without "
            "quotes, a list of them, or a form such as [ sh:inversePath st:sample ]."
        )
    ((sign, value),) = forms
    parts = read_list(graph, value, f"{place}: a part of its path") if sign in "/|" else [value]
    if not parts:
        raise InputError(f"{place}: its sh:alternativePath is empty. List the properties.")
    return Path(sign, tuple(read_path(graph, part, place, (*within, node)) for part in parts))
