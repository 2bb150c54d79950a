"""Preparing a shapes file, and refusing one that could not fail."""

from functools import cache

from pyoxigraph import BlankNode, NamedNode, Quad, RdfFormat, parse

from spectrail.errors import InputError, LimitError
from spectrail.kg.gate.rules.model import Rules
from spectrail.kg.gate.rules.reading import ANONYMOUS, read_rules
from spectrail.kg.gate.rules.running import vet_queries
from spectrail.kg.gate.rules.syntax import TARGETS
from spectrail.kg.rdf.turtle import Graph, Node, read_rdf
from spectrail.kg.records.base import short_id
from spectrail.kg.vocabulary.shipped import (
    check_quantity_terms,
    check_terms,
    iris_in,
    ontology,
    shipped_text,
)
from spectrail.kg.vocabulary.terms import PREFIXES, Triple, expand, shorten
from spectrail.messages import suggest

MAX_SHAPES_CHARACTERS = 2_000_000

_SUBCLASS = expand("rdfs:subClassOf")
_NEVER_IN_A_GATE = {expand(f"st:{name}") for name in ("Model", "Prediction", "CalibrationSet")}


@cache
def built_in(*names: str) -> str:
    """Return shipped shapes files as one, prepared like a user's."""
    text = "".join(shipped_text("shapes", f"{name}.ttl") for name in names)
    return _canonical(read_rdf(text, names[0]))


def built_in_targets() -> set[str]:
    graph = shapes_graph(built_in("calibration"))
    return {shorten(target.value) for how in TARGETS for _, target in graph.pairs(how)}


def prepare(text: str, name: str) -> bytes:
    """Return a user's shapes as N-Triples. Call it through the sandbox: it parses their SPARQL."""
    if len(text) > MAX_SHAPES_CHARACTERS:
        raise LimitError(f"{name} has more than {MAX_SHAPES_CHARACTERS:,} characters. Split it.")
    quads = read_rdf(text, name)
    graph = Graph(quads)
    declared = {node.value for node in graph.nodes}
    check_terms(iris_in(quads) - declared, name)
    check_quantity_terms(iris_in(quads), name)
    _check_shacl_terms(quads, name)
    shapes = _canonical(quads)
    rules = read_rules(shapes, name)
    vet_queries(rules)
    _check_targets(rules)
    return shapes.encode()


def _check_shacl_terms(quads: list[Quad], name: str) -> None:
    from rdflib.namespace import SH

    # rdflib cannot list the terms that are keywords of Python.
    keywords = (expand(f"sh:{word}") for word in ("and", "class", "in", "not", "or"))
    known = {*map(str, dir(SH)), *keywords}
    for iri in sorted(iris_in(quads) - known - {PREFIXES["sh"]}):
        if iri.startswith(PREFIXES["sh"]):
            hint = suggest(shorten(iri), map(shorten, known))
            raise InputError(f"{name} uses {shorten(iri)}, which SHACL does not define. {hint}")


def _check_targets(rules: Rules) -> None:
    name = rules.name
    classes = {node.value for node, _ in Graph(ontology()).pairs("rdfs:subClassOf")}
    for how, target in rules.all_targets:
        ours = how == "sh:targetClass" and target.value.startswith(PREFIXES["st"])
        if ours and target.value not in classes:
            hint = suggest(shorten(target.value), map(shorten, classes))
            raise InputError(f"{name} targets {shorten(target.value)}, which is no class. {hint}")
        if how == "sh:targetClass" and target.value in _NEVER_IN_A_GATE:
            raise InputError(
                f"{name} targets {shorten(target.value)}, so nothing would be checked: the gate "
                "judges a set's spectra, references, materials, instruments, runs and vessels. "
                "Target those."
            )


def _canonical(quads: list[Quad]) -> str:
    """Name anonymous shapes, so that a result can be traced to its shape in any engine."""
    graph = Graph(quads)
    anonymous = {shape for _, shape in graph.pairs("sh:property")}
    anonymous |= {shape for how in TARGETS for shape, _ in graph.pairs(how)}
    # Numbered in order of appearance, so that equal files give equal text.
    blanks = dict.fromkeys(
        node for quad in quads for node in (quad.subject, quad.object) if type(node) is BlankNode
    )
    numbers = {node: number for number, node in enumerate(blanks)}
    scope = short_id([[str(numbers.get(n, n)) for n in quad.triple] for quad in quads])
    names: dict[Node, Node] = {
        node: NamedNode(f"{ANONYMOUS}{scope}:{number}")
        if node in anonymous
        else BlankNode(f"b{number}")
        for node, number in numbers.items()
    }

    def line(quad: Quad) -> str:
        value = names.get(quad.object, quad.object)
        return f"{names.get(quad.subject, quad.subject)} {quad.predicate} {value} .\n"

    return "".join(map(line, quads))


def shapes_graph(shapes: str) -> Graph:
    return Graph(parse(shapes, RdfFormat.N_TRIPLES))


def class_hierarchy(shapes: str) -> list[Triple]:
    """Return the subclass triples, which SHACL looks for in the data and nowhere else."""
    quads = [*ontology(), *parse(shapes, RdfFormat.N_TRIPLES)]
    return [
        (str(quad.subject), str(quad.predicate), str(quad.object))
        for quad in quads
        if quad.predicate.value == _SUBCLASS
    ]
