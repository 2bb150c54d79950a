"""Reading a shapes file into rules, or refusing it with the place and cause of its fault."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

from pyoxigraph import BlankNode, NamedNode, RdfFormat, parse

from spectrail.errors import InputError, LimitError
from spectrail.kg.gate.rules import syntax
from spectrail.kg.gate.rules.kinds import Kind, check_comparable, kind_of_property, kind_of_term
from spectrail.kg.gate.rules.model import Constraint, Query, Rules, Shape, Target, leaves_the_rows
from spectrail.kg.gate.rules.paths import ANY, read_list, read_path
from spectrail.kg.gate.rules.rewriting import rewrite
from spectrail.kg.gate.rules.syntax import COUNTS, PAIRS, QUALIFIED_COUNTS
from spectrail.kg.gate.rules.values import check_constant, check_pattern
from spectrail.kg.rdf.turtle import Graph, Node
from spectrail.kg.vocabulary.terms import expand, shorten
from spectrail.kg.walking import reached

ANONYMOUS = "urn:spectrail:shape:"  # how stored shapes name those that a user did not

_DASH = "http://datashapes.org/dash#"


@lru_cache(maxsize=32)
def read_rules(text: str, name: str) -> Rules:
    """Read shapes from N-Triples. Their SPARQL is neither run nor shown to Oxigraph's parser."""
    graph = Graph(parse(text, RdfFormat.N_TRIPLES))
    syntax.check_file(graph, name)
    reader = _Reader(graph, name)
    try:
        targets = {
            reader.shape(node, f"In {name}, a shape"): own for node, own in _targets(graph).items()
        }
    except RecursionError:
        raise LimitError(f"{name} is nested too deeply. Simplify it.") from None
    if not targets:
        raise InputError(
            f"{name} has no shape with a target, so nothing would be checked. "
            "Add one, such as `sh:targetClass st:Spectrum`."
        )
    reader.note_idle_shapes(targets)
    return Rules(text, name, graph, targets, reader.notes)


def _is_on(graph: Graph, node: Node, name: str) -> bool:
    # SHACL means the literal true, and not "1".
    return any(value.value == "true" for value in graph.values(node, name))


def has_a_name(node: Node) -> bool:
    """Tell whether a term is one that the user wrote, and so can be shown."""
    return not isinstance(node, BlankNode) and not node.value.startswith(ANONYMOUS)


def _targets(graph: Graph) -> dict[Node, list[Target]]:
    found: dict[Node, list[Target]] = defaultdict(list)
    for how in syntax.TARGETS:
        for node, target in graph.pairs(how):
            found[node].append((how, target))
    for node in graph.nodes:
        wider = reached(
            graph.values(node, "rdf:type"), lambda c: graph.values(c, "rdfs:subClassOf")
        )
        types = {shorten(each.value) for each in wider}
        if types & {"sh:NodeShape", "sh:PropertyShape"} and types & {"rdfs:Class", "owl:Class"}:
            found[node].append(("sh:targetClass", node))
    return found


def _kind_of_values(shape: Shape) -> Kind:
    return kind_of_property(shape.path.last if shape.path else None)


def _core(name: str, setting: object = None, *shapes: Shape, reads: str = "") -> Constraint:
    component = expand(f"sh:{name[3].upper()}{name[4:]}ConstraintComponent")
    steps = frozenset([(reads, False)] if reads else [])
    return Constraint(name, component, setting, shapes, steps)


