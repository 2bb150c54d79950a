from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest

from spectrail import Workspace
from spectrail.chemometrics.process.batch_monitor import BatchMonitor, fit_monitor
from spectrail.chemometrics.process.isolation import Isolation
from spectrail.errors import CheckFailedError, InputError, IntegrityError

FAULT_AT = 1250.0


@pytest.fixture(scope="module")
def reactors(shared):
    import pandas as pd

    frame = pd.read_csv(shared / "data/bioreactor_raman/spectra.csv.gz")
    return frame[frame.scale == "small"].drop(columns="glucose").reset_index(drop=True)


def test_one_small_reactor_alarms_under_models_that_never_saw_it(reactors):
    X, axis = reactors.iloc[:, 5:].to_numpy(), reactors.columns[5:].astype(float)
    days, batches = reactors.day.to_numpy(), reactors.batch.to_numpy()
    names, past = np.unique(batches), {}
    for unseen in (names[0::3], names[1::3], names[2::3]):
        train = ~np.isin(batches, unseen)
        monitor, _ = fit_monitor(X[train], axis, days[train], batches[train])
        for name in unseen:
            past[name] = monitor.chart(X[batches == name], axis, days[batches == name]).past_limits
    assert [name for name in names if past[name].any()] == ["S_10"]
    assert np.sum(list(past.values())) == 6


def test_a_planted_fault_is_found_and_located(reactors, tmp_path):
    workspace = Workspace.init(tmp_path)
    workspace.import_spectra(reactors, technique="raman")
    everything = workspace.train_batch_model("all", time="day")
    assert everything.alarm_rate == pytest.approx(12 / 210)
    assert everything.batches_alarmed == ["S_10"]
    assert "batch!=S_10" in everything.notes[0]

    workspace.train_batch_model("good", where=["batch!=S_10", "batch!=S_08"], time="Day")
    faulty = reactors[reactors.batch == "S_08"].copy()
    X, axis = faulty.iloc[:, 5:].to_numpy(), faulty.columns[5:].astype(float).to_numpy()
    height = 0.05 * np.ptp(X, axis=1) * (faulty.day.to_numpy() >= 8)
    faulty[faulty.columns[5:]] = X + np.outer(height, np.exp(-0.5 * ((axis - FAULT_AT) / 8) ** 2))
    faulty["batch"], faulty["spectrum_id"] = "faulty", "faulty-" + faulty.day.astype(str)
    workspace.import_spectra(faulty, technique="raman")

    assert workspace.check_batch("good", batch="S_08").past_limits == 0
    found = workspace.check_batch("good", batch="faulty")
    assert (found.alarm, found.alarm_time, found.alarm_spectrum) == (True, 8, "faulty-8")
    assert found.arrays.past_limits == [False] * 7 + [True] * 7
    assert found.strongest_channel == pytest.approx(FAULT_AT, abs=15)
    workspace.train_batch_model("wide", where=["batch!=faulty", "batch!=S_08"], time="day")
    assert workspace.check_batch("wide", batch="faulty").alarm_time == 13


def good_runs(plant, count=6):
    X = np.vstack([plant.spectra() for _ in range(count)])
    return X, plant.axis, np.tile(plant.hours, count), np.repeat(np.arange(count), 20)


def test_the_charts_agree_with_scikit_learn_and_survive_locking(plant):
    X, axis, times, batches = good_runs(plant)
    fitted, _ = fit_monitor(X, axis, times, batches, preprocess="none", components=2)
    description, arrays = fitted.to_parts()
    monitor = BatchMonitor.from_parts(description, arrays)
    runs, new = X.reshape(6, 20, -1), plant.spectra()
    mean = runs.mean(axis=0)
    spread = np.sqrt(((runs - mean) ** 2).sum(axis=2).mean(axis=0))[:, None]
    pca = PCA(2, svd_solver="full").fit(((runs - mean) / spread).reshape(120, -1))
    scores = pca.transform((new - mean) / spread)
    found = monitor.chart(new[:, ::-1], axis[::-1], plant.hours).departures
    assert found.t2 == pytest.approx((scores**2 / pca.explained_variance_).sum(axis=1))
    residuals = (new - mean) / spread - pca.inverse_transform(scores)
    assert found.q == pytest.approx((residuals**2).sum(axis=1))
    t2, q = monitor.contributions(new, axis, plant.hours)
    assert (t2.sum(axis=1), q) == (pytest.approx(found.t2), pytest.approx(residuals**2))
    with pytest.raises(IntegrityError, match="check spectra"):
        BatchMonitor.from_parts(description, arrays | {"means": arrays["means"] * 1.001})


