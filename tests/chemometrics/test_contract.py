"""What every registered step and method must do."""

import importlib.util
import json
import sys

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline

from spectrail.chemometrics import GroupFolds, Model, Settings, Step, calibrate
from spectrail.chemometrics.models import PLS
from spectrail.errors import InputError

ARGUMENTS = {
    "band_norm": "(1100,1120)",
    "crop": "(1000,1060,1080,1150)",
    "resample": "(3)",
    "savgol": "(7,2,1)",
    "water_vapour": "(1140,1158)",
    "bagging": "(trees=4)",
    "boosting": "(trees=15,rate=0.3)",
    "cnn": "(epochs=8,rate=0.02)",
    "forest": "(trees=6)",
}
HAS_TORCH = importlib.util.find_spec("torch") is not None
STEPS = [name + ARGUMENTS.get(name, "") for name in Step.names()]
METHODS = [name + ARGUMENTS.get(name, "") for name in Model.names() if HAS_TORCH or name != "cnn"]
EVERYTHING = [
    *(pytest.param(Settings(preprocess=step, folds=3), id=step) for step in STEPS),
    *(pytest.param(Settings(method=method, folds=3), id=method) for method in METHODS),
    pytest.param(Settings(search=True, folds=3), id="search"),
]


@pytest.mark.parametrize("settings", EVERYTHING)
def test_contract(settings, simulate, reload, close):
    X, y, axis, groups = simulate().rows
    new = simulate(seed=1).X
    for array in (X, y, axis, new):
        array.flags.writeable = False
    found = calibrate(X, y, axis, groups, settings)
    estimates = found.model.predict(new, axis)
    assert np.isfinite([estimates.value, estimates.t2, estimates.q]).all()
    assert (estimates.low < estimates.value).all() and (estimates.value < estimates.high).all()
    assert found.rmsec < y.std()
    json.dumps(found.details, allow_nan=False)

    # A second run, on the reversed axis, must give the very same bytes.
    again = calibrate(X[:, ::-1], y, axis[::-1], groups, settings)
    np.testing.assert_equal(again.model.to_parts(), found.model.to_parts())

    loaded = reload(found.model)
    np.testing.assert_equal(vars(loaded.predict(new[:, ::-1], axis[::-1])), vars(estimates))
    close(loaded.predict(new[4:5], axis).value, estimates.value[4:5])
    assert loaded.predict(new[:0], axis).status == []
    if loaded.coefficients is not None:
        close(estimates.preprocessed @ loaded.coefficients + loaded.intercept, estimates.value)

    # Nothing is learned from a held-out fold: neither its references nor its other spectra.
    watched, *others = found.folds[0]
    changed_X, changed_y = X.copy(), y.copy()
    changed_X[others] = 1.5 * new[others, ::-1]
    changed_y[found.folds[0]] += np.linspace(5, 50, len(others) + 1)
    changed = calibrate(changed_X, changed_y, axis, groups, settings)
    close(changed.cv_predicted[watched], found.cv_predicted[watched], 1e-7)
    assert not np.allclose(changed.cv_predicted, found.cv_predicted)


@pytest.mark.parametrize("text", STEPS)
def test_a_step_is_a_scikit_learn_transformer(text, simulate, close):
    X, y, axis, groups = simulate().rows
    (step,) = Step.parse(text)
    assert Step.parse(str(step))[0].parameters == step.parameters
    pipeline = make_pipeline(clone(step).set_params(axis=axis[::-1]), PLS(3))
    theirs = cross_val_predict(pipeline, X[:, ::-1], y, groups=groups, cv=GroupFolds())
    ours = calibrate(X, y, axis, groups, Settings(preprocess=text, components=3)).cv_predicted
    # Only a calibration adds the augmented rows: a transformer cannot change y.
    assert np.allclose(theirs, ours, rtol=0, atol=1e-8) == (text != "augment")


@pytest.mark.parametrize("text", METHODS)
def test_a_method_is_a_scikit_learn_regressor(text, simulate, close):
    X, y, _, groups = simulate().rows
    (model,) = Model.parse(text)
    assert Model.parse(str(model))[0].parameters == model.parameters
    predicted = cross_val_predict(model, X, y, groups=groups, cv=GroupFolds(2))
    train, test = next(GroupFolds(2).split(X, y, groups))
    close(predicted[test], clone(model).fit(X[train], y[train]).predict(X[test]))
    options = model.options()[:3]
    one_by_one = [model.but(**o).fit(X[train], y[train]).predict(X[test]) for o in options]
    close(model.predict_options(options, X[train], y[train], X[test]), one_by_one, 1e-6)


@pytest.mark.parametrize("text", METHODS)
def test_units_of_the_spectra_do_not_matter(text, simulate, close):
    X, y, *_ = simulate().rows
    (model,) = Model.parse(text)
    close(clone(model).fit(X * 2.0**-30, y).predict(X * 2.0**-30), model.fit(X, y).predict(X), 1e-6)


@pytest.mark.parametrize("method", [*METHODS, "search"])
def test_noise_with_replicated_levels_predicts_nothing(method):
    random = np.random.default_rng(0)
    samples = np.repeat(np.arange(24), 3)
    X = random.normal(size=(24, 60))[samples] + random.normal(0, 0.1, (72, 60))
    y = np.array([70.0, 85, 100, 115])[samples % 4]
    how = {"search": True} if method == "search" else {"method": method}
    assert calibrate(X, y, np.arange(60), samples, Settings(folds=4, **how)).r2cv < 0.2


def test_a_network_without_pytorch_says_what_to_install(simulate, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"spectrail\[cnn\]"):
        calibrate(*simulate().rows, Settings(method="cnn"))
