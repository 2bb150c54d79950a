"""Running a shape's query on Oxigraph.

SPARQL drops a solution whose FILTER fails, which would admit a row that the rule could not judge.
So after any failure the query runs again with such filters true, and both answers are returned.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any

from pyoxigraph import BlankNode, Literal, NamedNode, QuerySolutions, Store

from spectrail.kg.gate.rules.expressions import FUNCTIONS, call
from spectrail.kg.gate.rules.rewriting import BINDINGS
from spectrail.kg.gate.rules.values import as_number, number, relate, scale
from spectrail.kg.rdf.turtle import Node
from spectrail.kg.rdf.wording import shown

Solution = dict[str, Node]


@dataclass(frozen=True, slots=True)
class Answers:
    """An ASK has one empty solution for true, and none for false."""

    standard: list[Solution]
    otherwise: list[Solution]  # had each failed filter been true
    failure: str  # the first expression that failed, with its values


class _Extreme:
    """MIN or MAX of attributes: by the numbers that they spell, and still as text."""

    def __init__(self, choose: Callable[..., Node]) -> None:
        self._choose = choose
        self._values: list[Node] = []

    def accumulate(self, value: Node) -> None:
        self._values.append(value)

    def finish(self) -> Node:
        def rank(value: Node) -> tuple[Decimal | float, str]:
            return number(value) or 0, value.value

        # Text that spells no number is chosen first, so that a comparison with it is in doubt.
        words = [value for value in self._values if number(value) is None]
        return self._choose(words or self._values, key=rank, default=None)


_AGGREGATES: dict[NamedNode, Any] = {
    NamedNode(FUNCTIONS + choose.__name__): partial(_Extreme, choose) for choose in (min, max)
}


class Runner:
    def __init__(self) -> None:
        self._failures: list[str] = []
        self._doubt = Literal(False)
        functions: dict[str, Any] = {
            "number": as_number,
            "relate": relate,
            "scale": scale,
            "note": self._note,
            "doubt": lambda: self._doubt,
            "blank": lambda label: BlankNode(label.value),
        }
        self._functions = {NamedNode(FUNCTIONS + name): job for name, job in functions.items()}

    def _note(self, expression: Node, *values: Node) -> None:
        if not self._failures:
            given = f" for {', '.join(map(shown, values))}" if values else ""
            self._failures.append(f"`{expression.value}`{given}")

    def answer(self, store: Store, query: str, bound: Mapping[str, Node]) -> Answers:
        text = query.replace(BINDINGS, " ".join(_binding(*pair) for pair in bound.items()))
        self._failures.clear()
        standard = self._solutions(store, text, doubt=False)
        if not self._failures:
            return Answers(standard, standard, "")
        return Answers(standard, self._solutions(store, text, doubt=True), self._failures[0])

    def _solutions(self, store: Store, text: str, *, doubt: bool) -> list[Solution]:
        self._doubt = Literal(doubt)
        found = store.query(
            text, custom_functions=self._functions, custom_aggregate_functions=_AGGREGATES
        )
        if not isinstance(found, QuerySolutions):
            return [{}] if found else []
        names = [variable.value for variable in found.variables]
        return [{name: row[name] for name in names if row[name] is not None} for row in found]


def _binding(name: str, value: Node) -> str:
    if isinstance(value, BlankNode):
        return f"{{ BIND({call('blank', Literal(value.value))} AS ?{name}) }}"
    return f"VALUES ?{name} {{ {value} }}"
