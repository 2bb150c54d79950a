"""Filling a shape's message with the values of the node at fault."""

import contextlib
import re
from collections.abc import Callable

from pyoxigraph import Literal, NamedNode, Quad, RdfFormat, parse

from spectrail.kg.rdf.turtle import Graph, Node, parse_term
from spectrail.kg.vocabulary.terms import PREFIXES, Triple, expand, shorten, term

Describe = Callable[[str], list[Triple]]  # given an IRI, the triples of its node

PLACEHOLDER = re.compile(rf"\{{([$?]value|[$?]this|(?:{'|'.join(PREFIXES)}):[\w%.-]+)\}}")

_DOUBLE = NamedNode(expand("xsd:double"))


def shown(node: Node) -> str:
    """Return a term as a message gives it."""
    if isinstance(node, Literal) and node.datatype == _DOUBLE:
        with contextlib.suppress(ValueError):
            return f"{float(node.value):.12g}"
    return "not stated" if node is None else shorten(node.value)


def fill(message: str, focus: Node, value: Node, describe: Describe) -> str:
    def replacement(match: re.Match[str]) -> str:
        if (name := match[1])[0] in "$?":
            return shown(value if name[1:] == "value" else focus)
        start = str(focus), term(name)
        found = (triple[2] for triple in describe(focus.value) if triple[:2] == start)
        return shown(next(map(parse_term, found), None))

    return PLACEHOLDER.sub(replacement, message)


def filled_report(report: str, describe: Describe) -> str:
    """Return a sh:ValidationReport, in N-Triples, with each message as a whole sentence."""
    if not PLACEHOLDER.search(report):
        return report
    quads = list(parse(report, RdfFormat.N_TRIPLES))
    graph, message = Graph(quads), NamedNode(expand("sh:resultMessage"))

    def filled(quad: Quad) -> Quad:
        if quad.predicate != message or not isinstance(text := quad.object, Literal):
            return quad
        focus, value = (graph.value(quad.subject, name) for name in ("sh:focusNode", "sh:value"))
        sentence = fill(text.value, focus, value, describe)
        return Quad(quad.subject, message, Literal(sentence, language=text.language))

    return "".join(f"{filled(quad)} .\n" for quad in quads)
