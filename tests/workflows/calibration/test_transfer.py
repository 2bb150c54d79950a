import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, Ridge

from spectrail import Workspace
from spectrail.api.cli import main
from spectrail.chemometrics.axes import Grid
from spectrail.chemometrics.steps.standardisation import Direct, Piecewise
from spectrail.errors import CheckFailedError, InputError, NotFoundError

AXIS = np.linspace(1100, 1700, 61)
OWN_AXES = {
    "same": (AXIS, "nm"),
    "finer": (np.linspace(1103, 1710, 90), "nm"),
    "wavenumbers": (np.linspace(5800, 9200, 150), "cm-1"),
}
AMOUNTS = np.random.default_rng(0).uniform(1, 5, (60, 3))


def scans(instrument, nanometres, axis, shift=0, gain=1):
    """Simulated: 60 mixtures of three bands, of which the last 20 are the test."""
    bands = np.exp(-(((nanometres + shift - [[1250], [1400], [1520]]) / 60) ** 2))
    noise = np.random.default_rng(len(axis) + shift).normal(0, 0.005, (60, len(axis)))
    return pd.DataFrame(gain * AMOUNTS @ bands + shift / 20 + noise, columns=axis).assign(
        id=[f"{instrument}-{n}" for n in range(60)],
        sample=[f"s{n}" for n in range(60)],
        instrument=instrument,
        split=["train"] * 40 + ["test"] * 20,
    )


def two_instruments(folder, axis=AXIS, unit="nm", **settings):
    lab = Workspace.init(folder)
    old = scans("old", AXIS, AXIS).assign(**{"sugar [g/L]": AMOUNTS[:, 0]})
    lab.import_spectra(old, axis_unit="nm")
    new = scans("new", axis if unit == "nm" else 1e7 / axis, axis, shift=12, gain=1.2)
    lab.import_spectra(new, axis_unit=unit)
    lab.create_set("cal", analyte="sugar", where={"instrument": "old", "split": "train"})
    lab.train("m", set="cal", **{"preprocess": "savgol(7,2,1)", "components": 3} | settings)
    return lab


@pytest.fixture
def lab(tmp_path):
    return two_instruments(tmp_path)


def predict_test(lab, model, instrument="new"):
    return lab.predict(model, where={"instrument": instrument, "split": "test"})


def rmsep(cards):
    return np.sqrt(np.mean([card.reconciliation.residual**2 for card in cards]))


def test_corn_protein_goes_from_m5_to_mp5(shared, tmp_path):
    folder = shared / "data" / "corn_three_instruments"
    spectra = pd.read_csv(folder / "spectra.csv")
    number = spectra["sample"].str.removeprefix("corn_").astype(int)
    spectra = spectra.copy().assign(split=np.where(number % 4 == 1, "test", "train"))
    lab = Workspace.init(tmp_path)
    lab.import_spectra(spectra, axis_unit="nm")
    lab.import_references(folder / "references.csv", references={"protein": "%"})
    lab.create_set("cal", analyte="protein", where={"instrument": "m5", "split": "train"})
    lab.train("m5", set="cal", preprocess="savgol(15,2,1)", components=12)
    moved = lab.transfer("mp5", model="m5", to="mp5", standards=10)
    before, after = predict_test(lab, "m5", "mp5"), predict_test(lab, "mp5", "mp5")
    standards = moved.details["transfer"]["standards"]
    assert len(standards) == 10
    assert not {card.spectrum.sample for card in after} & set(standards)
    assert rmsep(before) == pytest.approx(1.07, abs=0.01)
    assert rmsep(after) <= 0.185
    assert all(not {"high_q", "high_t2", "new_instrument"} & set(card.flags) for card in after)


@pytest.mark.parametrize("own", OWN_AXES)
def test_a_transfer_on_any_axis_gives_a_full_card_and_replays(tmp_path, own):
    lab = two_instruments(tmp_path, *OWN_AXES[own])
    moved = lab.transfer("n", model="m", to="new")
    cards = predict_test(lab, "n")
    assert (moved.status, moved.parent) == ("draft", lab.show("model:m").iri)
    assert rmsep(cards) < 0.05
    inside = [
        c.estimate.interval[0] <= c.reconciliation.reference <= c.estimate.interval[1]
        for c in cards
    ]
    assert sum(inside) >= 17
    card = lab.card(cards[0].id)
    value = np.dot(card.arrays.preprocessed, card.arrays.coefficients) + card.arrays.intercept
    assert value == pytest.approx(card.estimate.value)
    reopened = Workspace.open(tmp_path)
    assert reopened.replay("model:n").matches
    assert reopened.replay(card.id).matches


@pytest.mark.parametrize("settings", [{"search": True}, {"method": "knn", "components": None}])
def test_searched_and_nonlinear_models_transfer(tmp_path, settings):
    lab = two_instruments(tmp_path, **settings)
    lab.transfer("n", model="m", to="new")
    assert rmsep(predict_test(lab, "n")) < rmsep(predict_test(lab, "m", "old")) + 0.1


def test_bias_and_slope_is_a_straight_line_on_the_standards(lab):
    moved = lab.transfer("n", model="m", to="new", method="slope")
    standards = moved.details["transfer"]["standards"]

    def values(model, **where):
        return np.array([[card.estimate.value] for card in lab.predict(model, where=where)])

    pairs = [values("m", sample=standards, instrument=name) for name in ("new", "old")]
    expected = LinearRegression().fit(*pairs).predict(values("m", instrument="new"))
    np.testing.assert_allclose(values("n", instrument="new"), expected)


