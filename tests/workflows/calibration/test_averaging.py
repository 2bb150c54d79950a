import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from spectrail import Workspace
from spectrail.api.cli import main
from spectrail.chemometrics.steps.windows import Window, split_windows
from spectrail.errors import CheckFailedError, ConflictError, InputError
from spectrail.kg.ledger import reader as records

AXIS = np.arange(30.0)


@pytest.fixture
def run(batch_of):
    return batch_of("live", 9, rows=24).drop(columns="moisture [%]")


def train(lab, window, **settings):
    return lab.train("m", set="cal", preprocess=window, **{"components": 2} | settings)


def feed(lab, row, **options):
    labels = {name: row[name] for name in ("id", "batch", "instrument")}
    labels["time"] = row["time"].isoformat()
    return lab.predict("m", row[AXIS].to_numpy(float), axis=AXIS, **labels | options)


def rolling(frame, size, centred):
    return frame[AXIS].rolling(size, min_periods=1, center=centred).mean().to_numpy()


def values(cards):
    return {card.spectrum.id: card.estimate.value for card in cards}


def members(card):
    return [int(iri.rpartition("-")[2]) for iri in card.window.spectra]


@pytest.mark.parametrize("kind", ["trailing", "centred"])
def test_training_and_prediction_match_pandas_and_scikit_learn(dryer, batch_of, run, kind):
    model = train(dryer, f"{kind}(7)")
    batches = [batch_of(f"b{n}", n) for n in range(6)]
    X, frame = np.vstack([rolling(b, 7, kind == "centred") for b in batches]), pd.concat(batches)
    known = frame["moisture [%]"].notna().to_numpy()
    X, y, pls = X[known], frame["moisture [%]"][known], PLSRegression(2, scale=False)
    held_out = cross_val_predict(pls, X, y, groups=frame.batch[known], cv=LeaveOneGroupOut())
    assert model.rmsecv == pytest.approx(np.sqrt(np.mean((held_out - y) ** 2)))
    dryer.import_spectra(run, axis_unit="nm")
    found = [card.estimate.value for card in dryer.predict("m", where="batch=live")]
    np.testing.assert_allclose(found, pls.fit(X, y).predict(rolling(run, 7, kind == "centred")))


@pytest.mark.parametrize("window", ["trailing(7), snv", "centred(7), snv"])
def test_one_at_a_time_across_a_restart_equals_the_whole_run(dryer, run, tmp_path, window):
    train(dryer, window, focus=[10])
    run.loc[5, AXIS] = 1.0
    dryer.record_event("cleaning", instrument="probe", time=run.time[14].isoformat())
    dryer.backup(tmp_path / "copy.sqlite")
    whole = Workspace.restore(tmp_path / "copy.sqlite", tmp_path / "whole")
    whole.import_spectra(run, axis_unit="nm")
    expected = values(whole.predict("m", where="batch=live"))
    cards = []
    for at, row in run.iterrows():
        dryer = Workspace.open(dryer.directory) if at == 10 else dryer
        answer = feed(dryer, row)
        cards += answer if isinstance(answer, list) else [answer]
    if window.startswith("centred"):
        assert [card.spectrum.id for card in cards] == list(run.id[:-3])
        completed = dryer.predict("m", where="batch=live")
        assert [card.id for card in completed[:-3]] == [card.id for card in cards]
        cards = completed
    assert len(dryer.list("prediction")) == len(run)
    assert values(cards) == pytest.approx(expected, abs=1e-11)


def test_a_trailing_window_never_uses_a_later_spectrum(dryer, run):
    train(dryer, "trailing(5)")
    before = dryer.predict("m", run[:12])
    run.loc[12:, AXIS] *= 50
    dryer.import_spectra(run[12:], axis_unit="nm")
    after = dryer.predict("m", where="batch=live")
    assert [members(card) for card in after] == [[*range(max(n - 4, 0), n + 1)] for n in range(24)]
    assert values(after[:12]) == pytest.approx(values(before))
    assert ["short_window" in card.flags for card in after[:4]] == [True, True, False, False]


