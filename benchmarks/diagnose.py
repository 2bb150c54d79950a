"""How often `diagnose` names a planted cause, and how often it reports one where there is none.

Run: python benchmarks/diagnose.py [campaigns|arrays|scale] [--count N] [--seed N]
     python benchmarks/diagnose.py public [--folder FOLDER_OF_PUBLIC_DATA]

All but `public` use simulated data. `campaigns` goes through a workspace, from files to diagnosis,
and `arrays` calls the statistics alone.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binomtest
from simulated import empty_workspace, seconds, spectra, train, workspace_with_set

from spectrail import Workspace
from spectrail.chemometrics.diagnostics.associations import associate

BATCHES, TRAINING, SAMPLES = 24, 12, 8
AXIS = np.linspace(400, 1800, 40)
BANDS = np.exp(-(((np.linspace(0, 1, len(AXIS)) - [[0.3], [0.4], [0.7]]) / 0.1) ** 2))
SHOWN = ["kind", "id", "measure", "bias", "interval", "error", "p", "mean_with"]
KINDS = ["medium", "feed", "bank", "instrument", "analyser", "reagent_lot", "operator"]


def lineage(random, batches=BATCHES, lot=6, samples=SAMPLES, prefix="B"):
    """Give one row a sample. Media follow each other in time, and the first has `lot` batches."""
    rest = np.array_split(np.arange(batches - lot), 3)
    sizes = dict(zip(("M1", "M2", "M3", "M4"), (lot, *map(len, rest)), strict=True))
    medium = [name for name in random.permutation(list(sizes)) for _ in range(sizes[name])]
    batch = np.repeat(np.arange(batches), samples)
    day = np.concatenate([np.arange(count) for count in np.broadcast_to(samples, batches)])

    def dealt(name, count):
        return np.char.add(name, (1 + random.permutation(batches) % count).astype(str))[batch]

    rows = {
        "sample": [f"{prefix}{b + 1:02}-{d + 1}" for b, d in zip(batch, day, strict=True)],
        "batch": [f"{prefix}{b + 1:02}" for b in batch],
        "time": pd.Timestamp("2026-01-05") + pd.to_timedelta(14 * batch + day, unit="D"),
        "medium": np.array(medium)[batch],
        "feed": dealt("F", 5),
        "bank": dealt("WCB-", 3),
        "instrument": dealt("probe-", 3),
        "analyser": random.choice(["analyser-1", "analyser-2"], len(batch)),
        "reagent_lot": [f"R{1 + 5 * at // len(batch)}" for at in range(len(batch))],
        "operator": random.choice(
            ["op-1", "op-2", "op-3", "op-4"], len(batch), p=[0.4, 0.3, 0.2, 0.1]
        ),
    }
    return pd.DataFrame(rows)


def by_batch(rows, values):
    return values[pd.factorize(rows.batch)[0]]


def tables(random, rows, shift=0.0):
    """Give spectra and assays. Half of the error's variance is a batch's, and half the assay's."""
    count, batches = len(rows), rows.batch.nunique()
    amounts = random.uniform((1, 3, 9), (9, 5, 10), (count, 3))
    assays = rows[["sample", "analyser", "reagent_lot", "operator"]].assign(
        analyte="glucose",
        value=(amounts[:, 0] + random.normal(0, 0.14, count)).round(3),
        unit="g/L",
    )
    amounts[:, 0] += by_batch(rows, random.normal(0, 0.14, batches)) + shift
    values = amounts @ BANDS + random.normal(0, 0.02, (count, len(AXIS)))
    labels = rows[["sample", "batch", "instrument", "time"]].assign(id=rows["sample"])
    return pd.concat([labels, pd.DataFrame(values, columns=AXIS.round(1))], axis=1), assays


def campaign(lab, random, bias):
    """Train on earlier batches, then predict 24 whose medium M1 adds `bias` times the RMSECV."""
    for table, store in zip(
        tables(random, lineage(random, TRAINING, 3, prefix="T")),
        (lab.import_spectra, lab.import_references),
        strict=True,
    ):
        store(table)
    lab.create_set("calibration", analyte="glucose")
    model = lab.train("glucose", set="calibration", preprocess="none", components=3)
    rows = lineage(random)
    parents = {"medium": "lot", "feed": "lot", "bank": "cell_bank"}
    edges = [(id, kind, "") for name, kind in parents.items() for id in rows[name].unique()]
    edges += [
        (b, "batch", id)
        for name in parents
        for b, id in rows.groupby("batch")[name].first().items()
    ]
    lab.import_lineage(pd.DataFrame(edges, columns=["id", "kind", "parent"]))
    scans, assays = tables(random, rows, bias * model.rmsecv * (rows.medium == "M1").to_numpy())
    lab.predict("glucose", scans)
    lab.import_references(assays)
    return lab.diagnose("glucose"), bias * model.rmsecv


