"""Compact JSON-LD, with an inline context that is derived from the ontology."""

import hashlib
import re
from collections import defaultdict, deque
from collections.abc import Callable
from functools import cache
from typing import Any

import msgspec

from spectrail.errors import InputError
from spectrail.kg.vocabulary.shipped import ontology
from spectrail.kg.vocabulary.terms import PREFIXES, TYPE, expand, shorten, term

_LAYOUT = 1  # raise it when the same terms come to be written in another way
_DEEPEST = 12
_XSD = PREFIXES["xsd"]
_BOOLEANS = {f'"{text}"^^<{_XSD}boolean>': text == "true" for text in ("true", "false")}
# Any JSON reader holds so many digits exactly.
_INTEGER = re.compile(rf'"(0|-?[1-9][0-9]{{0,14}})"\^\^<{_XSD}integer>').fullmatch
# JSON has these itself. A double stays text, since JSON-LD rounds a number to 16 digits.
_NATIVE = {"xsd:string", "xsd:boolean", "xsd:integer"}
# A node is nested under one of these only if no closer property names it.
_GENERAL = {*map(term, ("prov:wasDerivedFrom", "st:dependsOn", "st:touchedBy", "st:calibratedOn"))}
# A user's IRI such as <unit:7> would be read as a prefixed name.
_SCHEME = f"<({'|'.join(PREFIXES)}):"
_LIKE_A_NAME = re.compile(rf'^(\S+ ){{0,2}}{_SCHEME}|\^\^{_SCHEME}[^"\n]*> \.$', re.MULTILINE)

_text = msgspec.json.Decoder(str).decode

Node = dict[str, Any]
Facts = dict[str, list[str]]  # each predicate's values, in N-Triples syntax
_Step = tuple[str, Node, str, list[str], int]  # a subject, its node, a predicate, values and depth


@cache
def _definitions() -> dict[str, tuple[str, str | None]]:
    """Return the name of each of the ontology's terms, and the type that its values have."""
    types: dict[str, str | None] = {term("qudt:value"): "xsd:double"}
    for quad in ontology():
        subject, value = str(quad.subject), shorten(str(quad.object)[1:-1])
        if str(quad.predicate) == TYPE and value == "owl:ObjectProperty":
            types[subject] = "@id"
        elif str(quad.predicate) == TYPE and value in ("owl:Class", "owl:DatatypeProperty"):
            types.setdefault(subject, None)
        elif str(quad.predicate) == term("rdfs:range") and value.startswith("xsd:"):
            types[subject] = None if value in _NATIVE else value

    def name(iri: str) -> str:
        # Other vocabularies keep their prefixes, so that no new term of ours renames theirs.
        local = shorten(iri).removeprefix("st:")
        return shorten(iri) if local in PREFIXES else local

    return {iri: (name(iri[1:-1]), type_) for iri, type_ in types.items() if iri[0] == "<"}


@cache
def _version() -> str:
    whole = msgspec.json.encode([_LAYOUT, PREFIXES, _definitions()], order="sorted")
    return f"https://w3id.org/spectrail/context/{hashlib.sha256(whole).hexdigest()[:12]}"


def compact(triples: str, about: str | None = None) -> Node:
    """Return N-Triples, as Oxigraph writes them, as a JSON-LD document.

    With `about`, that node is the document, and what it leads to is nested in it. Without, the
    nodes are listed in `@graph`, and only blank nodes and the parts of records are nested.
    """
    nodes: dict[str, Facts] = defaultdict(lambda: defaultdict(list))
    for line in dict.fromkeys(triples.split(" .\n")[:-1]):
        subject, predicate, value = line.split(" ", 2)
        nodes[subject][predicate].append(value)
    if (root := f"<{about}>") in nodes:
        writer = _Writer(nodes, triples, lambda parent, child: True)
        body = writer.tree(root)
        if others := writer.trees():
            body["@included"] = others
    else:
        writer = _Writer(nodes, triples, _is_part)
        body = {"@graph": writer.trees()}
    return {"@context": writer.context, **body}


