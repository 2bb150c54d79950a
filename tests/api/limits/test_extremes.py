"""Numbers and recipes far past any real use are refused, and leave nothing behind."""

import pytest

TRAIN, SET = "/models/extreme/versions", {"set": "calibration", "preprocess": "none"}
HUGE = 10**30


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"components": HUGE}, "at most 1000 components"),
        ({"method": "pcr(1e300)"}, "at most 1000 components"),
        ({"method": "clustered(2,1e300)"}, "at most 1000 components"),
        ({"method": "ridge(1e-320)", "folds": 2}, "overflows"),
        ({"preprocess": "augment(20), augment(20)"}, "augment once"),
        ({"preprocess": "resample(0.11), resample(0.006)"}, "20 times finer"),
        ({"preprocess": "trailing(999999999)"}, "may hold 1001"),
        ({"preprocess": "(" * 400 + ")" * 400}, "Cannot read"),
        ({"preprocess": "snv," * 1000}, "1000 characters"),
    ],
)
def test_extreme_training(refusal, settings, cause):
    assert cause in refusal(TRAIN, json=SET | settings)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_overflowing_method_is_not_ranked(refusal):
    methods = {"methods": ["pls", "ridge(1e-320)"], "folds": 2}
    assert "overflows" in refusal("/comparisons", json=SET | methods)


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/models/pcr/assessments", {"bootstrap": HUGE}, "repeats"),
        ("/models/pcr/assessments", {"permutations": HUGE}, "repeats"),
        ("/designs", {"runs": HUGE, "factors": ["a=0:1"]}, "runs"),
        ("/designs", {"runs": 3, "factors": ["a=" + "9" * 100_000]}, "NAME=LOW:HIGH"),
        ("/simulations", {"process": "drying", "batches": HUGE}, "batches"),
        ("/impact/refit", {"id": "B1-1:moisture", "lower": "nan"}, "finite"),
    ],
)
def test_extreme_counts(refusal, path, body, cause):
    assert cause in refusal(path, json=body)


@pytest.mark.parametrize("tolerance", ["ppm", "time_tolerance"])
def test_a_tolerance_below_rounding(refusal, tolerance):
    table = ("run.csv", "mass,rt,intensity\n800,3,10\n")
    files = {"files": table, "reference_file": table}
    assert "Widen" in refusal("/feature-comparisons", data={tolerance: 1e-320}, files=files)


def test_a_long_wrong_array_gives_one_fault(refusal):
    wrong = ["x"] * 100_000
    reason = refusal("/models/moisture/predictions", json={"axis": wrong, "values": wrong})
    assert reason.count("valid number") == 2


@pytest.mark.parametrize("opening", ["[", '{"set":'])
def test_deeply_nested_json(client, opening):
    json = {"Content-Type": "application/json"}
    assert client.post(TRAIN, content=opening * 100_000, headers=json).status_code == 400
