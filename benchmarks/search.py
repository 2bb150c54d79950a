"""The nested search against scikit-learn's GridSearchCV and a loop over ikpls, and what it gains.

Run: python benchmarks/search.py [FOLDER_OF_PUBLIC_DATA]

The grid is the search's first 100 recipes with 1 to 15 components, on the 15 small bioreactors,
leaving one reactor out inside and outside. The peers run a stated part of it, and are scaled up.
"""

import runpy
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from ikpls.numpy import PLS as KernelPLS
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut
from sklearn.pipeline import Pipeline, make_pipeline

from spectrail.chemometrics import Settings, calibrate, figures_of_merit
from spectrail.chemometrics.calibration.search import candidate_recipes, search
from spectrail.chemometrics.calibration.study import Study
from spectrail.chemometrics.calibration.tuning import Nest
from spectrail.chemometrics.folds import inner_folds
from spectrail.chemometrics.models import PLS

read = runpy.run_path(str(Path(__file__).with_name("coverage.py")))["read"]
RECIPES, COMPONENTS = 100, 15
ANALYTES = {
    "corn_three_instruments": ["moisture", "oil", "protein", "starch"],
    "doxycycline_capsules_nir": ["assay_mg", "api_fraction"],
    "mixtures_five_temperatures": ["ethanol", "water", "isopropanol"],
    "sugarcane_seven_instruments": ["total_sugar", "crude_protein", "adf", "ivomd"],
    "tecator": ["water", "fat", "protein"],
}


class FifteenComponents(PLS):
    choices = {"components": range(1, COMPONENTS + 1)}


def timed(run):
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def ours(study, recipes):
    outer = study.folds()
    nest = Nest(outer, inner_folds(outer, study.groups, None, reuse=True))
    search(study.X, study.y, study.groups, recipes, FifteenComponents(), nest)


def grid_search(X, y, groups, recipes, counts):
    steps = [make_pipeline(*r.steps) if r.steps else "passthrough" for r in recipes]
    pipeline = Pipeline([("recipe", "passthrough"), ("pls", PLSRegression(scale=False))])
    grid = {"recipe": steps, "pls__n_components": counts}
    GridSearchCV(
        pipeline, grid, cv=LeaveOneGroupOut(), scoring="neg_mean_squared_error", refit=False
    ).fit(X, y, groups=groups)


def ikpls_loop(prepared, y, groups):
    for X, scaled in prepared:
        for train, test in LeaveOneGroupOut().split(X, y, groups):
            model = KernelPLS(1, scale_X=scaled, scale_Y=False)
            model.fit(X[train], y[train], COMPONENTS)
            model.predict(X[test])


def speed(study):
    recipes = candidate_recipes(study.recipe)[:RECIPES]
    our_time = min(timed(lambda: ours(study, recipes)) for _ in range(2))
    train, outer_folds = study.folds().train[0], len(study.folds())
    X, y, groups = study.X[train], study.y[train], study.groups[train]
    some, counts = recipes[::10], [3, 8, 13]
    share = len(some) * len(counts) / (RECIPES * COMPONENTS * outer_folds)
    sklearn_time = timed(lambda: grid_search(X, y, groups, some, counts)) / share
    # The loop is spared all preprocessing, which a careful user would also do only once.
    stages = [recipe.split_at_learning() for recipe in recipes[::4]]
    prepared = [(rowwise.apply(X), bool(learning.steps)) for rowwise, learning in stages]
    ikpls_time = timed(lambda: ikpls_loop(prepared, y, groups)) * 4 * outer_folds
    print(f"Spectrail, the whole grid: {our_time:.1f} s")
    print(
        f"GridSearchCV, from one outer fold of every 10th recipe at {counts} components: "
        f"{sklearn_time:.0f} s, {sklearn_time / our_time:.0f} times as long"
    )
    print(
        f"ikpls, from one outer fold of every 4th recipe: {ikpls_time:.0f} s, "
        f"{ikpls_time / our_time:.0f} times as long"
    )


def gains(data):
    print("| Set | Calibrations | Mean ratio | Best | Worst | Over 1.05 |\n" + "| --- " * 6 + "|")
    ratios = {}
    for name, analytes in ANALYTES.items():
        files = [f for f in sorted((data / name).glob("spectra*.csv")) if "glass" not in f.name]
        for X, axis, facts in map(read, files):
            if analytes[0] not in facts:
                references = pd.read_csv(data / name / "references.csv")
                facts = facts.merge(references, on="sample", how="left")
            groups = np.array(facts.get("sample", np.unique(X, axis=0, return_inverse=True)[1]))
            for analyte in analytes:
                known = facts[analyte].notna().to_numpy()
                rows = X[known], facts[analyte][known], axis, groups[known]
                ratio = calibrate(*rows, Settings(search=True)).rmsecv / calibrate(*rows).rmsecv
                ratios.setdefault(name, []).append(ratio)
    ratios["all"] = np.concatenate(list(ratios.values()))
    for name, found in ratios.items():
        figures = " | ".join(f"{summary(found):.2f}" for summary in (np.mean, min, max))
        print(f"| {name} | {len(found)} | {figures} | {np.sum(np.array(found) > 1.05)} |")


def main():
    data = Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data")
    X, axis, facts = read(data / "bioreactor_raman" / "spectra.csv.gz")
    small, y = (facts["split"] == "train").to_numpy(), facts["glucose"].to_numpy()
    rows = X[small], y[small], axis, facts["batch"][small]
    speed(Study.of(*rows, Settings()))
    for label, settings in (("Plain recipe", Settings()), ("Search", Settings(search=True))):
        found = calibrate(*rows, settings)
        rmsep = figures_of_merit(found.model.predict(X[~small], axis).value, y[~small]).rmse
        print(f"{label}: nested RMSECV {found.rmsecv:.2f}, RMSEP on the large reactors {rmsep:.2f}")
    gains(data)


if __name__ == "__main__":
    main()
