"""Agreement with numbers computed in R on the gasoline data."""

import numpy as np
import pytest

from spectrail.chemometrics import (
    Settings,
    calibrate,
    cross_validate_pls,
    figures_of_merit,
    kennard_stone,
)
from spectrail.chemometrics.calibration.tuning import choose
from spectrail.chemometrics.diagnostics.domain import Domain
from spectrail.chemometrics.models import PLS
from spectrail.chemometrics.steps import MSC, SNV, SavitzkyGolay


def test_pls(gasoline, golden, close):
    expected = golden("pls")["centred"]
    models = [PLS(count).fit(gasoline.X, gasoline.y) for count in range(1, 11)]
    close([model.coef_ for model in models], expected["coefficients"])
    close([model.intercept_ for model in models], expected["intercept"])
    close([model.predict(gasoline.X) for model in models], expected["fitted"])
    close(np.abs(models[4].domain_.project(gasoline.X)[0].T), np.abs(expected["scores"]))


@pytest.mark.parametrize(
    ("name", "one_standard_error"),
    [("leave_one_out", 6), ("consecutive_10", 5), ("interleaved_5", 4), ("unequal_6", 6)],
)
def test_cross_validation(name, one_standard_error, gasoline, golden, close):
    expected = golden("cross_validation")[name]
    folds = np.array(expected["fold_of_row"])
    predicted = cross_validate_pls(gasoline.X, gasoline.y, folds, 10)
    close(predicted, expected["predicted"])
    assert choose((predicted - gasoline.y) ** 2, folds, tolerance=1) + 1 == one_standard_error


@pytest.mark.parametrize(("step", "name"), [("autoscale", "autoscaled"), ("msc", "msc_refitted")])
def test_learned_steps_are_refitted_in_each_fold(step, name, gasoline, golden, close):
    expected = golden("cross_validation")[f"consecutive_10_{name}"]
    rows = gasoline.X, gasoline.y, gasoline.axis, expected["fold_of_row"]
    found = calibrate(*rows, Settings(preprocess=step, components=5))
    close(found.cv_predicted, expected["predicted"][4])
    close(found.details["error_by_components"][:10], expected["rmsecv"])


def test_pls_diagnostics(gasoline, golden, close):
    expected = golden("pls_diagnostics")
    X, y, axis = gasoline.X, gasoline.y, gasoline.axis
    model = calibrate(
        X[:50], y[:50], axis, range(50), Settings(preprocess="none", components=3)
    ).model
    found = model.predict(X, axis)
    close(found.t2, expected["t2_train"] + expected["t2_test"])
    close(found.q, expected["q_train"] + expected["q_test"])
    close(model.vip, expected["vip_nipals_weights_derived"])
    close(model.selectivity_ratio, expected["selectivity_ratio"], 1e-8)
    figures, theirs = figures_of_merit(found.value[50:], y[50:]), expected["test_statistics"]
    close(
        [figures.rmse, -figures.bias, figures.r2, figures.slope],
        [theirs[key] for key in ("rmsep", "bias", "r2", "slope")],
    )
    close(figures.sep * np.sqrt(9 / 10), theirs["sep"])


def test_pca(gasoline, golden, close):
    expected = golden("pca")
    space = Domain.by_pca(gasoline.X[:50], 3)
    found = space.distances(gasoline.X)
    close(space.variances, expected["eigenvalues"][:3])
    close(found.t2, expected["t2_train"] + expected["t2_test"])
    close(found.q, expected["q_train"] + expected["q_test"])


def test_scatter_correction(gasoline, golden, close):
    expected = golden("preprocessing")
    X = gasoline.X[expected["rows"]]
    close(SNV().fit_transform(X), expected["snv_prospectr"])
    close(MSC().fit(gasoline.X[:50]).transform(X), expected["msc_pls"])


def test_savitzky_golay(gasoline, golden, close):
    expected = golden("preprocessing")
    X = gasoline.X[expected["rows"]]
    for case in expected["savitzky_golay"]:
        step = SavitzkyGolay(case["window"], case["polyorder"], case["deriv"])
        close(step.fit_transform(X), case["mdatools_full_length"])
        half = case["window"] // 2
        per_nm = step.but(axis=gasoline.axis).fit_transform(X)[:, half:-half]
        close(per_nm, case["prospectr_trimmed_per_nm"])


def test_kennard_stone(gasoline, golden):
    expected = golden("kennard_stone")
    for key, components in (("euclidean_order", None), ("mahalanobis_3_pcs_order", 3)):
        picked = kennard_stone(gasoline.X, 40, components=components).tolist()
        assert sorted(picked[:2]) == sorted(expected[key][:2])
        assert picked[2:] == expected[key][2:]
