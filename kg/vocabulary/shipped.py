"""The shipped Turtle and queries, and the check that a term exists."""

import difflib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from pyoxigraph import BlankNode, NamedNode, Quad, RdfFormat, parse

from spectrail.errors import InputError
from spectrail.kg.vocabulary.terms import PREFIXES, shorten

_QUANTITY_TERMS = {"qudt:", "qudt:value", "qudt:hasUnit", "qudt:QuantityValue"}
_ROOMS = Path(__file__).resolve().parents[2]


def shipped_text(room: str, name: str) -> str:
    return (_ROOMS / room / name).read_text(encoding="utf-8")


@cache
def shipped(room: str, name: str) -> list[Quad]:
    return list(parse(shipped_text(room, name), RdfFormat.TURTLE))


def _ontology_files() -> list[str]:
    return sorted(path.name for path in (_ROOMS / "ontology").glob("*.ttl"))


@cache
def ontology() -> list[Quad]:
    """Return its triples. Blank nodes are numbered, so that every export names them alike."""
    labels: dict[BlankNode, BlankNode] = {}

    def stable(node: Any) -> Any:
        blank = isinstance(node, BlankNode)
        return labels.setdefault(node, BlankNode(f"spectrail{len(labels)}")) if blank else node

    quads = (quad for name in _ontology_files() for quad in shipped("ontology", name))
    return [Quad(stable(quad.subject), quad.predicate, stable(quad.object)) for quad in quads]


def ontology_text() -> str:
    return "\n".join(shipped_text("ontology", name) for name in _ontology_files())


@cache
def named_queries() -> dict[str, str]:
    """Return the text of each shipped query, by name."""
    paths = sorted((_ROOMS / "kg" / "queries").glob("*.rq"))
    return {path.stem: path.read_text(encoding="utf-8") for path in paths}


def iris_in(quads: Iterable[Quad]) -> set[str]:
    nodes = (node for quad in quads for node in (quad.subject, quad.predicate, quad.object))
    return {node.value for node in nodes if isinstance(node, NamedNode)}


@cache
def _own_terms() -> set[str]:
    return iris_in(ontology())


def is_shipped(iri: str) -> bool:
    return iri in _own_terms()


def check_quantity_terms(iris: Iterable[str], place: str) -> None:
    """Refuse a QUDT property that the graph never has, such as `qudt:numericValue`."""
    for name in sorted(map(shorten, iris)):
        if name.startswith("qudt:") and name not in _QUANTITY_TERMS:
            raise InputError(
                f"{place} uses {name}, which no node here has. A quantity has qudt:value and "
                "qudt:hasUnit."
            )


def check_terms(iris: Iterable[str], place: str) -> None:
    """Refuse a `prov:` or `st:` term that does not exist: it would silently match nothing."""
    for iri in sorted(set(iris) - _own_terms()):
        prefix, _, local = shorten(iri).partition(":")
        if prefix not in ("st", "prov") or not local:
            continue
        from rdflib.namespace import PROV

        known = _own_terms() | {str(name) for name in dir(PROV)}
        if iri in known:
            continue
        namespace = PREFIXES[prefix]
        # Of a class and a property with one name, the one that begins alike comes last.
        ours = sorted((t for t in known if t.startswith(namespace)), reverse=local[0].isupper())
        names = {t.removeprefix(namespace).casefold(): t for t in ours}
        nearest = difflib.get_close_matches(local.casefold(), names, n=1, cutoff=0)[0]
        raise InputError(
            f"{place} uses {shorten(iri)}, which does not exist. "
            f"The nearest term is {shorten(names[nearest])}."
        )