@pytest.mark.parametrize(
    ("step", "channels", "size"),
    [(Direct(0.1), slice(None), 8), (Piecewise(5, 0.1), slice(4, 9), 5)],
)
def test_ds_and_pds_are_ridge_regressions_of_the_change(step, channels, size):
    new, old, unseen = np.random.default_rng(1).normal(size=(3, 8, 20))
    inputs = new[:, channels]
    penalty = 0.1 * inputs.var(axis=0).sum() * 8 / size
    change = Ridge(penalty).fit(inputs, (old - new)[:, 6]).predict(unseen[:, channels])
    found = step.paired(new, old, 1.0, Grid(np.arange(20.0))).apply(unseen)
    np.testing.assert_allclose(found[:, 6], unseen[:, 6] + change)


@pytest.mark.parametrize("method", ["bias", "slope", "ds", "pds"])
def test_an_unknown_band_is_still_flagged(lab, method):
    lab.transfer("n", model="m", to="new", method=method)
    raw = np.array(lab.show("new-50")["arrays"]["raw"]) + 2 * np.exp(-(((AXIS - 1640) / 15) ** 2))
    assert {"high_q", "local_residual"} & set(lab.predict("n", raw, axis=AXIS).flags)


def test_refit_through_a_transfer_equals_doing_it_all_again(lab):
    lab.transfer("n", model="m", to="new", method="bias")
    cards = predict_test(lab, "n")
    wrong = lab.list("reference", where={"sample": "s3"})[0]["iri"]
    lab.correct(wrong, value=9.0, reason="Typed wrongly.")
    shifts = {shift.prediction: shift.after for shift in lab.impact(wrong, refit=True).shifts}
    lab.create_set("cal", analyte="sugar", where={"instrument": "old", "split": "train"})
    lab.train("m", set="cal", preprocess="savgol(7,2,1)", components=3)
    lab.transfer("n", model="m", to="new", method="bias")
    expected = [card.estimate.value for card in predict_test(lab, "n")]
    np.testing.assert_allclose([shifts[card.iri] for card in cards], expected)
    assert not np.allclose([card.estimate.value for card in cards], expected, atol=1e-3)


def test_where_names_other_standards(lab, capsys):
    named = [f"--where=sample=s{n}" for n in (41, 42, 43)]
    command = ["transfer", "n", "--from", "m", "--to", "new", "-w", str(lab.directory), *named]
    assert main([*command, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)["details"]["transfer"]
    assert found["standards"] == ["s41", "s42", "s43"]
    assert main(command) == 0
    assert "Standards on new: s41, s42, s43." in capsys.readouterr().out


@pytest.mark.parametrize(
    ("choice", "error", "cause"),
    [
        ({"standards": 41}, InputError, "from 3 to 40"),
        ({"to": "old"}, InputError, "already"),
        ({"method": "magic"}, InputError, "bias, slope, ds, pds"),
        ({"where": "sample=s1"}, NotFoundError, "a transfer needs 3"),
    ],
)
def test_a_transfer_that_cannot_be_made_says_why(lab, choice, error, cause):
    with pytest.raises(error, match=cause):
        lab.transfer("n", **{"model": "m", "to": "new"} | choice)
    assert len(lab.list("model")) == 1


def test_an_instrument_on_another_range_is_refused(tmp_path):
    lab = two_instruments(tmp_path, np.linspace(900, 1300, 41))
    with pytest.raises(InputError, match="cropped to the shared range"):
        lab.transfer("n", model="m", to="new")


def test_only_the_named_scans_that_pass_the_rules_are_standards(tmp_path):
    lab = two_instruments(tmp_path, quality="saturation(50)")
    again = scans("new", AXIS, AXIS, shift=12, gain=1.2)[:5]
    again.loc[0, AXIS[3]] = 50
    lab.import_spectra(again.assign(id=again.id + "b", split="standard"), axis_unit="nm")
    moved = lab.transfer("n", model="m", to="new", where="split=standard")
    assert moved.folds == [[f"new-{n}b"] for n in range(1, 5)]


def test_a_transfer_is_validated_on_samples_that_no_standard_shares(lab):
    lab.create_set("test", analyte="sugar", where={"instrument": "new", "split": "test"})
    lab.create_protocol("p", analyte="sugar", unit="g/L", claim="sample", max_rmsep=0.05)
    lab.transfer("n", model="m", to="new")
    assert lab.validate("n", protocol="p", set="test").passed
    lab.transfer("n", model="m", to="new", where="split=test")
    with pytest.raises(CheckFailedError, match="not independent"):
        lab.validate("n", protocol="p", set="test")


def test_a_second_transfer_replays_from_its_crate(lab, tmp_path):
    axis = OWN_AXES["finer"][0]
    lab.import_spectra(scans("third", axis, axis, shift=5, gain=0.9), axis_unit="nm")
    lab.transfer("n", model="m", to="new")
    lab.transfer("o", model="n", to="third")
    assert rmsep(predict_test(lab, "o", "third")) < 0.05
    lab.export("model:o", tmp_path / "o.zip")
    assert Workspace.replay_crate(tmp_path / "o.zip").matches
