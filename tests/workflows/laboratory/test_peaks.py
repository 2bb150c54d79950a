import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.io import netcdf_file
from scipy.stats import exponnorm, norm

from spectrail.chemometrics.laboratory.peaks import Integration, integrate, resolution, survey
from spectrail.errors import InputError

DRIFTS = {
    "line": lambda t: 0.5 * t,
    "parabola": lambda t: -0.03 * (t - 8) ** 2,
    "wave": lambda t: 2 * np.sin(t / 3),
    "decay": lambda t: 10 * np.exp(-t / 6),
}


def areas(*trace, **settings):
    return [peak.area for peak in integrate(*trace, Integration(**settings))[0]]


def vendor_differences(run, path, *options):
    """For each vendor peak above 1 %: our area percent less theirs, or None if we miss it."""
    ours = run("integrate", path, *options)["peaks"]
    with netcdf_file(path, mmap=False) as file:
        times, sizes = (file.variables[n].data for n in ("peak_retention_time", "peak_area"))
    differences = []
    for time, percent in zip(times, 100 * sizes / sizes.sum(), strict=True):
        nearest = min(ours, key=lambda peak: abs(peak["retention_time"] - time))
        if percent > 1:
            found = abs(nearest["retention_time"] - time) < 3
            differences.append(nearest["area_percent"] - percent if found else None)
    return differences


@pytest.mark.parametrize(
    ("name", "options", "count"), [("agilent-hplc.cdf", ["--from", 180], 6), ("VARIAN1.CDF", [], 7)]
)
def test_vendor_peaks_are_found_within_one_point(run, shared, name, options, count):
    differences = vendor_differences(run, shared / "formats/andi" / name, *options)
    print(name, np.round(differences, 2))
    assert differences == pytest.approx([0] * count, abs=1)


def test_agreement_on_a_wandering_ion_current(run, shared):
    path = shared / "formats/andi/agilent-hplc2.cdf"
    differences = vendor_differences(run, path)
    found = np.abs([difference for difference in differences if difference is not None])
    print(path.name, len(found), "of", len(differences), np.round(found, 2))
    assert len(differences) == 15
    assert len(found) >= 11 and (found < 1).sum() >= 7


@pytest.mark.parametrize("drift", DRIFTS)
def test_resolved_areas_are_within_one_percent(drift):
    errors = []
    for seed in range(9):
        random, t = np.random.default_rng(seed), np.linspace(0, 20, (1500, 3000, 6000)[seed % 3])
        times, widths = (
            np.arange(3, 18, 3.5) + random.uniform(-0.4, 0.4, 5),
            random.uniform(0.04, 0.12, 5),
        )
        true = random.uniform(20, 100, 5) * widths * (2 * np.pi) ** 0.5
        y = norm.pdf(t[:, None], times, widths) @ true + DRIFTS[drift](t)
        errors.append(np.array(areas(t, y + random.normal(0, 0.1, len(t)))) / true - 1)
    print(drift, f"{np.abs(errors).max():.2%}")
    assert np.abs(errors).max() < 0.01