def share(outcomes):
    hits, count = int(np.sum(outcomes)), len(outcomes)
    low, high = binomtest(hits, count).proportion_ci(method="wilson")
    return f"{hits} of {count}, {hits / count:.1%} ({low:.1%} to {high:.1%})"


def campaigns(given):
    def run(case, bias):
        for number in range(given.count or 200):
            with empty_workspace() as lab:
                yield campaign(lab, np.random.default_rng([given.seed, case, number]), bias)

    planted = list(run(0, 2.0))
    first = [
        (d.findings[0], bias) for d, bias in planted if d.findings and d.findings[0].id == "M1"
    ]
    print("Named first:", share([True] * len(first) + [False] * (len(planted) - len(first))))
    print(
        "Of those, the interval covers:",
        share([f.interval[0] <= b <= f.interval[1] for f, b in first]),
    )
    print("Another finding:", share([any(f.id != "M1" for f in d.findings) for d, _ in planted]))
    firsts = [d.findings[0].indistinguishable_from if d.findings else [] for d, _ in planted]
    print("A look-alike is first:", share([any(a.id == "M1" for a in each) for each in firsts]))
    print("No finding:", share([not d.findings for d, _ in planted]))
    clean = [diagnosis for diagnosis, _ in run(1, 0.0)]
    print("None planted, any finding:", share([bool(d.findings) for d in clean]))
    print("Any finding or outlier:", share([bool(d.findings or d.outliers) for d in clean]))


def on_arrays(
    random,
    *,
    planted=None,
    between=0.5,
    drift=0.0,
    odd=0.0,
    memory=0.0,
    tails=None,
    flags=False,
    **design,
):
    """Give the names found, strongest first, and whether each is said to resemble a drift.

    The errors have an RMS of 1 before anything is planted.
    """
    rows = lineage(random, **design)
    traits = pd.get_dummies(rows[KINDS], prefix="", prefix_sep="")
    times = (rows.time - rows.time.min()).dt.days.to_numpy(float)
    count = rows.batch.nunique()
    levels, noise = (
        tails(random, n) if tails else random.normal(size=n) for n in (count, len(rows))
    )
    for at in range(1, count):
        levels[at] = memory * levels[at - 1] + np.sqrt(1 - memory**2) * levels[at]
    errors = np.sqrt(between) * by_batch(rows, levels) + np.sqrt(1 - between) * noise
    errors += drift * times / times.max() + odd * by_batch(rows, random.permutation(count) == 0)
    for name, bias in (planted or {}).items():
        errors += bias * traits[name].to_numpy()
    shared = traits.to_numpy(), rows.batch.to_numpy(), None, times
    found = associate(errors, *shared).findings
    for _ in range(3 * flags):
        rates = by_batch(rows, random.beta(0.5, 9.5, count))
        found += associate(random.random(len(rows)) < rates, *shared, flags=True).findings
    time = traits.shape[1]
    return {[*traits, "time"][each.trait]: time in each.alike for each in found}


def arrays(given):
    cases = iter(range(1000))

    def report(title, passes, count=300, uneven=False, **settings):
        randoms = np.random.default_rng([given.seed, 2, next(cases)]).spawn(given.count or count)
        sizes = [{"samples": r.choice([1, 2, 8, 30], BATCHES)} if uneven else {} for r in randoms]
        found = (on_arrays(r, **size, **settings) for r, size in zip(randoms, sizes, strict=True))
        print(f"| {title} | {share([passes(names) for names in found])} |", flush=True)

    def first(name):
        return lambda names: list(names)[:1] == [name]

    def unwarned(names):
        return any(name != "time" and not alike for name, alike in names.items())

    def any_lot(names):
        return bool(set(names) - {"time"})

    report("Nothing planted, with flags: any finding", bool, 2000, flags=True)
    report("1 to 30 samples a batch: any finding", bool, 1000, uneven=True, between=0.2, flags=True)
    report("Skewed errors: any finding", bool, 1000, tails=lambda r, n: r.exponential(size=n) - 1)
    report("12 batches: any finding", bool, 1000, batches=12, lot=3)
    report("One batch off by 6: any finding", bool, 1000, odd=6.0)
    report("A steady drift of 3: anything but time", any_lot, drift=3.0)
    report("The same, and not said to resemble a drift", unwarned, drift=3.0)
    report("Neighbouring batches correlate by 0.5: anything but time", any_lot, memory=0.5)
    for between in (0.2, 0.5, 0.8):
        for lot in (2, 3, 4, 6, 12):
            title = f"A lot of {lot}, batches hold {between:.0%} of the variance: named first"
            report(title, first("M1"), 200, planted={"M1": 2.0}, lot=lot, between=between)
    report(
        "A lot, and one batch off by 10: named first", first("M1"), planted={"M1": 2.0}, odd=10.0
    )
    report("An operator off by 1: named first", first("op-3"), planted={"op-3": 1.0})
    report("A reagent lot off by 2: named first", first("R3"), planted={"R3": 2.0})
    for other, bias in (("analyser-2", 1.0), ("WCB-1", 2.0)):
        both = {"M1": 2.0, other: bias}
        report(f"A lot and {other}: both found", set(both).issubset, planted=both)


