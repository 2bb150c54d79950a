"""Namespaces, and RDF terms in N-Triples syntax."""

import re
from collections.abc import Mapping
from datetime import datetime
from functools import cache
from urllib.parse import quote, unquote

import msgspec

PREFIXES = {
    "st": "https://w3id.org/spectrail#",
    "attr": "https://w3id.org/spectrail/attribute#",
    "score": "https://w3id.org/spectrail/score#",
    "prov": "http://www.w3.org/ns/prov#",
    "qudt": "http://qudt.org/schema/qudt/",
    "unit": "http://qudt.org/vocab/unit/",
    "obo": "http://purl.obolibrary.org/obo/",
    "sh": "http://www.w3.org/ns/shacl#",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "owl": "http://www.w3.org/2002/07/owl#",
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
}

Triple = tuple[str, str, str]
Scalar = str | bool | int | float | datetime

_XSD = PREFIXES["xsd"]
_OURS = tuple(namespace for prefix, namespace in PREFIXES.items() if prefix != "obo")
_IRI = re.compile(r"<[A-Za-z][\w+.-]*:\S+>|([A-Za-z][\w+.-]*://|(urn|tag|ark|doi|info):)\S+")
_json = msgspec.json.Encoder().encode


def expand(name: str) -> str:
    """Return the IRI of a prefixed name such as `st:id`."""
    prefix, _, local = name.partition(":")
    return PREFIXES[prefix] + local


def shorten(iri: str) -> str:
    """Return the prefixed name of an IRI, or the IRI where no prefix fits."""
    for prefix, namespace in PREFIXES.items():
        if iri.startswith(namespace):
            return f"{prefix}:{iri.removeprefix(namespace)}"
    return iri


def is_iri(text: str) -> bool:
    """Tell an IRI, bare or in angle brackets, from an id or header that only has a colon."""
    return ":" in text and _IRI.fullmatch(text) is not None


def is_users(iri: str) -> bool:
    """Tell whether a term lies outside the vocabularies that Spectrail itself speaks."""
    return not iri.startswith(_OURS)


def local_name(iri: str) -> str:
    return unquote(re.split("[/#:]", iri)[-1])


@cache
def term(name: str) -> str:
    """Return a prefixed name as a term."""
    return f"<{expand(name)}>"


def attribute_term(name: str) -> str:
    """Return the predicate of a user's column."""
    return f"<{PREFIXES['attr']}{quote(name, safe='')}>"


def part_of(node: str, *words: object) -> str:
    """Return the term of a part of a record, such as a prediction's estimate."""
    return f"{node[:-1]}/{'/'.join(map(str, words))}>"


def literal(value: Scalar) -> str:
    """Return a value as a term. Doubles keep every digit."""
    if isinstance(value, str):
        # Every escape that JSON writes is an N-Triples escape too.
        return _json(value).decode()
    if isinstance(value, bool):
        return f'"{"true" if value else "false"}"^^<{_XSD}boolean>'
    if isinstance(value, int):
        return f'"{value}"^^<{_XSD}integer>'
    if isinstance(value, float):
        return f'"{value!r}"^^<{_XSD}double>'
    return f'"{value.isoformat()}"^^<{_XSD}dateTime>'


TYPE = term("rdf:type")
SAME_AS = term("owl:sameAs")
SUBCLASS_OF = term("rdfs:subClassOf")
DERIVED_FROM = term("prov:wasDerivedFrom")


def stated(node: str, values: Mapping[str, Scalar | None]) -> list[Triple]:
    """Return a triple for each prefixed predicate that has a value."""
    return [(node, term(name), literal(v)) for name, v in values.items() if v is not None]
