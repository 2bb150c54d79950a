import json
import subprocess
import sys

import numpy as np
import pytest

from spectrail.chemometrics import LockedModel, Settings, calibrate
from spectrail.errors import InputError, IntegrityError


@pytest.fixture(scope="module")
def data(simulate):
    return simulate(batches=10)


@pytest.fixture(scope="module")
def model(data):
    return calibrate(*data.rows).model


def test_bad_spectra_are_rejected_and_spare_their_neighbours(model, data, close):
    X = data.X[:5].copy()
    X[0], X[1, 3], X[2, 9], X[3] = 0.1, np.nan, np.inf, X[3] * 1e300
    found = model.predict(X, data.axis)
    assert found.flags == [("flat",), *[("non_finite",)] * 3, ()]
    assert found.status == ["rejected"] * 4 + ["ok"]
    assert np.isnan([found.value[:4], found.low[:4], found.t2[:4], found.q[:4]]).all()
    close(found.value[4:], model.predict(X[4:], data.axis).value)


def test_a_spectrum_that_is_flat_where_the_model_looks_is_rejected(data):
    model = calibrate(*data.rows, Settings(preprocess="crop(1020,1100)")).model
    spectrum = np.where(data.axis > 1100, data.X[0], 4.0)
    assert model.predict([spectrum], data.axis).flags == [("flat",)]


def test_a_spike_a_step_and_an_unknown_band_are_suspect(model, data):
    channels = np.arange(80)
    faults = [channels == 50, 0.3 * (channels > 30), 0.3 * np.exp(-(((channels - 70) / 3) ** 2))]
    found = model.predict(data.X[0] + np.array(faults), data.axis)
    assert found.status == ["suspect"] * 3 and np.isfinite(found.value).all()


def test_a_small_fault_in_a_quiet_region_is_not_hidden_by_a_noisy_one(data):
    noise = np.random.default_rng(1).normal(0, 0.3, data.X.shape) * (np.arange(80) >= 65)
    X = data.X + noise
    model = calibrate(
        X[1:], data.y[1:], data.axis, data.groups[1:], Settings(preprocess="none")
    ).model
    found = model.predict([X[0], X[0] + 0.3 * (np.arange(80) == 5)], data.axis)
    assert found.flags == [(), ("local_residual",)]


def test_extrapolation_is_flagged(data):
    model = calibrate(*data.rows, Settings(preprocess="none")).model
    far = 4 * data.X[data.y.argmax()] - 3 * data.X[data.y.argmin()]
    assert {"high_t2", "out_of_range"} <= set(model.predict([far], data.axis).flags[0])


def test_contributions_add_up_and_point_at_the_fault(data, close):
    model = calibrate(*data.rows, Settings(preprocess="snv")).model
    X = data.X[:1] + (np.arange(80) == 7)
    (t2, q), found = model.contributions(X, data.axis), model.predict(X, data.axis)
    close(t2.sum(axis=1), found.t2)
    close(q.sum(axis=1), found.q)
    assert q.argmax() == 7


def test_another_axis_is_refused_but_header_rounding_is_not(model, data):
    assert model.predict(data.X[:1], data.axis + 0.005).status == ["ok"]
    with pytest.raises(InputError, match="point 41 from the low end is at 1081, .* 1080"):
        model.predict(data.X, data.axis + (np.arange(80) == 40))
    with pytest.raises(InputError, match="79 points"):
        model.predict(data.X[:, 1:], data.axis[1:])


def test_an_explicit_resample_takes_any_axis_that_covers_it(data, reload, close):
    settings = Settings(preprocess="crop(1020,1140), resample(2), snv")
    model = reload(calibrate(*data.rows, settings).model)
    finer = np.arange(1150.0, 1010, -0.5)
    X = np.array([np.interp(finer, data.axis, spectrum) for spectrum in data.X[:3]])
    close(model.predict(X, finer).value, model.predict(data.X[:3], data.axis).value)
    for kept in (finer > 1030, (finer < 1060) | (finer > 1100)):
        with pytest.raises(InputError, match="never extrapolates"):
            model.predict(X[:, kept], finer[kept])


def test_an_inserted_resample_does_not_open_the_model(data):
    uneven = data.axis**2
    found = calibrate(data.X, data.y, uneven, data.groups)
    assert found.preprocess == "snv, resample, savgol(15,2,1)"
    with pytest.raises(InputError, match="not the model's"):
        found.model.predict(data.X, np.linspace(uneven[0], uneven[-1], 80))


@pytest.mark.parametrize(
    "damage",
    [
        lambda description, arrays: arrays.update({"model.coef": arrays["model.coef"] * 1.0001}),
        lambda description, arrays: arrays.pop("domain.mean"),
        lambda description, arrays: arrays["domain.loadings"].fill(np.nan),
        lambda description, arrays: description["recipes"][0][1]["parameters"].update(window=13),
        lambda description, arrays: description["model"].update(name="newer"),
        lambda description, arrays: description.update(format=2),
    ],
)
def test_a_model_that_has_changed_does_not_load(model, damage):
    description, arrays, files = model.to_parts()
    damage(description, arrays)
    with pytest.raises(IntegrityError):
        LockedModel.from_parts(description, arrays, files)


def test_the_first_format_opens():
    """A model written out by hand, whose results follow from the formulas: y = 2 x₁ - x₂ + 3."""
    description = {
        "format": 1,
        "axis_breaks": [],
        "takes_other_axes": False,
        "recipes": [[{"name": "crop", "parameters": {"limits": [1, 2]}, "learned": {}}]],
        "model": {
            "name": "pls",
            "parameters": {"components": 1},
            "learned": {"channels": 2, "intercept": 3.0, "components": 1},
        },
        "rules": [],
        "limits": {
            "t2": 9,
            "q": 9,
            "local": 9,
            "half_width": 1,
            "level": 0.95,
            "lowest": 0,
            "highest": 9,
        },
    }
    arrays = {
        "axis": [1, 2, 3],
        "usual_residuals": [1, 1],
        "check.spectra": [[2, 1, 7]],
        "check.results": [[6], [1], [1]],
        "domain.mean": [0, 0],
        "domain.weights": [1, 1],
        "domain.rotations": [[1, 0]],
        "domain.loadings": [[1, 0]],
        "domain.variances": [4],
        "model.coef": [2, -1],
        "model.vip": [1, 1],
    }
    model = LockedModel.from_parts(
        description, {k: np.array(a, float) for k, a in arrays.items()}, {}
    )
    assert model.predict([[1, 2, 0]], [1, 2, 3]).high.tolist() == [4]
    assert model.to_parts()[0] == description


def test_loading_and_predicting_need_only_numpy(model, tmp_path):
    description, arrays, _ = model.to_parts()
    np.savez(tmp_path / "arrays.npz", **arrays)
    script = """
import json, sys, numpy
from spectrail.chemometrics import LockedModel
model = LockedModel.from_parts(json.loads(sys.argv[1]), dict(numpy.load("arrays.npz")), {})
print(model.predict(model.check_spectra, model.axis).status[1])
print(*sorted({"pandas", "scipy", "sklearn", "torch"} & set(sys.modules)))
"""
    command = [sys.executable, "-c", script, json.dumps(description)]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).split() == ["ok"]
