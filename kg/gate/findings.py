"""Turning a standard SHACL report into sentences."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from pyoxigraph import NamedNode, RdfFormat, parse

from spectrail.kg.gate.rules.paths import read_path
from spectrail.kg.gate.rules.reading import has_a_name
from spectrail.kg.rdf.turtle import Graph, Node
from spectrail.kg.rdf.wording import Describe, fill, shown
from spectrail.kg.records.base import Key
from spectrail.kg.vocabulary.terms import shorten

BLOCKS_NOTHING = ("sh:Warning", "sh:Info")


@dataclass(frozen=True, slots=True, order=True)
class Finding:
    """One node's breach of one shape."""

    focus: Key  # a node of the data, or else the term at fault as text
    path: str
    text: str
    blocking: bool


def findings(
    report: str, shapes: Graph, key_of: Callable[[str], Key], describe: Describe
) -> Iterator[Finding]:
    """Yield the results of a report. Wording comes from the shapes, so engines agree on it."""
    graph = Graph(parse(report, RdfFormat.N_TRIPLES))
    for _, result in graph.pairs("sh:result"):
        focus = graph.value(result, "sh:focusNode")
        shape = graph.value(result, "sh:sourceShape")
        value = graph.value(result, "sh:value")
        path = _path(graph, graph.value(result, "sh:resultPath"))
        component = shorten(graph.value(result, "sh:sourceConstraintComponent").value)
        from_query = component == "sh:SPARQLConstraintComponent" or not component.startswith("sh:")
        messages = shapes.values(shape, "sh:message")
        if from_query:
            messages = graph.values(result, "sh:resultMessage") or messages
        if messages:
            text = fill(min(message.value for message in messages), focus, value, describe)
        else:
            text = _default_text(shapes, shape, component, path, value)
        severity = shorten(graph.value(result, "sh:resultSeverity").value)
        yield Finding(key_of(focus.value), path, text, blocking=severity not in BLOCKS_NOTHING)


def _default_text(shapes: Graph, shape: Node, component: str, path: str, value: Node) -> str:
    name = component.removeprefix("sh:").removesuffix("ConstraintComponent")
    name = name.replace("SPARQL", "sparql")
    rule = f"sh:{name[0].lower()}{name[1:]}" if component.startswith("sh:") else component
    if setting := shapes.value(shape, rule) if rule.startswith("sh:") else None:
        members = shapes.items(setting)
        if named := [shown(each) for each in members or [setting] if has_a_name(each)]:
            rule += " " + ", ".join(named)
    found = f" is {shown(value)}, which" if value is not None and path else ""
    return f"{shorten(path) or 'it'}{found} breaks {rule}. Correct the data, or exclude the row."


def _path(graph: Graph, node: Node) -> str:
    """Return a predicate's IRI, or a longer path as SPARQL writes it."""
    if node is None or isinstance(node, NamedNode):
        return "" if node is None else node.value
    return read_path(graph, node, "The report").written(short=True)
