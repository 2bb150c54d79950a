import json
from dataclasses import asdict

import numpy as np
import pytest
from scipy import stats
from sklearn.decomposition import PCA

from spectrail.chemometrics import (
    Settings,
    bootstrap,
    calibrate,
    compare,
    explore,
    internal_external,
    permutation_test,
)
from spectrail.chemometrics.validation.resampling import permute_references
from spectrail.errors import InputError


def test_compare_pairs_methods_on_the_same_folds(simulate):
    data = simulate(batches=8)
    methods = [Settings(preprocess="none", method=name) for name in ("knn", "pls", "knn")]
    found = compare(*data.rows, methods)
    knn, pls = (calibrate(*data.rows, settings) for settings in methods[:2])
    assert [c.verdict for c in found.contenders] == ["better", "baseline", "unclear"]
    assert found.folds == pls.folds and found.contenders[0].rmsecv == pytest.approx(pls.rmsecv)
    by_group = [((c.cv_predicted - data.y) ** 2).reshape(8, 6).mean(axis=1) for c in (pls, knn)]
    expected = np.array(stats.ttest_rel(*by_group).confidence_interval()) / (
        pls.rmsecv + knn.rmsecv
    )
    assert found.contenders[0].interval == pytest.approx(expected)
    with pytest.raises(InputError, match="same folds"):
        compare(*data.rows, [Settings(), Settings(folds=3)])


def test_the_bootstrap_tells_bias_from_variance(simulate):
    rows = simulate(batches=8).rows
    stiff, good, loose = (
        bootstrap(*rows, Settings(preprocess="none", method=method), repeats=20)
        for method in ("ridge(100)", "pls", "tree(8)")
    )
    assert stiff.bias_squared > 10 * stiff.variance
    assert loose.variance > 10 * good.variance > 0
    assert good.interval[0] < good.rmse < good.interval[1] < 0.3


def test_the_permutation_test_tells_signal_from_chance(simulate):
    X, y, axis, groups = simulate().rows
    assert permutation_test(X, y, axis, groups, repeats=19).p_value == 0.05
    assert permutation_test(simulate(seed=1).X, y, axis, groups, repeats=19).p_value > 0.1


def test_permuted_replicates_keep_one_level():
    groups = np.repeat(range(6), [1, 2, 3, 4, 5, 6])
    permuted = permute_references(groups * 1.0, groups, np.random.RandomState(0))
    levels = [set(permuted[groups == group]) for group in range(6)]
    assert sorted(map(tuple, levels)) == [(n,) for n in range(6)]
    assert not np.array_equal(permuted, groups)


def test_internal_external_validation_exposes_a_biased_site(simulate):
    X, y, axis, groups = simulate(batches=9).rows
    sites = np.repeat(list("abc"), 18)
    found = internal_external(
        X, y + 3 * (sites == "c"), axis, groups, Settings(preprocess="none"), sources=sites
    )
    assert found.internal_rmsecv["c"] < 0.3
    assert found.external["c"].bias == pytest.approx(-3, abs=0.1)
    with pytest.raises(InputError, match="whole groups"):
        internal_external(X, y, axis, groups, sources=np.arange(54) % 2)


def test_explore_agrees_with_scikit_learn_and_scipy(simulate, close):
    X, y, axis, groups = simulate().rows
    found = explore(X, axis, y, groups, preprocess="none", components=3)
    json.dumps(asdict(found), allow_nan=False)
    pca = PCA(3, svd_solver="full").fit(X)
    close(found.explained, pca.explained_variance_ratio_)
    close(np.abs(found.scores), np.abs(pca.transform(X)))
    close(found.correlation, np.corrcoef(X.T, y)[-1, :-1])
    design = np.column_stack([np.ones(36), pca.transform(X)])
    residuals = y - design @ np.linalg.lstsq(design, y)[0]
    close(found.tests["shapiro_wilk"]["p_value"], stats.shapiro(residuals).pvalue, 1e-6)
    close(found.tests["levene"]["p_value"], stats.levene(*residuals.reshape(6, 6)).pvalue, 1e-6)
    chosen = X[:, np.linspace(0, 79, 10).astype(int)]
    close(found.tests["vif"]["greatest"], np.linalg.inv(np.corrcoef(chosen.T)).diagonal().max())


def test_explore_finds_clusters_a_bend_and_an_outlier(simulate):
    X, y, axis, _ = simulate(batches=12).rows
    plain = explore(X, axis, y, preprocess="none")
    assert plain.tests["hopkins"]["statistic"] < 0.65 and plain.tests["linearity"]["p_value"] > 0.01
    assert explore(X, axis, y**3, preprocess="none").tests["linearity"]["p_value"] < 1e-6
    shifts = 5 * np.random.default_rng(0).normal(size=(3, 80))
    clustered = explore(X + shifts[np.arange(72) % 3], axis, preprocess="none")
    assert clustered.tests["hopkins"]["statistic"] > 0.9
    assert max(clustered.clusters, key=lambda row: row["silhouette"])["clusters"] == 3
    X[5] += 3
    assert explore(X, axis, preprocess="none").outliers == [5]
