"""The statistics of a diagnosis, on simulated errors."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats

from spectrail.chemometrics.diagnostics.associations import ERROR_SHARE, LEVEL, associate
from spectrail.chemometrics.diagnostics.contrasts import Contrasts, TraitTable
from spectrail.chemometrics.diagnostics.outlying import outlying

BATCH = np.repeat(np.arange(24), 6)
ROWS = np.arange(len(BATCH))
LOTS = np.column_stack([lot == BATCH % 4 for lot in range(4)])


def errors(seed=0):
    random = np.random.default_rng(seed)
    return 0.5 * random.normal(size=24)[BATCH] + 0.5 * random.normal(size=len(BATCH))


def named(found):
    return [each.trait for each in found.findings]


def test_a_lot_has_the_t_interval_of_batch_means():
    values = errors() + 2 * LOTS[:, 1]
    (found,) = associate(values, LOTS, BATCH).findings
    means = values.reshape(24, 6).mean(axis=1)
    expected = stats.ttest_ind(means[1::4], np.delete(means, np.s_[1::4]))
    assert found.trait == 1
    assert found.interval == pytest.approx(tuple(expected.confidence_interval()))


def test_an_analyser_has_the_paired_interval_and_the_one_that_errs_is_named():
    second = ROWS % 2 == 1
    values = errors() + 0.2 * np.random.default_rng(1).normal(size=24)[BATCH] * second - second
    (found,) = associate(values, np.column_stack([~second, second]), BATCH).findings
    sides = (values[side].reshape(24, 3).mean(axis=1) for side in (second, ~second))
    assert (found.trait, found.alike) == (1, {0: "complement"})
    assert found.interval == pytest.approx(tuple(stats.ttest_rel(*sides).confidence_interval()))


def test_p_is_that_of_the_largest_t_in_every_arrangement():
    means = np.random.default_rng(2).normal(size=9) + 2 * (np.arange(9) < 3)
    lots = np.repeat(np.eye(3), 3, axis=0)

    def t(inside):
        return abs(stats.ttest_ind(means[list(inside)], np.delete(means, inside)).statistic)

    each = {inside: t(inside) for inside in combinations(range(9), 3)}
    thirds = (c for c in combinations(each, 3) if len({*c[0], *c[1], *c[2]}) == 9)
    exact = np.mean([max(map(each.get, c)) >= each[0, 1, 2] - 1e-9 for c in thirds])
    contrasts = Contrasts(TraitTable(lots, np.arange(9), np.arange(9)), means)
    assert 0.01 < exact < 0.5
    assert contrasts.p(0) == pytest.approx(exact, abs=4 * np.sqrt(exact / 10_000))


def test_more_spectra_of_the_same_batches_are_no_more_evidence():
    values = errors(3) + 0.5 * LOTS[:, 0]
    many = associate(*(np.repeat(each, 50, axis=0) for each in (values, LOTS, BATCH, ROWS)))
    assert stats.ttest_ind(values[LOTS[:, 0]], values[~LOTS[:, 0]]).pvalue < 0.001
    assert many.findings == []
    assert many.others[0].p == pytest.approx(associate(values, LOTS, BATCH).others[0].p)


def test_chance_gives_few_findings():
    def alarm(seed):
        mixed = np.random.default_rng([seed, 1]).random((len(BATCH), 3)) < [0.5, 0.2, 0.1]
        return bool(associate(errors(seed), np.hstack([LOTS, mixed]), BATCH).findings)

    assert sum(map(alarm, range(100))) <= stats.binom.ppf(0.99, 100, LEVEL * ERROR_SHARE)


def test_two_equal_causes_do_not_hide_each_other():
    random, batch = np.random.default_rng(0), np.arange(16)
    traits = np.column_stack([batch % 2, batch // 2 % 2, random.random((16, 40)) < 0.5])
    values = 0.2 * random.normal(size=16) + 3 * traits[:, 0] - 3 * traits[:, 1]
    alone = Contrasts(TraitTable(traits, batch, batch), values)
    assert min(alone.p(0), alone.p(1)) > LEVEL * ERROR_SHARE
    found = {each.trait: each.bias for each in associate(values, traits, batch).findings}
    assert found == pytest.approx({0: 3, 1: -3}, abs=0.3)


def test_of_three_probes_the_sound_one_is_the_baseline():
    probes = np.column_stack([probe == ROWS % 3 for probe in range(3)])
    found = associate(errors() + probes @ [0, 6, 9], probes, BATCH).findings
    assert {each.trait: each.bias for each in found} == pytest.approx({1: 6, 2: 9}, abs=0.3)


def test_a_drift_is_not_blamed_on_the_latest_lot():
    latest, values = (BATCH >= 18)[:, None], errors(1) + BATCH / 5
    assert named(associate(values, latest, BATCH)) == [0]
    (found,) = associate(values, latest, BATCH, times=1e9 + 60.0 * ROWS).findings
    assert found.trait == 1
    assert found.interval[0] < 23 / 5 < found.interval[1]
    assert named(associate(errors(1) + 3 * latest[:, 0], latest, BATCH, times=1.0 * ROWS)) == [0]


def test_one_bad_batch_or_sample_neither_makes_nor_hides_a_finding():
    values = errors() + 15 * (BATCH == 5) + 40 * (ROWS == 100)
    found = associate(values, LOTS, BATCH)
    outliers = [(each.level, each.rows.tolist()) for each in found.outliers]
    assert (named(found), outliers) == ([], [("sample", [100]), ("batch", [*range(30, 36)])])
    assert named(associate(values + 2 * LOTS[:, 2], LOTS, BATCH)) == [2]


def test_an_outliers_p_is_bonferronis_for_its_deleted_residual():
    values = np.random.default_rng(0).normal(size=12) + 7 * (np.arange(12) == 4)
    expected = 12 * stats.ttest_ind(values[[4]], np.delete(values, 4)).pvalue
    assert outlying(values, np.zeros(12, dtype=int), 0.05) == pytest.approx({4: expected})


def test_rare_flags_that_miss_a_rare_operator_are_no_finding():
    batch, place = np.divmod(np.arange(24 * 20), 20)
    operators = np.column_stack([place == 0, place > 0])
    assert associate(place == 7, operators, batch, flags=True).findings == []
    assert named(associate(place == 0, operators, batch, flags=True)) == [0]


def test_very_many_samples_are_joined():
    rows = np.arange(20_000)
    values = np.random.default_rng(0).normal(size=len(rows)) + 0.2 * (rows % 7 == 0)
    (found,) = associate(values, np.column_stack([rows % 5 == 0, rows % 7 == 0]), rows).findings
    assert found.trait == 1
    assert found.interval[0] < 0.2 < found.interval[1]


@pytest.mark.filterwarnings("error")
@given(st.integers(0, 10**6), st.sampled_from(["normal", "constant", "exact", "flags", "wild"]))
def test_any_design_gives_sound_figures_in_any_unit(seed, shape):
    random = np.random.default_rng(seed)
    sizes = random.integers(1, random.choice([2, 3, 7]), random.integers(1, 14))
    batch = np.repeat(np.arange(len(sizes)), sizes)
    shares = [0, 0.2, 0.5, 1]
    traits = np.hstack(
        [(random.random((len(sizes), 4)) < shares)[batch], random.random((len(batch), 4)) < shares]
    )
    values = {
        "normal": random.normal(size=len(batch)) + 4 * traits[:, 2],
        "constant": np.full(len(batch), 0.3 * (seed % 2)),
        "exact": 0.7 * traits[:, 2] + 0.1 * traits[:, 6],
        "flags": 1.0 * (random.random(len(batch)) < 0.1 + 0.8 * traits[:, 6]),
        "wild": random.standard_cauchy(len(batch)) ** 3,
    }[shape]
    found = associate(values, traits, batch, times=1.0 * batch, flags=shape == "flags")
    for each in (*found.findings, *found.others):
        assert each.interval[0] <= each.bias <= each.interval[1] < np.inf
        assert 0 < each.p <= (LEVEL if each in found.findings else 1)
        assert 0 < traits[:, each.trait].mean() < 1 if each.trait < 8 else len(sizes) > 3
    if shape == "constant":
        assert found.findings + found.outliers == []
    if shape == "normal":
        scaled = associate(-1e-6 * values, traits, batch, times=1.0 * batch)
        assert named(scaled) == named(found)
        expected = [-1e-6 * each.bias for each in found.findings]
        assert [each.bias for each in scaled.findings] == pytest.approx(expected)
