"""Judging nodes by one of a user's shapes files: choosing its focus nodes and the data it needs."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from spectrail.errors import InputError
from spectrail.kg.gate.context import Context
from spectrail.kg.gate.rules.model import Rules
from spectrail.kg.gate.rules.paths import ANY
from spectrail.kg.gate.rules.reading import read_rules
from spectrail.kg.gate.rules.running import Focus, run, target_key
from spectrail.kg.gate.shapes import built_in, class_hierarchy
from spectrail.kg.records.base import Key
from spectrail.kg.vocabulary.terms import PREFIXES, SUBCLASS_OF, TYPE, Triple, shorten, term
from spectrail.kg.walking import reached
from spectrail.messages import suggest

_UPPER = (term("prov:")[:-1], term("obo:")[:-1])


@dataclass(frozen=True, slots=True)
class Outcome:
    report: bytes
    idle: list[str]  # the targets that selected no node
    notes: list[str]
    rules: Rules
    focus: Focus
    data: list[Triple]  # all that the engine was given


def unusable(name: str, error: InputError) -> str:
    remedy = "Stored shapes bind until you add the file again or withdraw them."
    return f"The shapes {name} cannot be run. {error} {remedy}"


def focus_nodes(rules: Rules, selectable: list[Triple]) -> Focus:
    """Return the terms that each target selects, by these triples alone."""
    narrower: dict[str, list[str]] = defaultdict(list)
    for child, _, parent in class_hierarchy(rules.text):
        # A rule on every prov:Entity was written for rows, and does not mean their vessels.
        if child != term("st:Vessel") or not parent.startswith(_UPPER):
            narrower[parent].append(child)
    for child, predicate, parent in selectable:
        if predicate == SUBCLASS_OF:
            narrower[parent].append(child)
    focus = {}
    for how, target in rules.all_targets:
        name = str(target)
        if how == "sh:targetClass":
            classes = set(reached([name], narrower.__getitem__))
            nodes = [node for node, p, value in selectable if p == TYPE and value in classes]
        elif how == "sh:targetNode":
            nodes = [name]
        else:
            end = 0 if how == "sh:targetSubjectsOf" else 2
            nodes = [triple[end] for triple in selectable if triple[1] == name]
        focus[target_key(how, target)] = nodes
    return focus


def judge_nodes(
    context: Context, nodes: list[Key], shapes: str, name: str, seconds: float
) -> Outcome:
    rules = read_rules(shapes, name)
    selectable = context.selectable(nodes)
    focus = focus_nodes(rules, selectable)
    # What a rule cannot walk to need not be read, unless a target names it.
    jumps = any(how == "sh:targetNode" for how, _ in rules.all_targets)
    data = context.around(nodes, rules.reads, (lambda _: True) if jumps else rules.reads)
    subjects = {subject for subject, _, _ in data}
    outer = subjects.difference(subject for subject, _, _ in selectable)
    given = class_hierarchy(shapes) + data
    report = run(rules, given, focus, seconds, outer=outer)
    idle = [
        shorten(target.value)
        for how, target in rules.all_targets
        if not (
            str(target) in subjects if how == "sh:targetNode" else focus[target_key(how, target)]
        )
    ]
    notes = [*rules.notes, *_absent(rules, data, selectable)]
    return Outcome(report, sorted(idle), notes, rules, focus, given)


def _absent(rules: Rules, data: list[Triple], own: list[Triple]) -> Iterator[str]:
    """Name what a rule reads and no node has. That is valid SHACL, and often a slip."""
    usual = {f"<{ANY}>", *built_in("calibration").split(), *(triple[1] for triple in data)}
    for iri in sorted(iri for iri in rules.predicates if f"<{iri}>" not in usual):
        note = f"In {rules.name}, no node that the gate sees has {shorten(iri)}."
        if iri.startswith(space := PREFIXES["attr"]):
            iris = {predicate[1:-1] for _, predicate, _ in own}
            names = (each.removeprefix(space) for each in iris if each.startswith(space))
            note += " " + suggest(iri.removeprefix(space), names)
        yield note
