"""What kind of value a property has, so that a comparison which can never hold is refused."""

from enum import StrEnum
from functools import cache

from spectrail.errors import InputError
from spectrail.kg.gate.rules.values import NUMBERS, XSD, datatype
from spectrail.kg.rdf.turtle import Node
from spectrail.kg.vocabulary.shipped import ontology
from spectrail.kg.vocabulary.terms import PREFIXES, expand


class Kind(StrEnum):
    NUMBER = "a number"
    TEXT = "text"
    ATTRIBUTE = "an attribute"  # text, which may spell a number
    TIME = "an xsd:dateTime"
    DATE = "an xsd:date"
    BOOLEAN = "true or false"
    OTHER = "something that is not text"
    UNKNOWN = "anything"


_BY_TYPE = dict.fromkeys(NUMBERS, Kind.NUMBER) | {
    "string": Kind.TEXT,
    "dateTime": Kind.TIME,
    "date": Kind.DATE,
    "boolean": Kind.BOOLEAN,
}


def kind_of_type(name: str) -> Kind:
    return _BY_TYPE.get(name, Kind.OTHER)


def kind_of_term(node: Node) -> Kind:
    return kind_of_type(datatype(node))


@cache
def _ranges() -> dict[str, Kind]:
    ranges = (quad for quad in ontology() if quad.predicate.value == expand("rdfs:range"))
    return {expand("qudt:value"): Kind.NUMBER} | {
        str(quad.subject)[1:-1]: kind_of_type(str(quad.object)[1:-1].removeprefix(XSD))
        for quad in ranges
    }


def kind_of_property(iri: str | None) -> Kind:
    if iri and iri.startswith(PREFIXES["attr"]):
        return Kind.ATTRIBUTE
    return _ranges().get(iri or "", Kind.UNKNOWN)


def check_comparable(left: Kind, right: Kind, place: str) -> None:
    kinds = {left, right}
    if len(kinds) == 1 or kinds & {Kind.OTHER, Kind.UNKNOWN}:
        return
    if kinds not in ({Kind.ATTRIBUTE, Kind.TEXT}, {Kind.ATTRIBUTE, Kind.NUMBER}):
        raise InputError(
            f"{place} compares {left} with {right}, and those do not compare. Give both one type: "
            'a number has no quotes, text has them, and a time is "2026-03-01T00:00:00Z"'
            "^^xsd:dateTime. A query can also cast, as in xsd:date(?x)."
        )
