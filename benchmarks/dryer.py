"""Averaging along time and focusing on the simulated dryer, each batch left out in turn.

Run: python benchmarks/dryer.py
"""

import tempfile
import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd

from spectrail import Workspace
from spectrail.chemometrics.simulation import dryer

BATCHES, NEW_BATCHES = 25, 5
DRY = 5.0  # %, under which the end point is decided
MODELS = {
    "raw": {"preprocess": "none"},
    "SNV": {"preprocess": "snv"},
    "trailing": {"preprocess": "trailing(15)"},
    "trailing, SNV": {"preprocess": "trailing(15), snv"},
    "trailing, searched": {"preprocess": "trailing"},
    "centred": {"preprocess": "centred(15)"},
    "centred, SNV": {"preprocess": "centred(15), snv"},
    "centred, searched": {"preprocess": "centred"},
    "raw, focused": {"preprocess": "none", "focus": [10, 5]},
    "trailing, focused": {"preprocess": "trailing(15)", "focus": [10, 5]},
    "centred, focused": {"preprocess": "centred(15)", "focus": [10, 5]},
}
START = datetime(2026, 1, 5, 8, tzinfo=UTC)


def as_table(campaign):
    day = np.unique(campaign.batches, return_inverse=True)[1]
    return pd.DataFrame(campaign.spectra, columns=campaign.axis).assign(
        id=[f"{b}-{s:04.0f}" for b, s in zip(campaign.batches, campaign.seconds, strict=True)],
        batch=campaign.batches,
        instrument="probe",
        time=START + pd.to_timedelta(day * 86_400 + campaign.seconds, unit="s"),
        split=np.where(day < BATCHES, "train", "new"),
        **{"moisture [%]": campaign.references},
    )


def rms(errors):
    return f"{np.sqrt(np.mean(np.square(errors))):.3f}"


def compare(workspace):
    print(f"| Model | Steps | RMSECV | RMSECV under {DRY:g} % | RMSEP, new | Covered | Flagged |")
    print("| --- | --- | ---: | ---: | ---: | ---: | ---: |")
    for name, settings in MODELS.items():
        model = workspace.train(name, set="train", validation="leave_one_group_out", **settings)
        record = workspace.records.resolve(model.iri)
        evidence = workspace.records.json(record.evidence, dict)
        reference = np.array(evidence["reference"])
        errors = evidence["cv_predicted"] - reference
        cards = workspace.predict(name, set="new")
        found = [(card.estimate.interval, card.reconciliation) for card in cards]
        covered = np.mean([low <= known.reference <= high for (low, high), known in found])
        cells = [
            name,
            f"`{model.preprocess}`",
            f"{model.rmsecv:.3f}",
            rms(errors[reference < DRY]),
            rms([known.residual for _, known in found]),
            f"{covered:.0%}",
            f"{np.mean([card.status != 'ok' for card in cards]):.0%}",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


def live_cost(workspace, campaign):
    """Time one spectrum in a short run and in a long one, in turns, and after a restart."""
    lengths, seconds = {"short": 100, "long": 10_000}, {"short": [], "long": []}

    def labels(batch, rows):
        times = [START + timedelta(days=100, seconds=5 * row) for row in rows]
        return {"axis": campaign.axis, "axis_unit": "nm", "batch": batch, "time": times}

    def timed(lab, batch, row):
        began = time.perf_counter()
        lab.predict("trailing", campaign.spectra[row : row + 1], **labels(batch, [row]))
        return time.perf_counter() - began

    for batch, rows in lengths.items():
        workspace.import_spectra(campaign.spectra[:rows], **labels(batch, range(rows)))
    for step in range(100):
        for batch, rows in lengths.items():
            seconds[batch].append(timed(workspace, batch, rows + step))
    short, long = (np.median(each) for each in seconds.values())
    print(f"\nOne spectrum: {1000 * short:.1f} ms after 100, {1000 * long:.1f} ms after 10,000.")
    restart = timed(Workspace.open(workspace.directory), "long", 10_100)
    print(f"The first after a restart, which reads that run's order again: {restart:.2f} s.")


def main():
    campaign = dryer.simulate(BATCHES + NEW_BATCHES)
    table = as_table(campaign)
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace.init(folder)
        workspace.import_spectra(table, axis_unit="nm", technique="nir")
        for split in ("train", "new"):
            made = workspace.create_set(
                split, analyte="moisture", where={"split": split}, referenced_only=True
            )
            spectra = (table.split == split).sum()
            print(f"Simulated, {split}: {spectra:,} spectra and {made.references} references.")
        compare(workspace)
        live_cost(workspace, campaign)


if __name__ == "__main__":
    main()
