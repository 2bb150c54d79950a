"""The limits of detection and quantitation, where a test set supports them."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings, strategies as st

from spectrail.chemometrics.validation.test_set_figures import validation_figures


def figures(reference, seed=0, samples=None):
    """Judge a simulated model whose true quantitation limit is 10."""
    predicted = reference + np.random.default_rng(seed).normal(0, 1, len(reference))
    samples = samples or list(map(str, range(len(reference))))
    return validation_figures(reference, predicted, samples, samples, samples), predicted


def test_supported_limits_match_statsmodels():
    found, predicted = figures(reference := np.linspace(0, 40, 30))
    line = sm.OLS(predicted, sm.add_constant(reference)).fit()
    noise = line.scale**0.5 / line.params[1]
    assert (found.detection_limit, found.quantitation_limit) == pytest.approx(
        (3.3 * noise, 10 * noise)
    )
    assert found.no_limits is None


@pytest.mark.parametrize(
    ("reference", "why"),
    [
        (np.linspace(100, 102, 30), "slope"),
        (np.linspace(20, 90, 30), "Add lower samples"),
        (np.linspace(0, 6, 300), "Add higher samples"),
        (np.r_[0, np.linspace(90, 110, 29)], "the set has 1"),
        (np.full(30, 5.0), "do not vary"),
    ],
)
def test_unsupported_limits_give_the_reason(reference, why):
    found, _ = figures(reference)
    assert (found.detection_limit, found.quantitation_limit) == (None, None)
    assert why in found.no_limits


def test_scans_of_one_blank_are_one_sample():
    reference = np.r_[np.zeros(5), np.linspace(90, 110, 25)]
    found, _ = figures(reference, samples=["blank"] * 5 + list(map(str, range(25))))
    assert "the set has 1" in found.no_limits


@settings(max_examples=200)
@given(
    st.sampled_from([0, 1, 3, 10, 100]), st.floats(0.1, 60), st.integers(20, 60), st.integers(0, 99)
)
def test_no_range_of_references_gives_a_wild_limit(low, width, rows, seed):
    limit = figures(np.linspace(low, low + width, rows), seed)[0].quantitation_limit
    assert limit is None or 5 < limit < 17
