"""Which record each node of a user's RDF stands for. An IRI names one, in every file."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping

from pyoxigraph import Literal, NamedNode

from spectrail.errors import InputError
from spectrail.kg.ledger.reader import Records
from spectrail.kg.rdf.turtle import Graph, Node
from spectrail.kg.records.base import Key, Record, id_of, kind_of, label_of, make_key
from spectrail.kg.records.facts import OtherMaterial, Statement, Term, is_material
from spectrail.kg.vocabulary.terms import SAME_AS, local_name
from spectrail.kg.walking import reached
from spectrail.messages import call

Types = Mapping[Node, list[type[Record]]]  # what each node's classes allow, the closest first


def long_id(iri: str) -> str:
    """Return the id of a node whose IRI ends like another's: that IRI without its scheme."""
    return re.sub(r"^[^:]+:/*", "", iri)


class Naming:
    """`keys` has every node of a file that is typed, known, or the same as one that is."""

    def __init__(
        self,
        records: Records,
        graph: Graph,
        types: Types,
        stated_id: Callable[[Node], str | None],
        refuse: Callable[[Node, str], InputError],
    ) -> None:
        self.keys: dict[Node, Key] = {}
        self._records, self._types = records, types
        self._stated_id, self._refuse = stated_id, refuse
        self._known: dict[Node, list[Key]] = {}
        unnamed = [group for group in _same_nodes(graph, types) if not self._settle(group)]
        self._taken = {key for node, key in self.keys.items() if self._is_foreign(node, key)}
        wishes = [self._wishes(group) for group in unnamed]
        self._wanted = Counter(key for wish in wishes for key in wish)
        for group, wish in zip(unnamed, wishes, strict=True):
            if wish:
                self._taken.add(key := self._choose(wish))
                self.keys |= dict.fromkeys(group, key)

    def known(self, node: Node) -> list[Key]:
        """Return what an IRI named before this file."""
        if node not in self._known:
            found = self._records.named_by(node.value) if isinstance(node, NamedNode) else []
            self._known[node] = [key for key in found if kind_of(key) != Term.kind]
        return self._known[node]

    def aliases(self) -> Iterator[tuple[Node, Statement]]:
        """Yield the statements that tie each new IRI to its record."""
        for node, key in self.keys.items():
            if self._is_foreign(node, key) and key not in self.known(node):
                yield node, Statement.of(key, SAME_AS, str(node), None)

    def _is_foreign(self, node: Node, key: Key) -> bool:
        return isinstance(node, NamedNode) and node.value != self._records.iri(key)

    def _settle(self, group: list[Node]) -> bool:
        """Give a group the record that the ledger or an st:id already chooses, if there is one."""
        shared = next((self._types[node] for node in group if self._types.get(node)), [])
        own = {node: self._fixed(node, self._types.get(node) or shared) for node in group}
        if first := next(filter(None, own.values()), None):
            self.keys |= {node: key or first for node, key in own.items()}
        return first is not None

    def _fixed(self, node: Node, types: list[type[Record]]) -> Key | None:
        id, known = self._stated_id(node) if types else None, self.known(node)
        if not known:
            return make_key(types[0].kind, id) if id else None
        kinds = {each.kind for each in types}
        for key in known:
            fits = not types or kind_of(key) in kinds
            fits = fits or (types[0] is OtherMaterial and is_material(key))
            if fits and id in (None, id_of(key)):
                return key
        raise self._refuse(
            node,
            f"this IRI names {label_of(known[0])}, and here it has another class or st:id. Correct "
            "the file, or withdraw the owl:sameAs statement that "
            f"{call('show', label_of(known[0]))} lists.",
        )

    def _wishes(self, group: list[Node]) -> dict[Key, str]:
        """Return the keys that the ends of a group's IRIs suggest, each with its IRI."""
        typed = [node for node in group if self._types.get(node)]
        named = [node.value for node in (*typed, *group) if typed and isinstance(node, NamedNode)]
        kind = self._types[typed[0]][0].kind if typed else ""
        return {make_key(kind, id): iri for iri in named if (id := local_name(iri))}

    def _choose(self, wishes: dict[Key, str]) -> Key:
        first, iri = next(iter(wishes.items()))
        free = [key for key in wishes if self._wanted[key] == 1 and self._is_free(key, wishes[key])]
        # A node from a table is joined, whichever of the group's IRIs ends like it.
        if short := next(filter(self._is_stored, free), first if first in free else None):
            return short
        long = make_key(kind_of(first), long_id(iri))
        unique = long not in self._wanted and self._is_free(long, iri)
        return long if unique else make_key(kind_of(first), iri)

    def _is_stored(self, key: Key) -> bool:
        return bool(self._records.ledger.revisions(kind_of(key), id_of(key), self._records.upto))

    def _is_free(self, key: Key, iri: str) -> bool:
        """Tell whether a key has no other IRI, and was not parted from this one."""
        latest = {s.id: s for s in self._records.ever_linking(key, Statement)}.values()
        aliases = (s for s in latest if s.predicate == SAME_AS and s.subject == key)
        return key not in self._taken and all(s.withdrawn and s.iri != iri for s in aliases)


def _same_nodes(graph: Graph, types: Types) -> Iterator[list[Node]]:
    """Yield the groups of nodes that owl:sameAs joins."""
    same: dict[Node, list[Node]] = defaultdict(list)
    for node, other in graph.pairs("owl:sameAs"):
        if node in types and not isinstance(other, Literal):
            same[node].append(other)
            same[other].append(node)
    seen: set[Node] = set()
    for node in types:
        if node not in seen:
            seen.update(group := reached([node], same.__getitem__))
            yield group