def test_a_window_keeps_to_sound_spectra_of_its_probe_since_the_cleaning(dryer, run):
    train(dryer, "centred(7)", quality="saturation(100)")
    run.loc[3, AXIS] = 1.0
    run.loc[4, 2.0] = np.nan
    run.loc[5, 2.0] = 100
    run.loc[7, "instrument"] = "other"
    run.loc[8, "batch"] = "next"
    dryer.import_spectra(run, axis_unit="nm")
    dryer.record_event("cleaning", batch="live", time=run.time[15].isoformat())
    dryer.record_event("cleaning", instrument="other", time=run.time[20].isoformat())
    cards = {card.spectrum.id: card for card in dryer.predict("m", where="batch=live")}
    assert members(cards["live-6"]) == [6, 9, 10, 11]
    assert members(cards["live-14"]) == [11, 12, 13, 14]
    assert members(cards["live-15"]) == [15, 16, 17, 18]
    assert members(cards["live-20"]) == [*range(17, 24)]
    assert [cards[f"live-{n}"].status for n in (3, 4, 5)] == ["rejected"] * 3


def test_a_late_spectrum_takes_its_place_in_time(dryer, run):
    train(dryer, "trailing(3)")
    found = [members(feed(dryer, run.iloc[at])) for at in (0, 1, 3, 2, 4)]
    assert found[2:] == [[0, 1, 3], [0, 1, 2], [2, 3, 4]]


def test_a_refused_call_leaves_nothing_in_later_windows(dryer, run):
    train(dryer, "centred(3)")
    feed(dryer, run.iloc[0])
    with pytest.raises(InputError, match="axis"):
        dryer.predict("m", run[1:2].drop(columns=0.0))
    feed(dryer, run.iloc[2])
    assert members(feed(dryer, run.iloc[3])[0]) == [0, 2, 3]


def test_the_records_read_for_a_spectrum_do_not_grow_with_the_run(dryer, batch_of, monkeypatch):
    train(dryer, "trailing(7)")
    long, reads = batch_of("live", 9, rows=600).drop(columns="moisture [%]"), []
    decoder = records._decoder
    monkeypatch.setattr(records, "_decoder", lambda kind: reads.append(kind) or decoder(kind))

    def cost_at(start, at):
        dryer.import_spectra(long[start : at - 1], axis_unit="nm")
        feed(dryer, long.iloc[at - 1])
        reads.clear()
        feed(dryer, long.iloc[at])
        return reads.count("spectrum") + reads.count("edge")

    assert 7 <= cost_at(0, 20) == cost_at(21, 599)


def test_a_retry_of_a_centred_call_stores_nothing_and_answers_alike(dryer, run):
    train(dryer, "centred(3)")

    def call(at):
        return feed(dryer, run.iloc[at], id=None, idempotency_key=f"file {at}")

    first = [call(at) for at in range(3)]
    head = dryer.verify().head
    assert [len(cards) for cards in first] == [0, 1, 1]
    assert "waits for 1 later" in first[0].message
    assert [(call(at), call(at).waiting) for at in range(3)] == [(c, c.waiting) for c in first]
    assert dryer.verify().head == head
    with pytest.raises(ConflictError):
        feed(dryer, run.iloc[5], idempotency_key="file 0")


def test_a_neighbour_is_in_the_impact_and_replay_outlives_its_withdrawal(dryer, run, tmp_path):
    train(dryer, "trailing(1,3)")
    model = train(dryer, "trailing(3)")
    cards = dryer.predict("m", run)
    assert sorted(dryer.impact("live-10").predictions) == sorted(c.iri for c in cards[10:13])
    assert model.iri in dryer.impact("b0-2").models
    assert dryer.impact("b0-4").models == []
    for spectrum in ("b0-2", "live-10"):
        dryer.withdraw(spectrum, reason="The window was fouled.")
    assert all(dryer.replay(id).matches for id in ("model:m@1", "model:m@2", cards[11].id))
    shifts = {s.spectrum: s.shift for s in dryer.impact("live-10", refit=True).shifts}
    assert shifts["live-10"] is None
    assert abs(shifts["live-11"]) > 1e-3
    assert all(shift.shift != 0 for shift in dryer.impact("b0-2", refit=True).shifts)
    dryer.export(cards[11].id, tmp_path / "crate.zip")
    assert Workspace.replay_crate(tmp_path / "crate.zip").matches
    assert Workspace.replay_crate(tmp_path / "crate.zip", "model:m@2").matches


def test_a_validation_pins_its_windows(dryer, batch_of):
    train(dryer, "centred(5)", focus="8")
    dryer.import_spectra(pd.concat([batch_of("t1", 11), batch_of("t2", 12)]), axis_unit="nm")
    dryer.create_set(
        "test", analyte="moisture", where={"batch": ["t1", "t2"]}, referenced_only=True
    )
    dryer.create_protocol("p", analyte="moisture", unit="%", claim="batch", max_rmsep=1.0)
    result = dryer.validate("m", protocol="p", set="test")
    live = values(dryer.predict("m", set="test"))
    assert {row.spectrum: row.predicted for row in result.rows} == pytest.approx(live)
    assert dryer.impact("t1-4").validations == [result.iri]
    dryer.withdraw("t1-4", reason="Fouled.")
    assert dryer.replay(result.iri).matches