def _is_part(parent: str, child: str) -> bool:
    stem = f"{parent[:-1]}/"
    return child[0] == "_" or (child.startswith(stem) and not child[len(stem)].isdecimal())


class _Writer:
    """Writes each node once, and gathers the context of the terms that it uses."""

    def __init__(
        self, nodes: dict[str, Facts], triples: str, nests: Callable[[str, str], bool]
    ) -> None:
        self._waiting, self._nests = nodes, nests
        self.context: Node = {"@version": 1.1, "contextVersion": _version()}
        self._prefixed = not (re.search(_SCHEME, triples) and _LIKE_A_NAME.search(triples))
        self._names: dict[str, tuple[str, str | None]] = {}
        self._namespaces = tuple(PREFIXES.values()) if self._prefixed else ()

    def trees(self) -> list[Node]:
        """Return the nodes that are not written yet. A part comes after its whole."""
        order = sorted(self._waiting, key=lambda subject: subject.removesuffix(">"))
        return [self.tree(subject) for subject in order if subject in self._waiting]

    def tree(self, root: str) -> Node:
        """Nest each node where the shortest path of close properties meets it."""
        close, general = deque[_Step](), deque[_Step]()

        def begin(subject: str, depth: int) -> Node:
            node: Node = {"@id": self._id(subject)}
            facts = self._waiting.pop(subject)
            if classes := [value for value in facts.get(TYPE, ()) if _is_node(value)]:
                node["@type"] = _one_or_all([self._name(value)[0] for value in classes])
                facts[TYPE] = [value for value in facts[TYPE] if not _is_node(value)]
            for predicate, values in facts.items():
                if values:
                    queue = general if predicate in _GENERAL else close
                    queue.append((subject, node, predicate, values, depth))
            return node

        top = begin(root, 0)
        while close or general:
            subject, node, predicate, values, depth = (close or general).popleft()
            name, implied = self._name(predicate)
            node[name] = _one_or_all(
                [
                    begin(value, depth + 1)
                    if value in self._waiting and depth < _DEEPEST and self._nests(subject, value)
                    else self._value(value, implied)
                    for value in values
                ]
            )
        return top

    def _id(self, node: str) -> str:
        if node[0] == "_":
            return node
        if not (iri := node[1:-1]).startswith(self._namespaces):
            return iri
        prefix, _, local = (name := shorten(iri)).partition(":")
        if not local or local.startswith("//"):
            return iri
        self.context[prefix] = PREFIXES[prefix]
        return name

    def _name(self, node: str) -> tuple[str, str | None]:
        """Return the key of a property or the name of a class, and the type that it implies."""
        if node not in self._names:
            id = self._id(node)
            name, type_ = self._prefixed and _definitions().get(node) or (id, None)
            if type_:
                implied = type_ if type_ == "@id" else self._id(term(type_))
                self.context[name] = {"@id": id, "@type": implied}
            elif name != id:
                self.context[name] = id
            self._names[node] = name, type_ if type_ in (None, "@id") else expand(str(type_))
        return self._names[node]

    def _value(self, value: str, implied: str | None) -> object:
        if _is_node(value):
            return self._id(value) if implied == "@id" else {"@id": self._id(value)}
        if value[0] != '"':
            raise InputError("JSON-LD cannot hold a triple as a term. Ask for Turtle.")
        end = value.rindex('"') + 1
        text, tail = _text(value[:end]), value[end:]
        if not tail:
            return {"@value": text} if implied else text
        if tail[0] == "@":
            language, _, direction = tail[1:].partition("--")
            tagged = {"@value": text, "@language": language}
            return {**tagged, "@direction": direction} if direction else tagged
        if tail[3:-1] == implied:
            return text
        if not implied and value in _BOOLEANS:
            return _BOOLEANS[value]
        if not implied and _INTEGER(value):
            return int(text)
        return {"@value": text, "@type": self._id(tail[2:])}


def _is_node(value: str) -> bool:
    return value[0] != '"' and value[1] != "<"


def _one_or_all(items: list[Any]) -> object:
    return items if items[1:] else items[0]
