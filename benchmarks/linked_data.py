"""Time JSON-LD and the change feed on the demo, whose spectra are simulated.

Run: python benchmarks/linked_data.py

Compact JSON-LD is compared with Turtle and with the expanded JSON-LD that Oxigraph writes. Each
time is a median.
"""

import itertools
import tempfile
from functools import partial
from pathlib import Path

from pyoxigraph import RdfFormat, Store, serialize
from simulated import seconds

from spectrail import Workspace
from spectrail.kg.index.answering import written
from spectrail.workflows.demo.story import demo
from spectrail.workflows.queries.querying import answer_query

ALL = "CONSTRUCT WHERE { ?s ?p ?o }"
JSON_LD = "application/ld+json"


def main():
    with tempfile.TemporaryDirectory() as folder:
        story = demo(Path(folder, "demo"))
        lab, names = (
            Workspace.open(story.directory),
            (Path(folder, str(n)) for n in itertools.count()),
        )
        whole = lab.export("rdf", next(names))
        lab.correct("B02-D08:glucose", value=1, reason="To give the feed a change")
        with lab.index.snapshot(lab.records) as snapshot:
            graph = Store.read_only(str(snapshot))
            jobs = {
                "card, JSON-LD": partial(lab.show, story.card.iri, format="jsonld"),
                "card, Turtle": partial(lab.show, story.card.iri, format="turtle"),
                "graph, compact": lambda: written(graph.query(ALL), "", JSON_LD),
                "graph, expanded": lambda: serialize(graph.query(ALL), format=RdfFormat.JSON_LD),
                "query, JSON-LD": lambda: answer_query(lab, ALL, graph_type=JSON_LD).body,
                "query, Turtle": lambda: answer_query(lab, ALL).body,
                "export": lambda: Path(lab.export("rdf", next(names)).file).read_bytes(),
                "patch of one correction": lambda: Path(
                    lab.export("rdf", next(names), since=whole.bookmark).file
                ).read_bytes(),
            }
            print(f"{whole.count:,} triples")
            for name, job in jobs.items():
                print(f"{name:24}{seconds(job, 9) * 1000:8.1f} ms{len(job()) / 1000:9.0f} kB")


if __name__ == "__main__":
    main()
