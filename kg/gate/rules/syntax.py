"""SHACL's syntax rules. An engine passes over what it cannot read, and such a rule never fails."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from pyoxigraph import Literal, NamedNode

from spectrail.errors import InputError
from spectrail.kg.gate.rules.values import INTEGERS, datatype, is_text, is_well_typed
from spectrail.kg.rdf.turtle import Graph, Node
from spectrail.kg.rdf.wording import shown
from spectrail.kg.vocabulary.terms import PREFIXES, shorten

NODE_KINDS = {
    f"sh:{'Or'.join(kinds)}": kinds
    for kinds in (
        *(("BlankNode",), ("IRI",), ("Literal",)),
        *(("BlankNode", "IRI"), ("BlankNode", "Literal"), ("IRI", "Literal")),
    )
}
BOUNDS = {
    "sh:minInclusive": ">=",
    "sh:minExclusive": ">",
    "sh:maxInclusive": "<=",
    "sh:maxExclusive": "<",
}
TARGETS = ("sh:targetClass", "sh:targetNode", "sh:targetSubjectsOf", "sh:targetObjectsOf")


@dataclass(frozen=True, slots=True)
class _Takes:
    what: str
    fits: Callable[[Node], bool]


def _is_count(node: Node) -> bool:
    return datatype(node) in INTEGERS and is_well_typed(node) and not node.value.startswith("-")


_ANYTHING = _Takes("", lambda node: True)
_IRI = _Takes("an IRI without quotes", lambda node: isinstance(node, NamedNode))
_NODE = _Takes("a node in [ ], or the IRI of one", lambda node: not isinstance(node, Literal))
_LITERAL = _Takes("a number, time or text", lambda node: isinstance(node, Literal))
_COUNT = _Takes("a whole number without quotes", _is_count)
_TEXT = _Takes("text in quotes", is_text)
_FLAG = _Takes("true or false without quotes", lambda node: datatype(node) == "boolean")
_NODE_KIND = _Takes(
    "one of " + ", ".join(NODE_KINDS), lambda node: shorten(node.value) in NODE_KINDS
)

COUNTS = ("sh:minCount", "sh:maxCount", "sh:minLength", "sh:maxLength")
QUALIFIED_COUNTS = ("sh:qualifiedMinCount", "sh:qualifiedMaxCount")
PAIRS = ("sh:equals", "sh:disjoint", "sh:lessThan", "sh:lessThanOrEquals")

_ONE = {
    **dict.fromkeys(("sh:path", "sh:in", "sh:languageIn", "sh:ignoredProperties"), _ANYTHING),
    **dict.fromkeys(("sh:datatype", "sh:severity"), _IRI),
    **dict.fromkeys((*COUNTS, *QUALIFIED_COUNTS), _COUNT),
    **dict.fromkeys(BOUNDS, _LITERAL),
    **dict.fromkeys(("sh:pattern", "sh:flags"), _TEXT),
    **dict.fromkeys(("sh:closed", "sh:uniqueLang", "sh:deactivated"), _FLAG),
    "sh:qualifiedValueShapesDisjoint": _FLAG,
    "sh:qualifiedValueShape": _NODE,
    "sh:nodeKind": _NODE_KIND,
}
_SEVERAL = {
    **dict.fromkeys(("sh:hasValue", "sh:and", "sh:or", "sh:xone", "sh:targetNode"), _ANYTHING),
    **dict.fromkeys(("sh:class", "sh:targetClass", "sh:targetSubjectsOf"), _IRI),
    **dict.fromkeys(("sh:targetObjectsOf", *PAIRS), _IRI),
    **dict.fromkeys(("sh:not", "sh:node", "sh:property", "sh:sparql"), _NODE),
    "sh:message": _LITERAL,
}
_ON_A_QUERY = {"sh:select": _TEXT, "sh:ask": _TEXT, "sh:deactivated": _FLAG, "sh:severity": _IRI}
_DESCRIPTIVE = {
    *("sh:name", "sh:description", "sh:order", "sh:group", "sh:defaultValue"),
    *("sh:prefixes", "sh:declare"),
}
# Each has a meaning only beside one of these.
_COMPANIONS = {
    **dict.fromkeys(("sh:minCount", "sh:maxCount", "sh:uniqueLang"), ("sh:path",)),
    **dict.fromkeys(("sh:lessThan", "sh:lessThanOrEquals"), ("sh:path",)),
    **dict.fromkeys(QUALIFIED_COUNTS, ("sh:qualifiedValueShape",)),
    "sh:qualifiedValueShape": QUALIFIED_COUNTS,
    "sh:flags": ("sh:pattern",),
}
_NOT_RUN = ("sh:rule", "sh:js", "sh:target", "sh:expression", "sh:entailment", "sh:values")
_REMARKS = re.compile(
    r"(rdf|rdfs|owl|skos|prov):|http://purl\.org/dc/|https?://schema\.org/"
    r"|http://datashapes\.org/dash#(editor|viewer|propertyRole|readOnly|hidden)$"
)
_LIKE_SHACL = re.compile(r"(?i)https?://(www\.)?w3\.org/ns/shacl(?!-)")


def check_file(graph: Graph, name: str) -> None:
    for iri in sorted({iri for predicates in graph.nodes.values() for iri in predicates}):
        if shorten(iri) in _NOT_RUN:
            raise InputError(
                f"{name} uses {shorten(iri)}, which the gate does not run. "
                "Write it in SHACL Core or as a sh:sparql constraint."
            )
        if _LIKE_SHACL.match(iri) and not iri.startswith(PREFIXES["sh"]):
            raise InputError(f"{name} uses {iri}, but SHACL's namespace is {PREFIXES['sh']}.")
    if any(graph.pairs("owl:imports")):
        raise InputError(f"{name} uses owl:imports, but nothing is fetched. Add each file itself.")


def _check_values(values: list[Node], name: str, takes: _Takes, one: bool, place: str) -> None:
    if one and values[1:]:
        remedy = "Keep one, or put each in a shape of its own."
        remedy = "Write one list, as ( a b )." if name == "sh:in" else remedy
        raise InputError(f"{place} has {len(values)} values of {name}. {remedy}")
    for value in values:
        if not takes.fits(value):
            found = repr(value.value[:40]) if is_text(value) else shown(value)
            raise InputError(f"{place} cannot be run: its {name} is {found}. Write {takes.what}.")


def check_query_node(graph: Graph, node: Node, place: str) -> None:
    for name, takes in _ON_A_QUERY.items():
        _check_values(graph.values(node, name), name, takes, True, place)


def check_shape(graph: Graph, node: Node, place: str) -> None:
    found = {shorten(iri): values for iri, values in graph.nodes.get(node, {}).items()}
    for name, values in found.items():
        if takes := _ONE.get(name) or _SEVERAL.get(name):
            _check_values(values, name, takes, name in _ONE, place)
        elif name == "sh:select" and any(node == each for _, each in graph.pairs("sh:sparql")):
            continue  # it is a query as well as a shape
        elif name.startswith("sh:") and name not in _DESCRIPTIVE:
            remedy = 'Write sh:sparql [ sh:select "…" ].' if name in _ON_A_QUERY else "Move it."
            raise InputError(f"{place} has {name}, which means nothing on a shape. {remedy}")
        if name in _COMPANIONS and found.keys().isdisjoint(_COMPANIONS[name]):
            needed = " or ".join(_COMPANIONS[name])
            raise InputError(f"{place} has {name} but no {needed}, so it means nothing. Add one.")


def unknown_predicates(graph: Graph, node: Node, parameters: Collection[str]) -> Iterator[str]:
    """Yield what a shape has that is neither SHACL, a declared parameter, nor a usual remark."""
    for iri in graph.nodes.get(node, {}):
        name = shorten(iri)
        if not (name.startswith("sh:") or iri in parameters or _REMARKS.match(name)):
            yield name
