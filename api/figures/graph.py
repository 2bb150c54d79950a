"""Laying a lineage graph out in columns, with ancestors on the left."""

from collections import defaultdict
from dataclasses import dataclass
from graphlib import TopologicalSorter
from statistics import fmean

from spectrail.workflows.views.graph import LineageGraph, Node

BOX_WIDTH, BOX_HEIGHT = 142, 42
COLUMN, ROW = 186, 52


@dataclass(frozen=True, slots=True)
class Layout:
    places: dict[Node, tuple[float, float]]  # each box's top left corner
    curves: list[str]  # SVG paths
    width: float
    height: float


def lay_out(graph: LineageGraph) -> Layout:
    parents: dict[Node, list[Node]] = {node: [] for node in graph.nodes}
    children = defaultdict(list)
    for parent, child in graph.edges:
        parents[child].append(parent)
        children[parent].append(child)
    order = list(TopologicalSorter(parents).static_order())
    depth: dict[Node, int] = {}
    for node in order:
        depth[node] = max((depth[parent] + 1 for parent in parents[node]), default=0)
    # Each ancestor moves up to its nearest child, so that few edges pass behind a box.
    above = {graph.focus}
    for node in reversed(order):
        if above.intersection(children[node]):
            above.add(node)
            depth[node] = min(depth[child] for child in children[node]) - 1
    columns = [[n for n in order if depth[n] == at] for at in range(max(depth.values()) + 1)]
    tallest = max(map(len, columns))
    rows: dict[Node, float] = {}
    for column in (*columns, *reversed(columns), *columns):
        pulls = {
            node: fmean([rows[n] for n in (*parents[node], *children[node]) if n in rows] or [0])
            for node in column
        }
        column.sort(key=lambda node: (pulls[node], node.kind, node.key))
        rows |= {node: at + (tallest - len(column)) / 2 for at, node in enumerate(column)}
    places = {node: (2.0 + depth[node] * COLUMN, 2 + rows[node] * ROW) for node in order}
    curves = [_curve(places[parent], places[child]) for parent, child in graph.edges]
    return Layout(places, curves, (len(columns) - 1) * COLUMN + BOX_WIDTH + 4, tallest * ROW)


def _curve(start: tuple[float, float], end: tuple[float, float]) -> str:
    x0, y0 = start[0] + BOX_WIDTH, start[1] + BOX_HEIGHT / 2
    x1, y1 = end[0] - 1, end[1] + BOX_HEIGHT / 2
    middle = (x0 + x1) / 2
    return f"M{x0:g},{y0:g} C{middle:g},{y0:g} {middle:g},{y1:g} {x1:g},{y1:g}"
