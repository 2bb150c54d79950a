"""Time `--where`, grouping and the look-up of an IRI, on simulated spectra.

Usage: python benchmarks/selecting.py [SPECTRA]
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from spectrail import Workspace
from spectrail.errors import SpectrailError
from spectrail.kg.lineage.groups import Groups
from spectrail.kg.lineage.set_rows import SetGraph
from spectrail.kg.records.derived import CalibrationSet
from spectrail.workflows.queries.selection import select_spectra

BATCHES, LOTS = 100, 10


def stock(folder: Path, rows: int) -> Workspace:
    lab, rng = Workspace.init(folder / "lab"), np.random.default_rng(0)
    labels = {
        "id": [f"S{n}" for n in range(rows)],
        "batch": [f"B{n % BATCHES}" for n in range(rows)],
        "shift": [f"shift-{n % 4}" for n in range(rows)],
        "glucose [g/L]": rng.uniform(1, 5, rows),
    }
    lab.import_spectra(pd.DataFrame(labels | {400 + n: rng.normal(size=rows) for n in range(20)}))
    lines = [
        "@prefix st: <https://w3id.org/spectrail#> . @prefix ex: <https://example.org/> .",
        "@prefix attr: <https://w3id.org/spectrail/attribute#> .",
        "@prefix prov: <http://www.w3.org/ns/prov#> .",
        *(
            f'ex:L{n} a st:MaterialLot ; attr:site "{n % 5}" ; ex:maker "{n}" .'
            for n in range(LOTS)
        ),
        *(f"ex:B{n} a st:Batch ; prov:wasDerivedFrom ex:L{n % LOTS} ." for n in range(BATCHES)),
    ]
    (folder / "plant.ttl").write_text("\n".join(lines))
    lab.import_rdf(folder / "plant.ttl")
    lab.create_set("all", analyte="glucose")
    return lab


def report(name: str, prepare: Callable[[], Callable[[], object]]) -> None:
    """Print the least processor time of five runs."""
    times = []
    for _ in range(5):
        job, start = prepare(), time.process_time()
        try:
            job()
        except SpectrailError:
            print(f"{name:40} refused")
            return
        times.append(time.process_time() - start)
    print(f"{name:40} {1000 * min(times):8.1f} ms")


def main(rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        lab = stock(Path(folder), rows)

        def selecting(where: str) -> Callable[[], object]:
            return partial(select_spectra, lab, where)

        def grouping(claim: str) -> Callable[[], object]:
            graph = SetGraph(lab.records, lab.records.find("all", CalibrationSet))
            return lambda: Groups(graph, graph.rows).grouping(claim)

        iri = "https://example.org/B7"
        for where in ("shift=shift-1", "batch=B7", f"batch={iri}", "lot=L3", "site=2", "maker=3"):
            report(f"where {where}", partial(selecting, where))
        for claim in ("batch", "shift", "site", "maker"):
            report(f"group by {claim}", partial(grouping, claim))
        report(f"find {iri}", lambda: partial(lab.records.resolve, iri))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
