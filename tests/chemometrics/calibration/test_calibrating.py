import numpy as np
import pytest
from hypothesis import given, strategies as st
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from spectrail.chemometrics import GroupFolds, Settings, calibrate, hotelling_limit, screen
from spectrail.chemometrics.diagnostics.limits import distance_limit, half_width
from spectrail.errors import InputError


def test_the_one_standard_error_rule_is_nested(simulate, close):
    X, y, axis, groups = simulate(batches=7).rows
    expected, counts = np.empty(len(y)), range(1, 21)
    for train, test in LeaveOneGroupOut().split(X, y, groups):
        inner = {"groups": groups[train], "cv": LeaveOneGroupOut()}
        predicted = [
            cross_val_predict(PLSRegression(n, scale=False), X[train], y[train], **inner)
            for n in counts
        ]
        by_group = ((predicted - y[train]) ** 2).reshape(20, 6, 6).mean(axis=2)
        errors = by_group.mean(axis=1)
        allowed = errors.min() + by_group[errors.argmin()].std(ddof=1) / np.sqrt(6)
        model = PLSRegression(counts[np.argmax(errors <= allowed)], scale=False)
        expected[test] = model.fit(X[train], y[train]).predict(X[test])
    close(calibrate(X, y, axis, groups, Settings(preprocess="none")).cv_predicted, expected)


def test_equal_batches_are_dealt_the_same_way_everywhere():
    groups = np.random.default_rng(0).permutation([f"B{n:02}" for n in range(40)] * 2)
    held_out = [sorted(set(groups[test])) for _, test in GroupFolds(5).split(groups=groups)]
    assert held_out == [[f"B{n:02}" for n in range(fold, 40, 5)] for fold in range(5)]


@given(st.lists(st.integers(0, 40), min_size=2).filter(lambda labels: len(set(labels)) > 1))
def test_folds_hold_each_row_out_once_and_never_split_a_group(labels):
    groups, count = np.array(labels), len(set(labels))
    folds = list(GroupFolds().split(groups=groups))
    assert len(folds) == (count if count <= 20 else 10)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(groups)))
    assert not any(set(groups[train]) & set(groups[test]) for train, test in folds)


@pytest.mark.parametrize("count", [2, 3])
def test_a_new_instrument_shares_neither_instrument_nor_sample(count, simulate):
    X, y, axis, samples = simulate(batches=12, size=count).rows
    instruments = np.tile(range(count), 12)
    found = calibrate(X, y, axis, samples, instruments=instruments)
    assert sorted(sum(found.folds, [])) == list(range(len(y)))
    rows = found.folds[0]
    related = np.isin(samples, samples[rows]) | (instruments == instruments[rows[0]])
    changed = calibrate(X, y + 9 * related, axis, samples, instruments=instruments)
    np.testing.assert_allclose(changed.cv_predicted[rows], found.cv_predicted[rows])


def test_venetian_blinds_follow_time(simulate):
    X, y, axis, groups = simulate().rows
    settings = Settings(validation="venetian", folds=4)
    found = calibrate(X, y, axis, groups, settings, times=-np.arange(36))
    held_out = [sorted(set(groups[rows])) for rows in found.folds]
    assert held_out == [["B001", "B005"], ["B000", "B004"], ["B003"], ["B002"]]


