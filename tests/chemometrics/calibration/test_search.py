import numpy as np

from spectrail.chemometrics import Settings, calibrate


def with_gain_as_signal(simulate):
    """Simulated spectra whose size is the analyte, which SNV throws away."""
    data = simulate(batches=8)
    data.X[:] = data.y[:, None] * (data.X.mean(axis=0) + 0.01 * data.X[::-1])
    return data


def test_the_search_leaves_a_default_that_destroys_the_signal(simulate):
    data = with_gain_as_signal(simulate)
    found = calibrate(*data.rows, Settings(search=True))
    assert found.rmsecv < 0.1 * calibrate(*data.rows).rmsecv
    assert "snv" not in found.preprocess


def test_the_nested_error_is_that_of_searching_without_the_fold(simulate, close):
    X, y, axis, groups = simulate(batches=7).rows
    found = calibrate(X, y, axis, groups, Settings(search=True))
    assert len(found.details["members"]) > 1
    without = calibrate(X[6:], y[6:], axis, groups[6:], Settings(search=True))
    close(found.cv_predicted[:6], without.model.predict(X[:6], axis).value, 1e-7)


def test_the_default_stays_when_nothing_is_better():
    random = np.random.default_rng(0)
    y, shape = random.normal(size=40), random.normal(size=60)
    X = np.outer(y, shape) + random.normal(size=(40, 60))
    rows = X, y, np.arange(60), np.arange(40) // 4
    found = calibrate(*rows, Settings(preprocess="none", search=True))
    assert found.details["search"]["kept_default"]
    assert found.rmsec == calibrate(*rows, Settings(preprocess="none")).rmsec


def test_every_rival_keeps_the_crop_and_the_components_asked_for(simulate):
    settings = Settings(preprocess="snv, crop(1020,1120)", components=2, search=True)
    found = calibrate(*simulate().rows, settings)
    tried = found.details["search"]["tried"]
    assert all("crop(1020,1120)" in t["preprocess"] and t["components"] == 2 for t in tried)
    assert found.model.output_axis.min() >= 1020 and found.model.output_axis.max() <= 1120