def test_windows_that_would_leak_are_refused(dryer):
    with pytest.raises(InputError, match="would leak"):
        train(dryer, "trailing(9)", group_by="sample")
    for name, where in (("cal", "id!=b0-8"), ("test", "id=b0-8")):
        dryer.create_set(name, analyte="moisture", where=where, referenced_only=True)
    train(dryer, "trailing(9)")
    dryer.create_protocol("p", analyte="moisture", unit="%", claim="sample", max_rmsep=1.0)
    with pytest.raises(CheckFailedError, match="windows of both"):
        dryer.validate("m", protocol="p", set="test")


@pytest.mark.parametrize("lacking", ["batch", "time"])
def test_a_spectrum_with_no_place_in_a_run_is_refused(dryer, run, lacking):
    train(dryer, "trailing(3)")
    with pytest.raises(InputError, match=f"has no {lacking}"):
        feed(dryer, run.iloc[0], **{lacking: None})


def test_the_command_line_says_what_waits(dryer, run, tmp_path, capsys):
    train(dryer, "centred(5)")
    run[:1].set_index(["id", "batch", "instrument", "time"]).to_csv(tmp_path / "scan.csv")
    assert (
        main(["predict", "m", str(tmp_path / "scan.csv"), "-w", str(dryer.directory), "--json"])
        == 0
    )
    printed = capsys.readouterr()
    assert json.loads(printed.out) == []
    assert "no value yet: live-0" in printed.err


@given(st.integers(0, 500), st.booleans(), st.sampled_from(["snv", "crop(1,9), savgol(5,2,1)"]))
def test_a_window_reads_back_as_it_prints(half, centred, rest):
    window = Window(2 * half + 1, centred)
    assert split_windows(f" {str(window).upper()} , {rest}") == ([window], rest)
    assert max(each.delay for each in split_windows(str(window), search=True)[0]) == window.delay


@pytest.mark.parametrize(
    "steps", ["snv, trailing(3)", "centred(4)", "trailing(0)", "trailing(2.5)"]
)
def test_a_window_that_cannot_run_is_refused(steps):
    with pytest.raises(InputError, match="window"):
        split_windows(steps)


@pytest.mark.parametrize("change", ["late cleaning", "withdrawn cleaning", "other batch"])
def test_a_window_that_would_now_differ_is_affected_and_predicted_anew(dryer, run, change):
    def clean():
        return dryer.record_event("cleaning", batch="live", time=run.time[10].isoformat()).iri

    def affected():
        query = 'SELECT ?p { ?p a st:Prediction ; st:standing "affected" }'
        return {row["p"]["value"] for row in dryer.query(query)["results"]["bindings"]}

    train(dryer, "trailing(3)")
    dryer.import_spectra(run, axis_unit="nm")
    cause = clean() if change == "withdrawn cleaning" else "sample:live-9"
    before = dryer.predict("m", where="batch=live")
    assert not affected()
    if change == "late cleaning":
        cause = clean()
    elif change == "withdrawn cleaning":
        dryer.withdraw(cause, reason="Another dryer")
    else:
        dryer.correct(cause, batch="other", reason="Wrong batch")
    rows = (9, 10, 11) if change == "other batch" else (10, 11)
    expected = {before[n].iri for n in rows}
    assert affected() == expected == set(dryer.impact(cause).predictions) and dryer.verify().ok
    assert {card.iri for card in dryer.list("predictions", where="standing=affected")} == expected
    after = dryer.predict("m", where="id=live-11")[0]
    assert after.standing == "current" and members(after) != members(before[11])


def test_a_late_cleaning_within_a_training_window_makes_the_model_due(dryer, batch_of):
    model = train(dryer, "trailing(3)")
    times = batch_of("b0", 0).time
    assert dryer.record_event("cleaning", batch="b0", time=times[5].isoformat()).due == []
    assert dryer.show(model.iri).standing == "current"
    event = dryer.record_event("cleaning", batch="b0", time=times[13].isoformat())
    assert (event.due, dryer.show(model.iri).standing) == ([model.iri], "affected")
    assert dryer.verify().ok
