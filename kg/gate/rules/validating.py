"""SHACL's constraints, each applied to all of a shape's nodes at once."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from pyoxigraph import BlankNode, Literal, NamedNode

from spectrail.errors import InputError
from spectrail.kg.gate.rules import values
from spectrail.kg.gate.rules.data import Data
from spectrail.kg.gate.rules.model import Constraint, Query, Shape, is_about_the_set
from spectrail.kg.gate.rules.queries import Runner, Solution
from spectrail.kg.gate.rules.syntax import BOUNDS, NODE_KINDS
from spectrail.kg.rdf.turtle import Node
from spectrail.kg.rdf.wording import shown
from spectrail.kg.vocabulary.terms import shorten

_Values = Mapping[Node, list[Node]]  # each focus node's value nodes

_NODE_TYPES = {NamedNode: "IRI", BlankNode: "BlankNode", Literal: "Literal"}
_ORDERED_PAIRS = {"sh:lessThan": "<", "sh:lessThanOrEquals": "<="}
_VARIABLE = re.compile(r"\{[?$](\w+)\}")


@dataclass(frozen=True, slots=True)
class Breach:
    focus: Node
    value: Node = None
    path: Node = None  # where it is not the shape's own
    messages: tuple[Node, ...] = ()


def _holds(sign: str, order: int | None) -> bool:
    return order is not None and bool(values.RELATIONS[sign](order, 0))


def _is_among(value: Node, constants: Collection[Node]) -> bool:
    if value in constants:
        return True
    spelt = values.as_number(value) != value
    return spelt and any(values.spells(value, constant) for constant in constants)


def _is_shared(value: Node, others: list[Node]) -> bool:
    return _is_among(value, others) or any(values.spells(other, value) for other in others)


def _has_language(value: Node, ranges: list[Node]) -> bool:
    tag = (isinstance(value, Literal) and value.language) or ""
    starts = ("" if each.value == "*" else f"{each.value.lower()}-" for each in ranges)
    return bool(tag) and f"{tag}-".startswith(tuple(starts))


def _has_datatype(value: Node, wanted: Node) -> bool:
    return isinstance(value, Literal) and value.datatype == wanted and values.is_well_typed(value)


_TESTS: dict[str, Callable[[Node, Any], bool]] = {
    "sh:datatype": _has_datatype,
    "sh:nodeKind": lambda value, kind: _NODE_TYPES[type(value)] in NODE_KINDS[shorten(kind.value)],
    "sh:minLength": lambda value, n: type(value) is not BlankNode and len(value.value) >= n,
    "sh:maxLength": lambda value, n: type(value) is not BlankNode and len(value.value) <= n,
    "sh:languageIn": _has_language,
    "sh:in": _is_among,
}
_TESTS_OF_ALL: dict[str, Callable[[list[Node], Any], bool]] = {
    "sh:minCount": lambda found, count: len(found) >= count,
    "sh:maxCount": lambda found, count: len(found) <= count,
    "sh:hasValue": lambda found, wanted: any(_is_among(value, [wanted]) for value in found),
}


class Validator:
    """With `lone`, constraints about the set are left out, for spectra that are not its rows.

    Where a query could not be worked out, the node is in doubt. `strict` counts that as a breach,
    and it is turned over under a negation, so that doubt never admits a row.
    """

    def __init__(self, data: Data, *, lone: bool = False) -> None:
        self._data, self._lone, self._runner = data, lone, Runner()
        self._open: set[tuple[Shape, frozenset[Node]]] = set()

    def results(
        self, shape: Shape, nodes: Collection[Node]
    ) -> Iterator[tuple[Shape, Constraint, Breach]]:
        with self._visiting(shape, nodes) as found:
            for constraint in shape.constraints if nodes else ():
                if self._lone and is_about_the_set(shape, constraint):
                    continue
                if constraint.name == "sh:property":
                    yield from self.results(constraint.shapes[0], _distinct(found))
                else:
                    breaches = self._breaches(shape, constraint, found, strict=True)
                    yield from ((shape, constraint, breach) for breach in breaches)

    @contextmanager
    def _visiting(self, shape: Shape, nodes: Collection[Node]) -> Iterator[_Values]:
        if (visit := (shape, frozenset(nodes))) in self._open:
            raise InputError(
                f"{shape.place} leads back to itself at {shown(min(nodes, key=str))}, and "
                "SHACL gives such a circle no meaning. Use a path such as sh:oneOrMorePath."
            )
        self._open.add(visit)
        path = shape.path
        yield {node: path.follow(self._data, node) if path else [node] for node in nodes}
        self._open.remove(visit)

    def _failing(self, shape: Shape, nodes: set[Node], strict: bool) -> set[Node]:
        if not nodes:
            return set()
        with self._visiting(shape, nodes) as found:
            each = (self._breaches(shape, rule, found, strict) for rule in shape.constraints)
            return {breach.focus for breaches in each for breach in breaches}

    def _breaches(
        self, shape: Shape, constraint: Constraint, found: _Values, strict: bool
    ) -> Iterator[Breach]:
        name, setting = constraint.name, constraint.setting
        if name == "sh:sparql":
            for focus, own in found.items():
                yield from self._by_query(shape, setting, focus, own, strict)
        elif test := _TESTS_OF_ALL.get(name):
            yield from (Breach(focus) for focus, own in found.items() if not test(own, setting))
        elif name == "sh:uniqueLang":
            for focus, own in found.items():
                tags = Counter(value.language for value in own if isinstance(value, Literal))
                yield from (Breach(focus) for tag, count in tags.items() if tag and count > 1)
        elif name in ("sh:equals", "sh:disjoint", *_ORDERED_PAIRS):
            others = self._data.links(setting)
            for focus, own in found.items():
                yield from (Breach(focus, v) for v in _unpaired(name, own, others.get(focus, [])))
        elif name == "sh:closed":
            yield from self._beyond(setting, found)
        elif name in ("sh:qualifiedMinCount", "sh:qualifiedMaxCount"):
            yield from self._miscounted(constraint, found, strict)
        else:
            bad = self._bad_values(constraint, _distinct(found), strict)
            yield from (
                Breach(f, value) for f, own in found.items() for value in own if value in bad
            )

    def _bad_values(self, constraint: Constraint, nodes: set[Node], strict: bool) -> set[Node]:
        name, setting, shapes = constraint.name, constraint.setting, constraint.shapes
        if test := _TESTS.get(name):
            return {node for node in nodes if not test(node, setting)}
        if name in BOUNDS:
            # A limit in quotes orders text, such as an id or a date in a column.
            order = values.text_order if values.is_text(setting) else values.order
            return {node for node in nodes if not _holds(BOUNDS[name], order(node, setting))}
        if name == "sh:class":
            return nodes.difference(self._data.instances(setting))
        if name == "sh:pattern":
            good = values.matching({node.value for node in nodes}, *setting)
            return {node for node in nodes if type(node) is BlankNode or node.value not in good}
        if name == "sh:not":
            return nodes - self._failing(shapes[0], nodes, not strict)
        if name == "sh:or":
            for shape in shapes:
                nodes = self._failing(shape, nodes, strict)
            return nodes
        if name == "sh:xone":
            met, perhaps = (self._times_met(shapes, nodes, each) for each in (strict, not strict))
            return {node for node in nodes if met[node] < 1 or perhaps[node] > 1}
        assert name in ("sh:and", "sh:node", "sh:property"), name
        return {node for shape in shapes for node in self._failing(shape, nodes, strict)}

    def _times_met(
        self, shapes: tuple[Shape, ...], nodes: set[Node], strict: bool
    ) -> Counter[Node]:
        return Counter(node for s in shapes for node in nodes - self._failing(s, nodes, strict))

    def _miscounted(self, constraint: Constraint, found: _Values, strict: bool) -> Iterator[Breach]:
        at_least = constraint.name == "sh:qualifiedMinCount"
        counted, (shape, *rivals) = _distinct(found), constraint.shapes
        counted -= self._failing(shape, counted, strict == at_least)
        for rival in rivals:
            counted = self._failing(rival, counted, strict != at_least)
        for focus, own in found.items():
            count = len(counted.intersection(own))
            if count < constraint.setting if at_least else count > constraint.setting:
                yield Breach(focus)

    def _beyond(self, allowed: set[Node], found: _Values) -> Iterator[Breach]:
        for predicate in map(NamedNode, self._data.predicates):
            links = {} if predicate in allowed else self._data.links(predicate.value)
            for focus, own in found.items():
                extras = (extra for node in own for extra in links.get(node, ()))
                yield from (Breach(focus, extra, predicate) for extra in extras)

    def _by_query(
        self, shape: Shape, query: Query, focus: Node, own: list[Node], strict: bool
    ) -> Iterator[Breach]:
        for asked in [{"value": value} for value in own] if query.asks else [{}]:
            bound = {"this": focus, **query.parameters, **asked}
            whole = query.leaves_the_rows or not self._data.outer.isdisjoint(bound.values())
            answers = self._runner.answer(self._data.store(whole=whole), query.text, bound)
            standard, otherwise = answers.standard, answers.otherwise
            if query.asks:
                standard, otherwise = [] if standard else [bound], [] if otherwise else [bound]
            value = asked.get("value", None if shape.path else focus)
            if standard and (strict or otherwise):
                yield from (_solved(query, focus, value, bound | each) for each in standard)
            elif otherwise and strict:
                text = (
                    f"a rule cannot work out {answers.failure}. "
                    "Correct the data or the rule, or exclude the row."
                )
                yield Breach(focus, value, messages=(Literal(text),))


def _distinct(found: _Values) -> set[Node]:
    return {value for own in found.values() for value in own}


def _unpaired(name: str, own: list[Node], others: list[Node]) -> Iterator[Node]:
    if sign := _ORDERED_PAIRS.get(name):
        yield from (a for a in own for b in others if not _holds(sign, values.order(a, b)))
    elif name == "sh:disjoint":
        yield from (value for value in own if _is_shared(value, others))
    else:
        yield from (value for value in own if not _is_shared(value, others))
        yield from (value for value in others if not _is_shared(value, own))


def _solved(query: Query, focus: Node, value: Node, solution: Solution) -> Breach:
    if solution.get("failure") == Literal(True):
        raise InputError(f"{query.place} reports a failure at {shown(focus)}. Correct it.")

    def filled(message: Node) -> Literal:
        text = _VARIABLE.sub(
            lambda name: shown(solution[name[1]]) if name[1] in solution else name[0],
            message.value,
        )
        return Literal(text, language=message.language)

    messages = [Literal(solution["message"].value)] if "message" in solution else query.messages
    path = solution.get("path") if isinstance(solution.get("path"), NamedNode) else None
    return Breach(focus, solution.get("value", value), path, tuple(map(filled, messages)))