class _Reader:
    def __init__(self, graph: Graph, name: str) -> None:
        self.notes: list[str] = []
        self._graph, self._name = graph, name
        self._shapes: dict[Node, Shape] = {}
        # For each of the file's own components, its parameters and whether they are optional.
        self._components: dict[Node, dict[str, bool]] = defaultdict(dict)
        for component, parameter in graph.pairs("sh:parameter"):
            if not isinstance(path := graph.value(parameter, "sh:path"), NamedNode):
                raise InputError(f"In {name}, a sh:parameter has no IRI as its sh:path. Add one.")
            if not shorten(component.value).startswith("sh:"):
                self._components[component][path.value] = _is_on(graph, parameter, "sh:optional")

    def note_idle_shapes(self, targeted: Iterable[Shape]) -> None:
        for shape in targeted:
            if not shape.constraints:
                self.notes.append(f"{shape.place} has no constraint in force, and checks nothing.")
        used = {*self._shapes, *(node for _, node in self._graph.pairs("sh:property"))}
        for node, of_type in self._graph.pairs("rdf:type"):
            if shorten(of_type.value) == "sh:NodeShape" and node not in used:
                place = self._place(node, f"In {self._name}, a shape")
                self.notes.append(f"{place} has no target, and checks nothing.")

    def shape(self, node: Node, within: str) -> Shape:
        if node in self._shapes:
            return self._shapes[node]
        graph = self._graph
        place = self._place(node, within)
        if node not in graph.nodes:
            raise InputError(f"{place} is used but never defined, so it can never fail. Define it.")
        syntax.check_shape(graph, node, place)
        path = graph.value(node, "sh:path")
        severity = graph.value(node, "sh:severity") or NamedNode(expand("sh:Violation"))
        shape = Shape(node, place, path and read_path(graph, path, place), severity)
        self._shapes[node] = shape
        if not _is_on(graph, node, "sh:deactivated"):
            shape.constraints += self._on_values(shape)
            shape.constraints += self._on_shapes(shape)
            shape.constraints += self._by_query(shape)
            self._check_unknown(shape)
        return shape

    def _place(self, node: Node, within: str) -> str:
        if has_a_name(node):
            return f"In {self._name}, the shape {shorten(node.value)}"
        for name in ("sh:path", *syntax.TARGETS):
            if isinstance(value := self._graph.value(node, name), NamedNode):
                return f"In {self._name}, the shape on {shorten(value.value)}"
        return within.replace(", the shape ", ", a part of the shape ", 1)

    def _check_unknown(self, shape: Shape) -> None:
        parameters = {iri for own in self._components.values() for iri in own}
        for name in syntax.unknown_predicates(self._graph, shape.node, parameters):
            cause = f"{shape.place} has {name}, which is no constraint of SHACL or of this file"
            if name.startswith(_DASH) or not shape.constraints:
                raise InputError(f"{cause}. Write it in SHACL Core or as a sh:sparql constraint.")
            self.notes.append(f"{cause}. It was read as a remark.")

    def _on_values(self, shape: Shape) -> Iterator[Constraint]:
        graph, node, place = self._graph, shape.node, shape.place
        for iri, values in graph.nodes[node].items():
            for name, value in itertools.product([shorten(iri)], values):
                if name in COUNTS:
                    yield _core(name, int(value.value))
                elif name in syntax.BOUNDS:
                    check_constant(value, place)
                    check_comparable(_kind_of_values(shape), kind_of_term(value), place)
                    yield _core(name, value)
                elif name in PAIRS:
                    yield _core(name, value.value, reads=value.value)
                elif name == "sh:class":
                    yield _core(name, value, reads=expand("rdf:type"))
                elif name in ("sh:datatype", "sh:nodeKind", "sh:hasValue"):
                    yield _core(name, value)
                elif name in ("sh:in", "sh:languageIn"):
                    yield _core(name, read_list(graph, value, f"{place}: its {name}"))
                elif name == "sh:pattern":
                    flags = "".join(flag.value for flag in graph.values(node, "sh:flags"))
                    check_pattern(value.value, flags, place)
                    yield _core(name, (value.value, flags))
        if _is_on(graph, node, "sh:uniqueLang"):
            yield _core("sh:uniqueLang")
        if _is_on(graph, node, "sh:closed"):
            allowed = [graph.value(part, "sh:path") for part in graph.values(node, "sh:property")]
            for ignored in graph.values(node, "sh:ignoredProperties"):
                allowed += read_list(graph, ignored, f"{place}: its sh:ignoredProperties")
            yield _core("sh:closed", set(allowed), reads=ANY)

    def _on_shapes(self, shape: Shape) -> Iterator[Constraint]:
        graph, node, place = self._graph, shape.node, shape.place
        for name in ("sh:property", "sh:node", "sh:not"):
            for value in graph.values(node, name):
                part = self.shape(value, place)
                if name == "sh:property" and part.path is None:
                    raise InputError(f"{part.place} is a sh:property with no sh:path. Add one.")
                yield _core(name, None, part)
        for name in ("sh:and", "sh:or", "sh:xone"):
            for value in graph.values(node, name):
                members = read_list(graph, value, f"{place}: its {name}")
                yield _core(name, None, *(self.shape(member, place) for member in members))
        if counted := graph.value(node, "sh:qualifiedValueShape"):
            parts = [self.shape(each, place) for each in (counted, *self._rivals(node, counted))]
            for name in QUALIFIED_COUNTS:
                yield from (_core(name, int(n.value), *parts) for n in graph.values(node, name))

    def _rivals(self, node: Node, counted: Node) -> Iterator[Node]:
        """Yield the sibling shapes that a counted value must not meet."""
        graph = self._graph
        if _is_on(graph, node, "sh:qualifiedValueShapesDisjoint"):
            parents = (parent for parent, part in graph.pairs("sh:property") if part == node)
            for sibling in (part for each in parents for part in graph.values(each, "sh:property")):
                yield from set(graph.values(sibling, "sh:qualifiedValueShape")) - {counted}

    def _by_query(self, shape: Shape) -> Iterator[Constraint]:
        graph = self._graph
        for node in graph.values(shape.node, "sh:sparql"):
            if not graph.values(node, "sh:select"):
                raise InputError(
                    f"{shape.place} has a sh:sparql with no sh:select. Write a query there that "
                    "selects $this where it is at fault."
                )
            if not _is_on(graph, node, "sh:deactivated"):
                yield self._query(
                    shape, node, NamedNode(expand("sh:SPARQLConstraintComponent")), {}
                )
        for component, optional in self._components.items():
            given = {iri: own for iri in optional if (own := graph.nodes[shape.node].get(iri))}
            if given and all(optional[iri] or iri in given for iri in optional):
                special = "sh:propertyValidator" if shape.path else "sh:nodeValidator"
                node = graph.value(component, special) or graph.value(component, "sh:validator")
                for values in itertools.product(*given.values()):
                    yield self._query(shape, node, component, dict(zip(given, values, strict=True)))
            elif given:
                lacking = next(iri for iri in optional if not (optional[iri] or iri in given))
                self.notes.append(
                    f"{shape.place} lacks {shorten(lacking)}, so {shorten(component.value)} "
                    "does not check it."
                )

    def _query(
        self, shape: Shape, node: Node, component: Node, given: Mapping[str, Node]
    ) -> Constraint:
        graph, place = self._graph, f"{shape.place}: its query"
        syntax.check_query_node(graph, node, place)
        form = "SELECT" if graph.values(node, "sh:select") else "ASK"
        if (text := graph.value(node, f"sh:{form.lower()}")) is None:
            raise InputError(
                f"{shape.place} uses {shorten(component.value)}, which has no validator for such "
                "a shape. Give it a sh:validator with sh:ask."
            )
        names = {iri: re.split(r"[^\w-]", iri)[-1] for iri in self._components.get(component, {})}
        bound = {"this": Kind.UNKNOWN} | dict.fromkeys(names.values(), Kind.UNKNOWN)
        for iri, value in given.items():
            check_constant(value, shape.place)
            bound[names[iri]] = kind_of_term(value)
        if form == "ASK":
            bound["value"] = _kind_of_values(shape)
        found = rewrite(text.value, form, self._prefixes(node, place), bound, shape.path, place)
        query = Query(
            text=found.text,
            asks=form == "ASK",
            leaves_the_rows=leaves_the_rows(found.steps),
            counted=found.counted,
            parameters={names[iri]: value for iri, value in given.items()},
            source=node,
            messages=graph.values(node, "sh:message") or graph.values(component, "sh:message"),
            severity=graph.value(node, "sh:severity") or shape.severity,
            place=place,
        )
        return Constraint("sh:sparql", component.value, query, steps=found.steps)

    def _prefixes(self, node: Node, place: str) -> dict[str, str]:
        """Return the prefixes that a query points to, or else all that the file declares."""
        graph, found = self._graph, dict[str, str]()
        owners = graph.values(node, "sh:prefixes") or list(graph.nodes)
        for declaration in (each for owner in owners for each in graph.values(owner, "sh:declare")):
            prefix, iri = (graph.value(declaration, name) for name in ("sh:prefix", "sh:namespace"))
            if None in (prefix, iri) or found.setdefault(prefix.value, iri.value) != iri.value:
                raise InputError(
                    f"{place} has a sh:declare that is incomplete or contradicts another. Give "
                    "each sh:prefix one sh:namespace."
                )
        return found