def test_the_stored_forest_scores_as_scikit_learn_does():
    rng = np.random.default_rng(1)
    X, new = rng.normal(size=(300, 4)), 2 * rng.normal(size=(50, 4))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    theirs = -IsolationForest(n_estimators=20, random_state=0).fit(X).score_samples(new)
    assert Isolation(trees=20).grown_on(X).oddness(new) == pytest.approx(theirs)


def test_a_running_batch_gets_the_values_that_the_finished_one_will(plant):
    monitor, _ = fit_monitor(*good_runs(plant), preprocess="msc, autoscale", hold=3)
    X = plant.spectra()
    X[4] += plant.band(470)
    X[10:] += plant.band(470)
    whole, part = (monitor.chart(X[:n], plant.axis, plant.hours[:n]) for n in (20, 12))
    assert part.departures.q == pytest.approx(whole.departures.q[:12])
    assert (part.alarm, whole.alarm) == (None, 12)


def test_what_cannot_be_judged_never_passes(plant):
    plant.add_good()
    plant.workspace.train_batch_model("m", preprocess="none")
    X = plant.spectra(np.r_[plant.moisture, 0.5, 0.5])
    X[3], X[5, 7] = 1.0, np.nan
    plant.add("N", X)
    found = plant.workspace.check_batch("m", batch="N")
    assert found.alarm_time == 3
    assert {"flat": 1, "non_finite": 1, "outside_time": 2}.items() <= found.flags.items()
    assert found.arrays.q[3] is None
    assert plant.workspace.replay(found.iri).matches


def test_unsound_spectra_stop_training_until_excluded_with_a_reason(plant, tmp_path):
    workspace = plant.workspace
    plant.add_good()
    plant.add("G0", np.ones((1, 60)), start=20)
    with pytest.raises(CheckFailedError, match="120 of 121(?s:.*)G0-20: its spectrum is flat"):
        workspace.train_batch_model("m")
    assert not workspace.list("batch_model")
    model = workspace.train_batch_model("m", exclude_rejected=True, reason="lamp off")
    assert (model.rows, model.excluded) == (120, ["G0-20"])

    (tmp_path / "rule.ttl").write_text(
        "@prefix sh: <http://www.w3.org/ns/shacl#> . @prefix st: <https://w3id.org/spectrail#> ."
        "[] sh:targetClass st:Spectrum ; sh:property [ sh:path st:instrument ; sh:minCount 1 ] ."
    )
    workspace.add_shapes(tmp_path / "rule.ttl")
    with pytest.raises(CheckFailedError, match="Only 0 of 121"):
        workspace.train_batch_model("m", exclude_rejected=True, reason="lamp off")
    assert workspace.replay(model.iri).matches


def test_the_clock_starts_with_each_batch_and_results_replay_from_a_crate(plant, tmp_path):
    workspace = plant.workspace
    for n in range(6):
        start = datetime(2026, 3, 1 + 2 * n, n, tzinfo=UTC)
        times = [(start + timedelta(hours=hour)).isoformat() for hour in range(20)]
        plant.add(f"C{n}", plant.spectra()[::-1], time=times[::-1], stage=[2] * 10 + [1] * 10)
    model = workspace.train_batch_model("m", where=["batch!=C5", "stage=2"], preprocess="none")
    check = workspace.check_batch("m", batch="C5", where="stage=2")
    assert (model.time, check.arrays.time) == ("clock", list(range(10, 20)))
    assert workspace.impact("spectrum:C0-19").others == sorted([model.iri, check.iri])
    workspace.withdraw("spectrum:C0-19", reason="wrong vessel")
    workspace.export(check.iri, tmp_path / "check.zip")
    assert Workspace.replay_crate(tmp_path / "check.zip").matches
    assert Workspace.replay_crate(tmp_path / "check.zip", model.iri).matches


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ({"where": {"batch": ["G0", "G1", "G2"]}}, "need 4 good batches"),
        ({"time": "day"}, "G0-0 has no day"),
        ({"time": "use"}, "must be a number"),
        ({"where": "hours=3"}, "one process time"),
        ({"components": 0}, "Give 1 to 50"),
        ({"hold": 0}, "1 or more"),
    ],
)
def test_a_bad_request_names_its_cause(plant, choice, cause):
    plant.add_good()
    with pytest.raises(InputError, match=cause):
        plant.workspace.train_batch_model("m", **choice)


def test_a_copied_batch_cannot_be_held_out(plant):
    X = plant.spectra()
    plant.add_good()
    plant.add("A", X)
    plant.add("B", X)
    with pytest.raises(InputError, match="B-0 of batch B is a copy of A-0"):
        plant.workspace.train_batch_model("m")