def scale(given):
    total, block = given.count or 100_000, 1000
    with workspace_with_set(300, 32) as lab:
        train(lab)
        runs = [f"run-{number}" for number in range(total // block)]
        edges = [(f"L{n}", "lot", "") for n in range(10)]
        edges += [(run, "batch", f"L{n % 10}") for n, run in enumerate(runs)]
        lab.import_lineage(pd.DataFrame(edges, columns=["id", "kind", "parent"]))
        assays = []
        for number, run in enumerate(runs):
            axis, values, amounts = spectra(block, 32, seed=number + 1)
            ids = [f"{run}-{row}" for row in range(block)]
            lab.predict(
                "glucose", values, axis=axis, id=ids, batch=run, instrument=f"p{number % 3}"
            )
            assays += zip(ids[::50], amounts[::50], strict=True)
        lab.import_references(pd.DataFrame(assays, columns=["sample", "glucose [g/L]"]))
        taken = seconds(lambda: Workspace.open(lab.directory).diagnose("glucose"), 3)
        print(f"{total:,} predictions and {len(assays):,} references: {taken:.1f} s")


def public(given):
    def show(title, found):
        print(f"{title}: {found.batches} {found.independent} units, {found.candidates} candidates")
        for each in (*found.findings, *found.outliers, *found.others[:2]):
            print("   ", {name: getattr(each, name) for name in SHOWN if hasattr(each, name)})
        print("   ", *found.notes)

    folder, recipe = given.folder or Path("../shared/data"), "snv, savgol(15,2,1)"
    with empty_workspace() as lab:
        file = folder / "bioreactor_raman/spectra.csv.gz"
        lab.import_spectra(file, references={"glucose": "g/L"})
        for name, where in (("all", None), ("small", "split=train")):
            lab.create_set(name, analyte="glucose", where=where)
            lab.train(name, set=name, preprocess=recipe, components=7)
            show(f"Bioreactors, {name}, held out", lab.diagnose(name))
        lab.predict("small", where="split=test")
        show("Bioreactors, the large ones in use", lab.diagnose("small"))
    with empty_workspace() as lab:
        cane = folder / "sugarcane_seven_instruments"
        lab.import_spectra(cane / "spectra.csv")
        lab.import_references(cane / "references.csv", references={"total_sugar": "%"})
        lab.create_set("all", analyte="total_sugar", referenced_only=True)
        lab.train("sugar", set="all", preprocess=recipe, components=6)
        show("Sugarcane, held out", lab.diagnose("sugar"))
    with empty_workspace() as lab:
        # Three instruments share a range, and a model needs one axis.
        axis, parts = np.arange(920.0, 1670, 6), []
        for name in ("spectra", "spectra_nirscan_nano", "spectra_tellspec"):
            table = pd.read_csv(cane / f"{name}.csv").drop(columns="replicate", errors="ignore")
            own = table.iloc[:, 3:]
            values = [np.interp(axis, own.columns.astype(float), row) for row in own.to_numpy()]
            parts.append(pd.concat([table.iloc[:, :3], pd.DataFrame(values, columns=axis)], axis=1))
        scans = pd.concat(parts, ignore_index=True)
        early = scans["sample"] % 2 == 0
        lab.import_spectra(scans[early & (scans.instrument == "micronir1700")])
        lab.import_references(cane / "references.csv", references={"total_sugar": "%"})
        lab.create_set("half", analyte="total_sugar", referenced_only=True)
        lab.train("sugar", set="half", preprocess=recipe, components=6)
        lab.predict("sugar", scans[~early])
        show("Sugarcane, the other samples on three instruments", lab.diagnose("sugar"))


if __name__ == "__main__":
    studies = {study.__name__: study for study in (campaigns, arrays, scale, public)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", nargs="?", default="campaigns", choices=studies)
    parser.add_argument("--count", type=int)
    parser.add_argument("--seed", type=int, default=2030)
    parser.add_argument("--folder", type=Path)
    arguments = parser.parse_args()
    studies[arguments.study](arguments)