def test_forward_validation_never_sees_the_future(simulate):
    X, y, axis, groups = simulate().rows
    times = np.arange(36) - 3 * (np.arange(36) // 6)  # Each batch overlaps the next.
    settings = Settings(validation="forward")
    found = calibrate(X, y, axis, groups, settings, times=times)
    assert np.isnan(found.cv_predicted[:18]).all() and len(found.folds) == 3
    rows = found.folds[0]
    changed = calibrate(
        X, y + 9 * (times >= times[rows].min()), axis, groups, settings, times=times
    )
    np.testing.assert_allclose(changed.cv_predicted[rows], found.cv_predicted[rows])


def test_other_schemes_hold_out_whole_groups(simulate):
    data = simulate(batches=24, size=2)
    (rows,) = calibrate(*data.rows, Settings(validation="kennard_stone")).folds
    assert len(rows) == 12 and len(set(data.groups[rows])) == 6
    assert len(calibrate(*data.rows, Settings(validation="leave_one_group_out")).folds) == 24


def test_errors_by_group_and_source_and_progress(simulate):
    data, seen = simulate(), []
    sources = ["design"] * 12 + ["process"] * 24
    found = calibrate(*data.rows, sources=sources, progress=lambda *state: seen.append(state))
    errors = found.cv_predicted - data.y
    assert found.details["error_by_source"]["design"]["bias"] == pytest.approx(errors[:12].mean())
    last = found.details["error_by_group"]["B005"]["rmse"]
    assert last == pytest.approx(np.sqrt(np.mean(errors[30:] ** 2)))
    assert seen == sorted(seen) and seen[-1] == (100, 100)


def test_quality_rules_exclude_with_reasons_and_bind_predictions(simulate, reload):
    X, y, axis, groups = simulate().rows
    X[3, 40] = 9
    X[8] += np.random.default_rng(0).normal(0, 0.2, 80)
    settings = Settings(quality="saturation(9), snr(30,1020,1140,1000,1014)")
    found = calibrate(X, y, axis, groups, settings)
    assert {row: why.split(":")[0] for row, why in found.excluded.items()} == {
        3: "saturated",
        8: "low_snr",
    }
    assert np.flatnonzero(np.isnan(found.cv_predicted)).tolist() == [3, 8]
    assert found.folds[0] == [0, 1, 2, 4, 5]
    estimates = reload(found.model).predict(X[[3, 8, 0]], axis)
    assert estimates.flags == [("saturated",), ("low_snr",), ()]
    assert estimates.status == ["rejected", "rejected", "ok"]


def test_a_replicate_outlier_is_found():
    X = np.random.default_rng(0).normal(size=(12, 50)) + np.repeat([0, 100, 200], 4)[:, None]
    X[5] += 20
    assert list(screen(X, range(50), "replicates", samples=np.arange(12) // 4)) == [5]


@pytest.mark.parametrize(
    ("channels", "recipe"), [(1, "none"), (3, "none"), (10, "snv, savgol(9,2,1)")]
)
def test_the_smallest_sets_work_and_say_what_they_lack(channels, recipe, reload):
    X = np.random.default_rng(0).normal(size=(3, channels))
    found = calibrate(X, [1, 2, 4], range(channels), list("abc"), Settings(components=5))
    assert found.preprocess == recipe and found.components <= 2
    assert reload(found.model).predict(X, range(channels)).status != ["rejected"] * 3
    assert all(words in " ".join(found.notes) for words in ("of the 5", "3 groups", "Student"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.X[2].fill(7), "Spectrum s2: it is flat"),
        (lambda d: d.X[2, :1].fill(np.nan), "Spectrum s2: a value is not"),
        (lambda d: d.y[4:5].fill(np.inf), "Spectrum s4: the reference"),
        (lambda d: d.y.fill(3), "Every reference is 3"),
        (lambda d: d.groups[6:].fill("B"), "at least 3 groups, and there are 2"),
        (lambda d: np.copyto(d.X, d.X[0]), "All spectra are the same"),
        (lambda d: d.axis[5:7].fill(1010), "repeats a point"),
    ],
)
def test_bad_rows_are_named(change, message, simulate):
    data = simulate()
    change(data)
    with pytest.raises(InputError, match=message):
        calibrate(*data.rows, row_names=[f"s{n}" for n in range(36)])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "plsr"}, "Did you mean pls"),
        ({"method": "average"}, "There is no method"),
        ({"method": "svr", "components": 3}, "no components"),
        ({"method": "svr(C=-1)"}, "above 0"),
        ({"method": "knn", "search": True}, "Use compare"),
        ({"components": 0}, "at least 1 component"),
        ({"folds": 1}, "at least 2 folds"),
        ({"validation": "random"}, "no validation"),
        ({"quality": "replicates"}, "needs the sample"),
    ],
)
def test_bad_settings_are_explained(settings, message, simulate):
    with pytest.raises(InputError, match=message):
        calibrate(*simulate().rows, Settings(**settings))


def test_the_hotelling_limit_is_for_a_new_sample():
    assert hotelling_limit(10, 3, 0.95) == pytest.approx(18.44, abs=0.01)


def test_limits_and_intervals_hold_for_new_groups_when_groups_are_few():
    random, groups = np.random.default_rng(0), np.repeat(np.arange(6), 20)
    covered, flagged = [], []
    for _ in range(300):
        known = random.normal(size=6)[groups] + 0.7 * random.normal(size=120)
        new = np.hypot(1, 0.7) * random.normal(size=200)
        covered.append(np.abs(new) <= half_width(known, groups)["value"])
        flagged.append(np.exp(new) > distance_limit(np.exp(known), groups, 1e-9)["value"])
    assert 0.93 < np.mean(covered) < 0.97
    assert 0.001 < np.mean(flagged) < 0.012
