"""How often intervals cover, and the domain check flags, spectra from groups that were held out.

Run: python benchmarks/coverage.py [FOLDER_OF_PUBLIC_DATA] [--search]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from spectrail.chemometrics import GroupFolds, Settings, calibrate

SETS = {
    "bioreactor_raman": ("glucose", "batch"),
    "doxycycline_capsules_nir": ("assay_mg", "sample"),
    "corn_three_instruments": ("protein", "sample"),
    "sugarcane_seven_instruments": ("total_sugar", "sample"),
    "mixtures_five_temperatures": ("ethanol", "sample"),
}


def read(path):
    """Give the spectra, their axis and the other columns of a table."""
    table = pd.read_csv(path)
    channels = [name for name in table if name.replace(".", "").isdigit()]
    return table[channels].to_numpy(float), np.array(channels, float), table.drop(columns=channels)


def with_faults(X, random):
    """Give copies with a simulated spike, step and band, sized on each spectrum's range."""
    channels = np.arange(X.shape[1])
    at = random.integers(len(channels) // 10, len(channels) * 9 // 10, (len(X), 1))
    band = np.exp(-0.5 * ((channels - at) / (len(channels) / 100)) ** 2)
    shapes = 0.5 * (channels == at), 0.1 * (channels >= at), 0.1 * band
    return [X + np.ptp(X, axis=1, keepdims=True) * shape for shape in shapes]


def held_out_outcomes(folder, analyte, group, settings):
    """Give for each row: covered, flagged, and flagged with each of the faults."""
    X, axis, facts = read(next(folder.glob("spectra.csv*")))
    if analyte not in facts:
        facts = facts.merge(pd.read_csv(folder / "references.csv"), on="sample", how="left")
    known = facts[analyte].notna().to_numpy()
    X, y, groups = X[known], facts[analyte].to_numpy()[known], facts[group].to_numpy()[known]
    variants = [X, *with_faults(X, np.random.default_rng(0))]
    outcomes = np.empty((len(X), 5), dtype=bool)
    for train, test in GroupFolds().split(X, y, groups):
        model = calibrate(X[train], y[train], axis, groups[train], settings).model
        found = [model.predict(spectra[test], axis) for spectra in variants]
        outcomes[test, 0] = (found[0].low <= y[test]) & (y[test] <= found[0].high)
        outcomes[test, 1:] = np.array([estimates.status for estimates in found]).T != "ok"
    return outcomes


def fermentation_flagged(folder, settings):
    standards, axis, facts = read(folder / "spectra_calibration.csv")
    model = calibrate(standards, facts["glucose"], axis, facts["spectrum_id"], settings).model
    return np.mean(np.array(model.predict(*read(folder / "spectra.csv.gz")[:2]).status) != "ok")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--search", action="store_true")
    given = parser.parse_args()
    settings = Settings(search=given.search)
    rows = {name: held_out_outcomes(given.data / name, *SETS[name], settings) for name in SETS}
    rows["pooled"] = np.vstack(list(rows.values()))
    print("| Set | Spectra | Covered | Good flagged | Spike caught | Step caught | Band caught |")
    print("| --- " * 7 + "|")
    for name, outcomes in rows.items():
        shares = " | ".join(f"{100 * share:.1f} %" for share in outcomes.mean(axis=0))
        print(f"| {name} | {len(outcomes)} | {shares} |")
    for steps in (None, "crop(950,1500), savgol(15,2,1)"):
        chosen = Settings(preprocess=steps, search=given.search)
        share = fermentation_flagged(given.data / "fermentation_mir", chosen)
        print(f"Fermentation run flagged, {steps or 'plain recipe'}: {100 * share:.1f} %")


if __name__ == "__main__":
    main()
