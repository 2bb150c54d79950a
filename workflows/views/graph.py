"""The lineage around one record, folded until a person can read it."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass

from spectrail.kg.derived import CalibrationSet, Model
from spectrail.kg.facts import Batch, Edge, Reference, Sample, Spectrum, children_of
from spectrail.kg.lineage import Lineage
from spectrail.kg.record import Key, Record, kind_of, make_key
from spectrail.kg.records import Records
from spectrail.workflows.views.paging import MOST_COUNTED, children, linked_kinds, public_kinds
from spectrail.workflows.views.touched import is_material, resting_on

MOST_SIBLINGS = 4
MOST_MATERIALS = 16
MOST_NODES = 120


@dataclass(frozen=True, slots=True)
class Node:
    """A record or, with a `count`, several of a kind that are folded at the record `key`."""

    kind: str
    key: Key
    count: int = 0
    below: bool = False  # the folded records derive from `key`, rather than it from them
    capped: bool = False  # there are more than `count`

    @property
    def listing(self) -> tuple[str, str]:
        """The kind and look-up by which the folded records below can be paged."""
        return (
            (Edge.kind, children_of(self.key)) if is_material(self.kind) else (self.kind, self.key)
        )


@dataclass(frozen=True, slots=True)
class Graph:
    focus: Node
    nodes: list[Node]
    edges: list[tuple[Node, Node]]  # from the parent to what derives from it
    spectra: dict[Node, int]  # how many spectra of a set are folded into a batch
    complete: bool


def lineage_graph(records: Records, record: Record) -> Graph:
    walk = _Walk(records)
    focus = walk.node(record.key)
    complete = walk.up(focus) & walk.down(focus)
    nodes = dict.fromkeys([focus, *(node for edge in walk.edges for node in edge)])
    return Graph(focus, list(nodes), list(walk.edges), walk.spectra, complete)


def _by_kind(keys: list[Key]) -> dict[str, list[Key]]:
    kinds = defaultdict(list)
    for key in keys:
        kinds[kind_of(key)].append(key)
    return kinds


def _fits(kind: str, count: int) -> bool:
    bulk = is_material(kind) and kind != Sample.kind
    return count <= (MOST_MATERIALS if bulk else MOST_SIBLINGS)


class _Walk:
    def __init__(self, records: Records) -> None:
        self._records, self._lineage = records, Lineage(records)
        self.edges: dict[tuple[Node, Node], None] = {}
        self.spectra: dict[Node, int] = {}

    def node(self, key: Key) -> Node:
        return Node(self._lineage.kind(key), key)

    def up(self, focus: Node) -> bool:
        waiting, seen = deque([focus]), {focus}
        while waiting and len(seen) < MOST_NODES:
            node = waiting.popleft()
            for parent in self._parents(node.key):
                self.edges[parent, node] = None
                waiting += [parent] * (parent not in seen and not parent.count)
                seen.add(parent)
        return not waiting

    def down(self, focus: Node) -> bool:
        waiting, seen = deque([focus]), {focus}
        while waiting and len(seen) < MOST_NODES:
            node = waiting.popleft()
            for child in self._sets_from(node) if node.count else self._children(node, focus):
                self.edges[node, child] = None
                waiting += [child] * (child not in seen)
                seen.add(child)
        return not waiting

    def _parents(self, key: Key) -> list[Node]:
        if is_material(key):
            keys = [edge.parent for edge in self._lineage.edges(key)]
        else:
            keys = sorted(self._records.load(key).inputs())
        found: list[Node] = []
        for kind, group in _by_kind(keys).items():
            if _fits(kind, len(group)):
                found += map(self.node, group)
            elif kind == Spectrum.kind:
                found += self._batches(key, group)
            else:
                found.append(Node(kind, key, len(group)))
        return found

    def _batches(self, owner: Key, spectra: list[Key]) -> list[Node]:
        counts = Counter(
            self._lineage.batch(self._records.get(s, Spectrum).sample) for s in spectra
        )
        loose = counts.pop(None, 0)
        batches = {Node(Batch.kind, make_key(Batch.kind, id or "")): n for id, n in counts.items()}
        found = list(batches)[:MOST_MATERIALS]
        self.spectra |= {node: batches[node] for node in found}
        if rest := len(batches) - len(found):
            found.append(Node(Batch.kind, owner, rest))
        return found + [Node(Spectrum.kind, owner, loose)] * bool(loose)

    def _children(self, node: Node, focus: Node) -> list[Node]:
        records, key = self._records, node.key
        keys = children(records, key) if is_material(key) else []
        for kind in linked_kinds(records, key):
            linking = records.ever_linking(key, public_kinds()[kind], last=MOST_COUNTED + 1)
            keys += (r.key for r in linking if key in r.inputs() and not r.withdrawn)
        found: list[Node] = []
        for kind, group in _by_kind(keys).items():
            aside = kind == Reference.kind and node != focus and len(group) > 1
            if _fits(kind, len(group)) and not aside or kind in (CalibrationSet.kind, Model.kind):
                found += map(self.node, group)
            else:
                count = min(len(group), MOST_COUNTED)
                found.append(Node(kind, key, count, below=True, capped=len(group) > count))
        return found

    def _sets_from(self, folded: Node) -> list[Node]:
        """Return the sets that lie beyond folded materials or spectra."""
        if not (is_material(folded.kind) or folded.kind == Spectrum.kind):
            return []
        return [self.node(s.key) for s in resting_on(self._records, {folded.key}, CalibrationSet)]
