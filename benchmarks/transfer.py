"""Protein in corn, from instrument m5 to mp5, tested on every fourth sample.

Run: python benchmarks/transfer.py [FOLDER_OF_PUBLIC_DATA]
"""

import sys
import tempfile
from pathlib import Path

from spectrail import Workspace
from spectrail.workflows.prediction.cards import rmse_of

TEST = [f"corn_{number:02}" for number in range(1, 81, 4)]


def report(workspace, label, model, instrument):
    cards = workspace.predict(model, where={"instrument": instrument, "sample": TEST})
    pairs = [(card.estimate.interval, card.reconciliation.reference) for card in cards]
    covered = sum(low <= reference <= high for (low, high), reference in pairs)
    flagged = sum(card.status != "ok" for card in cards)
    print(f"| {label} | {rmse_of(cards)[1]:.3f} | {covered} | {flagged} |")


def main(data):
    corn = data / "corn_three_instruments"
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace.init(folder)
        workspace.import_spectra(corn / "spectra.csv", axis_unit="nm")
        workspace.import_references(corn / "references.csv", references={"protein": "%"})
        others = [f"sample!={sample}" for sample in TEST]
        workspace.create_set("m5", analyte="protein", where=["instrument=m5", *others])
        workspace.train("m5", set="m5", preprocess="savgol(15,2,1)", components=12)
        print("| Model | RMSEP, % | Covered, of 20 | Flagged |\n| --- | ---: | ---: | ---: |")
        report(workspace, "On m5 itself", "m5", "m5")
        report(workspace, "On mp5, not transferred", "m5", "mp5")
        for method in (None, "bias", "slope", "ds", "pds"):
            moved = workspace.transfer("mp5", model="m5", to="mp5", standards=10, method=method)
            chosen = f"Chosen by the standards: `{moved.details['transfer']['correction']}`"
            report(workspace, f"`--method {method}`" if method else chosen, "mp5", "mp5")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parents[2] / "shared/data")
