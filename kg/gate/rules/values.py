"""Comparing and calculating with RDF terms, for Core constraints and queries alike.

These are SPARQL's operators, with one addition: text that spells a number counts as that number
beside another. Attributes are text, and SPARQL lets an extension replace a type error (17.3.1).
"""

import operator
import re
from collections.abc import Iterable
from decimal import Context, Decimal
from functools import lru_cache

from pyoxigraph import Literal, NamedNode, QuerySolutions, Store

from spectrail.errors import InputError
from spectrail.kg.rdf.turtle import Node
from spectrail.kg.vocabulary.terms import PREFIXES

XSD = PREFIXES["xsd"]
RELATIONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}
# The types that a query may cast to, as in xsd:double(?x).
CASTS = {
    *("string", "boolean", "integer", "decimal", "float", "double", "dateTime", "date", "time"),
    *("duration", "dayTimeDuration", "yearMonthDuration", "gYear", "gYearMonth"),
}

_INFINITY = float("inf")
_BITS = {"long": 64, "int": 32, "short": 16, "byte": 8}
INTEGERS = {
    "integer": (-_INFINITY, _INFINITY),
    "nonNegativeInteger": (0, _INFINITY),
    "positiveInteger": (1, _INFINITY),
    "nonPositiveInteger": (-_INFINITY, 0),
    "negativeInteger": (-_INFINITY, -1),
    **{name: (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for name, bits in _BITS.items()},
    **{f"unsigned{name.title()}": (0, 2**bits - 1) for name, bits in _BITS.items()},
}
NUMBERS = {*INTEGERS, "decimal", "float", "double"}

# Oxigraph holds 18 digits on each side of the point. A longer number is read as a double.
_SPELLINGS = {
    "integer": re.compile(r"[+-]?[0-9]{1,18}"),
    "decimal": re.compile(r"[+-]?(?=\.?[0-9])[0-9]{0,18}\.[0-9]{0,18}"),
    "double": re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?"),
}
_EXACT = Context(prec=60)
_ZONED = re.compile(r".*(Z|[+-][0-9]{2}:[0-9]{2})")
_SUBTRACTION = re.compile(r"(?<!\\)\[(\\.|[^\\\]\[])+(?<!\\)-\[")
_NO_DATA = Store()


def evaluate(expression: str) -> Node:
    """Return the value of a SPARQL expression of constants, or None if it has none."""
    solutions = _NO_DATA.query(f"SELECT ({expression} AS ?value) {{}}")
    assert isinstance(solutions, QuerySolutions)
    return next(solutions)[0]


def typed(text: str, name: str) -> Literal:
    return Literal(text, datatype=NamedNode(XSD + name))


def datatype(node: Node) -> str:
    """Return the name of a literal's XSD type, such as `double`. Other terms have none."""
    iri = node.datatype.value if isinstance(node, Literal) else ""
    return iri.removeprefix(XSD) if iri.startswith(XSD) else ""


def is_text(node: Node) -> bool:
    return datatype(node) == "string"


def is_well_typed(node: Node) -> bool:
    """Tell whether a literal's text is a value of its type."""
    name, text = datatype(node), node.value
    if name in INTEGERS:
        lowest, highest = INTEGERS[name]
        return bool(re.fullmatch(r"[+-]?[0-9]+", text)) and lowest <= Decimal(text) <= highest
    if name in NUMBERS and _SPELLINGS["double"].fullmatch(text):
        return name != "decimal" or "e" not in text.lower()
    if name in CASTS and name != "string":
        return evaluate(f"<{XSD}{name}>({Literal(text)})") is not None
    return True


def check_constant(node: Node, place: str) -> None:
    """Refuse a literal that nothing could be compared with."""
    if not is_well_typed(node):
        raise InputError(f"{place}: {node.value!r} is no xsd:{datatype(node)}. Correct it.")
    if datatype(node) == "dateTime" and not _ZONED.fullmatch(node.value):
        raise InputError(f"{place}: the time {node.value} has no zone. Add Z or an offset.")


def as_number(node: Node) -> Node:
    """Return the number that text spells. Any other term is returned as it is."""
    if is_text(node):
        text = node.value.strip()
        for name, spelling in _SPELLINGS.items():
            if spelling.fullmatch(text):
                return typed(text, name)
    return node


@lru_cache(maxsize=4096)
def number(node: Node) -> Decimal | float | None:
    """Return the value of a number, or of text that spells one."""
    name = datatype(node := as_number(node))
    if name not in NUMBERS or not is_well_typed(node):
        return None
    if name == "float":
        return float(evaluate(f"<{XSD}double>({node})").value)
    return float(node.value) if name == "double" else Decimal(node.value)


def order(left: Node, right: Node) -> int | None:
    """Return -1, 0 or 1 as `left` is below, at or above `right`, or None if they do not compare."""
    a, b = number(left), number(right)
    if a is not None and b is not None and "float" not in (datatype(left), datatype(right)):
        if type(a) is not type(b):
            # The double 0.1 exceeds the decimal 0.1, unless both are rounded alike.
            a, b = float(a), float(b)
        return -1 if a < b else 1 if a > b else 0 if a == b else None
    if is_text(left) and is_text(right):
        return text_order(left, right)
    if not (isinstance(left, Literal) and isinstance(right, Literal)):
        return None
    x, y = as_number(left), as_number(right)
    found = evaluate(f"IF({x} < {y}, -1, IF({x} > {y}, 1, IF({x} = {y}, 0, ?none)))")
    return None if found is None else int(found.value)


def text_order(left: Node, right: Node) -> int | None:
    if not (is_text(left) and is_text(right)):
        return None
    return int(left.value > right.value) - int(left.value < right.value)


def spells(text: Node, value: Node) -> bool:
    """Tell whether a term is text that spells this number."""
    return is_text(text) and datatype(value) in NUMBERS and order(text, value) == 0


def relate(sign: Node, left: Node, right: Node) -> Node:
    """Apply a comparison, for a query. Two texts are equal only when they are spelt alike."""
    if sign.value not in ("=", "!="):
        found = order(left, right)
        return None if found is None else Literal(RELATIONS[sign.value](found, 0))
    if is_text(left) or is_text(right):
        same = left == right or spells(left, right) or spells(right, left)
        return Literal(same == (sign.value == "="))
    if isinstance(left, Literal) and isinstance(right, Literal):
        return evaluate(f"{left} {sign.value} {right}")
    return Literal(RELATIONS[sign.value](left, right))


def scale(sign: Node, left: Node, right: Node) -> Node:
    """Multiply or divide, for a query. Oxigraph has no value for `0 / 1.5` or `10 / 3 * 0.5`."""
    left, right = as_number(left), as_number(right)
    a, b, names = number(left), number(right), {datatype(left), datatype(right)}
    if a is None or b is None:
        return None
    if "float" in names or (sign.value == "/" and b == 0):
        return evaluate(f"{left} {sign.value} {right}")
    if isinstance(a, float) or isinstance(b, float):
        return Literal(float(a) * float(b) if sign.value == "*" else float(a) / float(b))
    exact = _EXACT.multiply(a, b) if sign.value == "*" else _EXACT.divide(a, b)
    if exact.adjusted() >= 18:
        return Literal(float(exact))
    if sign.value == "*" and names <= INTEGERS.keys():
        return Literal(int(exact))
    return typed(f"{_EXACT.quantize(exact, Decimal('1e-18')):f}", "decimal")


def check_pattern(pattern: str, flags: str, place: str) -> None:
    """Refuse a regular expression that would match nothing because it cannot be read."""
    if set(flags) - set("smixq"):
        raise InputError(f"{place}: {flags!r} are not flags of a pattern. Use s, m, i, x or q.")
    # Oxigraph reads XPath's [a-z-[aeiou]] as a union.
    misread = "q" not in flags and _SUBTRACTION.search(pattern)
    if misread or evaluate(f'REGEX("", {Literal(pattern)}, {Literal(flags)})') is None:
        raise InputError(
            f"{place}: the pattern {pattern} is not a regular expression that the gate reads. "
            "Close each bracket, and use no look-ahead, back-reference or class subtraction."
        )


def matching(texts: Iterable[str], pattern: str, flags: str) -> set[str]:
    """Return the texts in which a regular expression is found."""
    listed = " ".join(str(Literal(text)) for text in texts)
    test = f"REGEX(?text, {Literal(pattern)}, {Literal(flags)})"
    solutions = _NO_DATA.query(f"SELECT ?text {{ VALUES ?text {{ {listed} }} FILTER {test} }}")
    assert isinstance(solutions, QuerySolutions)
    return {solution[0].value for solution in solutions}
