"""The declarations that OWL 2 DL needs for the terms that a graph uses and the ontology lacks."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from pyoxigraph import NamedNode, Quad, Store

from spectrail.kg.vocabulary.shipped import ontology
from spectrail.kg.vocabulary.terms import PREFIXES, expand, shorten
from spectrail.kg.walking import reached

Use = tuple[str, str]  # an IRI, and whether it stands as a "property", "class" or "datatype"

_OBJECT, _DATA, _ANNOTATION = (f"owl:{k}Property" for k in ("Object", "Datatype", "Annotation"))
_KINDS = {
    "property": (_OBJECT, _DATA, _ANNOTATION),
    "class": ("owl:Class", "rdfs:Datatype"),
    "datatype": ("rdfs:Datatype",),
}
_RESERVED = tuple(PREFIXES[prefix] for prefix in ("rdf", "rdfs", "owl", "xsd"))
# Properties that Spectrail names after the data, such as attr:site. They have only literals.
_COLUMNS = "https://w3id.org/spectrail/"
# OWL 2's datatype map. It lacks xsd:date, xsd:time and xsd:duration, among others.
_DATATYPES = {
    *("rdf:langString", "rdf:XMLLiteral", "owl:rational", "xsd:boolean", "xsd:anyURI"),
    *("xsd:decimal", "xsd:integer", "xsd:double", "xsd:float", "xsd:dateTime"),
    *("xsd:string", "xsd:normalizedString", "xsd:token", "xsd:language", "xsd:Name"),
    *("xsd:NCName", "xsd:NMTOKEN", "xsd:hexBinary", "xsd:base64Binary"),
}
_KIN = "(rdfs:subPropertyOf|owl:equivalentProperty|owl:inverseOf)"
_CLASS_KIN = "(rdfs:subClassOf|owl:equivalentClass|owl:disjointWith)"
_PATTERNS = {
    "property": (
        "?s ?term ?o",
        f"?term {_KIN}|^{_KIN}|rdfs:domain|rdfs:range ?o",
        f"VALUES ?kind {{ rdf:Property {' '.join(_KINDS['property'])} }} ?term a ?kind",
    ),
    "class": (
        "?s a|rdfs:domain|rdfs:range ?term",
        f"?term {_CLASS_KIN}|^{_CLASS_KIN} ?o",
        "VALUES ?kind { rdfs:Class owl:Class } ?term a ?kind",
    ),
}


def uses(store: Store) -> set[Use]:
    """Return the terms that a graph uses, but for those of OWL itself and of the ontology."""
    found = {
        (iri, role)
        for role, patterns in _PATTERNS.items()
        for pattern in patterns
        for iri in _unreserved(_select(store, pattern))
        if not _is_declared(_ontology(), iri, role)
    }
    own = [iri for iri, role in found if role == "property" and not iri.startswith(_COLUMNS)]
    return found | {(t, "datatype") for iri in own for t in _unreserved(_datatypes(store, iri))}


def declarations(store: Store) -> list[Quad]:
    """Return the triples that declare what a graph uses and does not declare itself."""
    return sorted({quad for use in uses(store) for quad in _needed(store, *use)}, key=str)


def redeclared(store: Store, changed: set[Use]) -> tuple[list[Quad], list[Quad]]:
    """Return the declarations that may have lapsed as some terms' uses changed, and those due."""
    lapsed: set[Quad] = set()
    due: set[Quad] = set()
    for iri, role in changed:
        for each in _family(store, iri) if role == "property" else [iri]:
            if each.startswith(_RESERVED) or _is_declared(_ontology(), each, role):
                continue
            if _is_used(store, each, role):
                due.update(_needed(store, each, role))
            lapsed.update(_declaring(each, kind) for kind in _possible(each, role))
    return sorted((q for q in lapsed - due if q not in store), key=str), sorted(due, key=str)


@cache
def _ontology() -> Store:
    store = Store()
    store.extend(ontology())
    return store


def _unreserved(nodes: list[Any]) -> list[str]:
    iris = (node.value for node in nodes if isinstance(node, NamedNode))
    return [iri for iri in iris if not iri.startswith(_RESERVED)]


def _datatypes(store: Store, iri: str) -> list[Any]:
    """Return the datatypes of a property's values, and None if some are nodes."""
    return _select(store, f"?s <{iri}> ?o BIND(DATATYPE(?o) AS ?term)")


def _select(store: Store, pattern: str) -> list[Any]:
    rows: Any = store.query(f"SELECT DISTINCT ?term {{ {pattern} }}", prefixes=PREFIXES)
    return [row[0] for row in rows]


def _declaring(iri: str, kind: str) -> Quad:
    return Quad(NamedNode(iri), NamedNode(expand("rdf:type")), NamedNode(expand(kind)))


def _is_declared(store: Store, iri: str, role: str) -> bool:
    return any(_declaring(iri, kind) in store for kind in _KINDS[role])


def _is_used(store: Store, iri: str, role: str) -> bool:
    if role == "datatype":
        return (iri, role) in uses(store)
    asks = (f"ASK {{ {pattern.replace('?term', f'<{iri}>')} }}" for pattern in _PATTERNS[role])
    return any(store.query(ask, prefixes=PREFIXES) for ask in asks)


def _possible(iri: str, role: str) -> tuple[str, ...]:
    if role != "property":
        return _KINDS[role][:1]
    return (_DATA,) if iri.startswith(_COLUMNS) else _KINDS[role]


def _family(store: Store, iri: str) -> set[str]:
    """Return a property with those that axioms tie it to. OWL gives them all one kind."""

    def kin(each: str) -> Iterator[str]:
        found = _select(store, f"<{each}> {_KIN}|^{_KIN} ?term FILTER isIRI(?term)")
        return (node.value for node in found)

    return set(reached([iri], kin))


def _needed(store: Store, iri: str, role: str) -> list[Quad]:
    if _is_declared(store, iri, role):
        return []
    kinds = _possible(iri, role)
    return [_declaring(iri, _kind(store, iri) if kinds[1:] else kinds[0])]


def _kind(store: Store, iri: str) -> str:
    """A property whose values fit neither other kind can still annotate."""
    kinds: set[str] = set()
    for each in _family(store, iri):
        if each.startswith(_RESERVED):
            return _ANNOTATION
        if stated := {kind for kind in _KINDS["property"] if _declaring(each, kind) in store}:
            return min(stated)
        ranges = _select(store, f"<{each}> rdfs:range ?term")
        kinds.update(_DATA if r.value.startswith(PREFIXES["xsd"]) else _OBJECT for r in ranges)
        for datatype in _datatypes(store, each):
            known = datatype is not None and shorten(datatype.value) in _DATATYPES
            kinds.add(_OBJECT if datatype is None else _DATA if known else _ANNOTATION)
    return _ANNOTATION if len(kinds) > 1 else next(iter(kinds), _OBJECT)