def test_shape_figures_match_their_formulas(trace):
    first, second = integrate(*trace((50, 6, 0.1), (80, 8, 0.15), noise=0.002))[0]
    assert (first.retention_time, first.width) == pytest.approx((6, 0.23548), rel=2e-3)
    assert first.tailing == pytest.approx(1, abs=0.01) and not first.flags
    assert resolution(first, second) == pytest.approx(2 / (2 * 0.25), rel=0.01)
    t = np.linspace(0, 20, 20001)
    y = exponnorm.pdf(t, 2, 8, 0.1)
    front, back = t[y > 0.05 * y.max()][[0, -1]]
    (peak,) = integrate(t[::10], y[::10])[0]
    assert peak.tailing == pytest.approx((back - front) / (2 * (t[y.argmax()] - front)), rel=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_small_and_fused_peaks_beside_a_main_one(trace, seed):
    size = trace((1.3, 7, 0.3), (98.3, 8.6, 0.2), (0.4, 10.4, 0.25), seed=seed)
    assert areas(*size) == pytest.approx([1.3, 98.3, 0.4], abs=0.05)
    charge = trace((8, 8, 0.3), (13, 8.9, 0.25), (69, 9.8, 0.2), (7, 10.8, 0.25), seed=seed)
    assert areas(*charge) == pytest.approx([8, 13, 69, 7], abs=1.5)
    assert sum(areas(*charge)) == pytest.approx(97, rel=0.003)
    assert sum(areas(*charge, baseline="valley")) < 80


def test_a_shoulder_is_split_or_flagged(trace):
    t, y = trace((100, 10, 0.2), (25, 10.55, 0.2))
    main, shoulder = integrate(t, y)[0]
    assert "shoulder" in shoulder.flags and main.end == shoulder.start
    assert shoulder.retention_time == pytest.approx(10.55, abs=0.1)
    (whole,) = integrate(t, y, Integration(shoulders=False))[0]
    assert "unsplit_shoulder" in whole.flags and whole.area == pytest.approx(125, rel=0.003)


def test_riders_are_skimmed_off_a_long_tail(trace):
    t, y = trace((5, 4, 0.06), (5, 6, 0.07))
    assert areas(t, y + 500 * exponnorm.pdf(t, 12, 2, 0.08)) == pytest.approx([500, 5, 5], rel=0.1)


def test_artefacts_are_flagged_or_passed_over(trace):
    t, y = trace((100, 10, 0.2))
    spike, step, dip = 30 * (t == t[1010]), 20 / (1 + np.exp(8 * (15 - t))), -norm.pdf(t, 9.1, 0.05)
    for changed, flags in ((spike, ("missing_points",)), (step, ()), (dip, ("negative_peak",))):
        (peak,) = integrate(t, y + changed)[0]
        assert peak.flags == flags and peak.area == pytest.approx(100, rel=0.005)
    assert [peak.flags for peak in integrate(t, np.minimum(y, 120))[0]] == [("saturated",)]
    assert "cut_off" in integrate(t, y, Integration(end=10.4))[0][0].flags


@pytest.mark.parametrize("noise", [0, 1])
def test_a_blank_has_no_peaks(trace, noise):
    assert areas(*trace(noise=noise)) == []


@given(st.integers(-9, 9), st.sampled_from([1 / 60, 1, 60]), st.floats(-1e4, 1e4))
def test_units_offset_and_direction_do_not_matter(trace, power, per_minute, offset):
    t, y = trace((10, 5, 0.1), (30, 12, 0.2))
    found = areas(t[::-1] * per_minute, (y[::-1] + offset) * 10.0**power)
    assert found == pytest.approx(np.array(areas(t, y)) * per_minute * 10.0**power, rel=1e-6)


@given(
    st.lists(st.floats(-1e6, 1e6) | st.sampled_from([0, 1]), min_size=20, max_size=200),
    st.booleans(),
)
def test_any_trace_gives_sound_peaks(values, summed):
    y = np.cumsum(values) if summed else np.array(values)
    for peak in integrate(np.arange(len(y)), y)[0]:
        assert peak.area > 0 and 0 <= peak.start <= peak.retention_time <= peak.end < len(y)


def test_a_range_outside_the_trace_names_the_trace(trace):
    with pytest.raises(InputError, match="from 0 to 20"):
        integrate(*trace(), Integration(start=180))


@pytest.mark.parametrize(("time", "deviation"), [(7, 1.5), (10, 0.9)])
def test_a_broad_peak_in_a_window_keeps_its_area_under_a_neighbour(trace, time, deviation):
    t, y = trace((5, time, deviation), (25, 12, 0.1), noise=0.01)
    peaks, _, humps = survey(t, y, Integration(), [(4, 11)])
    assert [peak.area for peak in peaks] == pytest.approx([5, 25], rel=0.03) and not humps
    assert len(survey(t, y, Integration(max_width=1), [(4, 11)])[2]) == 1


@pytest.mark.parametrize("drift", DRIFTS)
def test_a_drift_is_no_peak_in_a_window(trace, drift):
    t, y = trace((25, 12, 0.1), (3, 16, 0.1))
    assert len(survey(t, y + DRIFTS[drift](t), Integration(), [(4, 11)])[0]) == 2
