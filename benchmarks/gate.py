"""The gate against pySHACL, and folds against rdflib, on simulated rows.

Run: python benchmarks/gate.py
"""

import pyshacl
import rdflib
from simulated import seconds, workspace_with_set

from spectrail.kg.gate.shapes import built_in, class_hierarchy
from spectrail.kg.lineage.groups import Groups
from spectrail.kg.lineage.set_rows import SetGraph
from spectrail.kg.rdf.mapping import ntriples
from spectrail.kg.records.derived import CalibrationSet
from spectrail.kg.vocabulary.terms import PREFIXES

RDFLIB_QUERIES = (
    "SELECT ?s ?b { ?s st:sample/prov:wasDerivedFrom* ?b . ?b a st:Batch }",
    "SELECT ?s ?b { ?b a st:Batch . ?m prov:wasDerivedFrom+ ?b . ?s st:sample ?m }",
    "SELECT ?s ?b { ?b a st:Batch . ?b ^prov:wasDerivedFrom+/^st:sample ?s }",
)


def rows_of(lab):
    return SetGraph(lab.records, lab.records.find("rows", CalibrationSet))


def as_rdflib(graph, *more):
    nodes = dict.fromkeys(node for row in graph.rows for node in row.nodes)
    triples = [triple for node in nodes for triple in graph.triples(node)]
    return rdflib.Graph().parse(data=ntriples([*triples, *more]), format="nt")


def against_pyshacl(rows=2000):
    with workspace_with_set(rows, 32) as lab:
        assert lab.gate("rows").violations == lab.gate("rows", engine="pyshacl").violations != []
        shapes = built_in("calibration")
        data = as_rdflib(rows_of(lab), *class_hierarchy(shapes))
        rules = rdflib.Graph().parse(data=shapes, format="nt")
        peer = seconds(lambda: pyshacl.validate(data, shacl_graph=rules, inplace=True), 3)
        ours = seconds(lambda: lab.gate("rows"), 5)
    print(
        f"Gate, {rows:,} rows, from the ledger to a stored report: {ours:.2f} s; "
        f"pySHACL on a loaded graph: {peer:.2f} s; {peer / ours:.1f} times as fast"
    )


def growth():
    times = {}
    for rows in (10_000, 100_000):
        with workspace_with_set(rows, 16) as lab:
            jobs = {"gate": lambda: lab.gate("rows"), "impact": lambda: lab.impact("B1")}  # noqa: B023
            times[rows] = {
                name: seconds(job, 3) for name, job in (jobs | {"verify": lab.verify}).items()
            }
    for name, small in times[10_000].items():
        large = times[100_000][name]
        print(f"{name}: {small:.2f} s, and {large:.2f} s at 100,000 rows; {large / small:.1f} x")


def folds(rows=16_000):
    with workspace_with_set(rows, 16) as lab:
        graph = rows_of(lab)
    loaded = as_rdflib(graph)
    peer = min(seconds(lambda q=q: list(loaded.query(q, initNs=PREFIXES))) for q in RDFLIB_QUERIES)
    ours = seconds(lambda: Groups(graph, graph.rows).grouping("batch"), 3)
    print(
        f"Groups of {rows:,} spectra: {ours:.2f} s; the best rdflib query on a loaded graph: "
        f"{peer:.2f} s; {peer / ours:.1f} times as fast"
    )


if __name__ == "__main__":
    against_pyshacl()
    folds()
    growth()
