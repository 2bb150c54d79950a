"""What `watch` costs for each file, as the folder and the ledger grow.

Run: python benchmarks/watching.py [FILES]. It reads ../shared/data/fermentation_mir. The yardstick
is a script that reads each file with NumPy and predicts with scikit-learn, and records nothing.
"""

import queue
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import savgol_filter
from sklearn.cross_decomposition import PLSRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from spectrail import Workspace

DATA = Path(__file__).resolve().parents[2] / "shared/data/fermentation_mir"
DROPS = 20


def script_seconds(paths: list[Path]) -> float:
    standards = pd.read_csv(DATA / "spectra_calibration.csv")
    derivative = FunctionTransformer(lambda X: savgol_filter(X, 15, 2, 1))
    model = make_pipeline(derivative, PLSRegression(6, scale=False))
    model.fit(standards.iloc[:, 2:].to_numpy(), standards["glucose"])
    start = time.process_time()
    for path in paths:
        model.predict(np.loadtxt(path, delimiter=",", skiprows=1).T[1:])
    return (time.process_time() - start) / len(paths)


def main(root: Path, total: int) -> None:
    run = pd.read_csv(DATA / "spectra.csv.gz", dtype=str).iloc[:, 3:]
    scans = ["".join(map("{},{}\n".format, run.columns, row)) for row in run.to_numpy()]
    workspace, folder = Workspace.init(root / "lab"), root / "probe"
    folder.mkdir()
    workspace.import_spectra(DATA / "spectra_calibration.csv", references={"glucose": "g/L"})
    workspace.create_set("standards", analyte="glucose")
    workspace.train("glucose", set="standards", preprocess="savgol(15,2,1)", components=6)
    paths: list[Path] = []

    def drop(count: int) -> None:
        for n in range(len(paths), len(paths) + count):
            paths.append(folder / f"scan{n}.csv")
            paths[-1].write_text(f"wavenumber,absorbance\n{scans[n % len(scans)]}")

    def delay() -> float:
        """Return the median time from a file's appearing to its record, with no settling."""
        cards: queue.Queue[object] = queue.Queue()
        stop, delays = threading.Event(), []
        choice = {"settle": 0, "report": cards.put, "stop": stop}
        thread = threading.Thread(target=workspace.watch, args=(folder, "glucose"), kwargs=choice)
        thread.start()
        for _ in range(DROPS):
            start = time.perf_counter()
            drop(1)
            cards.get()
            delays.append(time.perf_counter() - start)
        stop.set()
        thread.join()
        return statistics.median(delays)

    print("files in folder | CPU ms a file | script's | delay ms | restart s")
    for size in (500, total):
        drop(max(size - len(paths) - 500, 0))
        workspace.watch(folder, "glucose", once=True, settle=0)
        start = time.process_time()
        workspace.watch(folder, "glucose", once=True, settle=0)
        restart = time.process_time() - start
        drop(500)
        start = time.process_time()
        workspace.watch(folder, "glucose", once=True, settle=0)
        ours = (time.process_time() - start - restart) / 500
        cells = 1000 * ours, 1000 * script_seconds(paths[-200:]), 1000 * delay(), restart
        print(f"{size:,} | " + " | ".join(f"{cell:.2f}" for cell in cells), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 10_000)
