import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import savgol_filter
from sklearn.cross_decomposition import PLSRegression

from spectrail.errors import NotFoundError
from spectrail.workflows.calibration.frames import model_rows, set_data

PLAIN = {"set": "cal", "preprocess": "none", "components": 2}


def pls(X, y, components=2):
    return PLSRegression(components, scale=False).fit(X, y)


def held_out(X, y, groups, components=2):
    predicted = np.empty(len(y))
    for group in set(groups):
        test = np.asarray(groups) == group
        predicted[test] = pls(X[~test], y[~test], components).predict(X[test])
    return predicted


def assert_diagnostics(frame, fitted, X):
    """Scores are compared without their sign, which is arbitrary."""
    scores = fitted.transform(X)
    columns = [f"scores.{n + 1}" for n in range(scores.shape[1])]
    assert_allclose(frame.fitted, fitted.predict(X))
    assert_allclose(frame[columns].abs(), np.abs(scores), atol=1e-9)
    assert_allclose(frame.t2, (scores**2 / fitted.x_scores_.var(axis=0, ddof=1)).sum(axis=1))
    assert_allclose(frame.q, ((X - fitted.inverse_transform(scores)) ** 2).sum(axis=1))


@pytest.fixture
def scans(batch_of):
    """What the `dryer` workspace imported."""
    return pd.concat([batch_of(f"b{n}", n) for n in range(6)]).set_index("id")


def arrays(scans, ids):
    return scans.loc[ids].iloc[:, :30].to_numpy(), scans.loc[ids, "moisture [%]"].to_numpy()


def test_the_bioreactor_set_and_its_model_are_those_of_the_file(shared, lab):
    file = shared / "data/bioreactor_raman/spectra.csv.gz"
    lab.import_spectra(file, technique="raman", references={"glucose": "g/L"})
    lab.create_set("cal", analyte="glucose", where={"split": "train"})
    data = set_data(lab, "cal")
    given = pd.read_csv(file, index_col="spectrum_id").loc[data.ids]
    X, y, frame = given.loc[:, "400":].to_numpy(float), given.glucose.to_numpy(), data.to_frame()
    assert_allclose(data.X, X)
    assert_allclose(data.y, y)
    assert_array_equal(data.axis, given.loc[:, "400":].columns.astype(float))
    assert_array_equal(frame[data.axis], data.X)
    assert list(frame.batch) == list(given.batch)
    assert set(frame["attributes.split"]) == {"train"}
    assert repr(data) == f"SetData(glucose in g/L: 210 rows, {X.shape[1]} channels, 0 rejected)"

    lab.train("g", set="cal", preprocess="savgol(15,2,1)", components=7)
    rows, X = model_rows(lab, "g").to_frame(), savgol_filter(X, 15, 2, deriv=1)
    assert (list(rows.id), list(rows.group)) == (data.ids, list(given.batch))
    assert_allclose(rows.residual, held_out(X, y, given.batch, 7) - y, atol=1e-8)
    assert_allclose(rows.fitted, pls(X, y, 7).predict(X), atol=1e-8)


def test_a_set_gives_only_admitted_rows_in_its_unit_and_stores_nothing(lab, table, toy):
    rows = [
        {"id": f"s{n}", "batch": f"B{n % 3}", "reference": "mine", "glucose [g/L]": 1.0 + n}
        for n in range(6)
    ]
    rows[2]["values"] = np.ones(len(toy.axis))
    lab.import_spectra(table(rows))
    lab.create_set("cal", analyte="glucose", unit="mg/L")
    before = len(list(lab.records.since(0)))
    data = set_data(lab, "cal")
    assert len(list(lab.records.since(0))) == before
    assert (data.rejected, data.conforms, data.unit) == (["s2"], False, "mg/L")
    assert data.ids == ["s0", "s1", "s3", "s4", "s5"]
    assert_allclose(data.to_frame().reference, [1000, 2000, 4000, 5000, 6000])


def test_a_frame_has_the_labels_of_each_row(dryer, scans, write):
    dryer.import_lineage(write("batches.csv", "id,kind,parent,site\nb0,batch,,Cork\n"))
    frame = set_data(dryer, "cal").to_frame().set_index("id")
    given = scans.loc[frame.index]
    assert list(frame.time.dt.tz_localize(None)) == list(given.time)
    assert (list(frame.batch), set(frame.instrument)) == (list(given.batch), {"probe"})
    assert list(frame["attributes.site"] == "Cork") == list(given.batch == "b0")


def test_a_plain_model_has_the_numbers_of_scikit_learn(dryer, scans):
    dryer.train("m", **PLAIN)
    frame = model_rows(dryer, "m").to_frame()
    X, y = arrays(scans, frame.id)
    assert_allclose(frame.reference, y)
    assert_allclose(frame.predicted, held_out(X, y, frame.group))
    assert_diagnostics(frame, pls(X, y), X)
    assert frame.stage.isna().all() and not frame.screened.any()


def test_rows_stay_as_they_were_trained_after_a_correction(trained):
    before = model_rows(trained, "glucose")
    trained.correct("B1-1:glucose", value=9.0, reason="Read again")
    assert model_rows(trained, "glucose@1") == before


def test_a_windowed_model_has_the_means_of_the_window_that_it_chose(dryer, scans):
    # On the flank of the band noise dominates, so averaging wins.
    model = dryer.train("m", **PLAIN | {"preprocess": "centred(1,3), crop(3,6)"})
    assert model.window == "centred(3)"
    frame, means = model_rows(dryer, "m").to_frame(), scans.copy()
    means.iloc[:, :30] = scans.iloc[:, :30].rolling(3, center=True).mean()
    X, y = arrays(means, frame.id)
    assert_diagnostics(frame, pls(X[:, 3:7], y), X[:, 3:7])


def test_a_focused_model_answers_each_row_from_one_stage(dryer, scans):
    model = dryer.train("m", **PLAIN, focus="10")
    frame = model_rows(dryer, "m").to_frame()
    X, y = arrays(scans, frame.id)
    broad, narrow = pls(X, y), pls(X[y <= 11], y[y <= 11])
    low = broad.predict(X) < 10
    assert_array_equal(frame.stage, low)
    assert_diagnostics(frame[~low], broad, X[~low])
    assert_diagnostics(frame[low], narrow, X[low])
    assert np.sqrt(np.mean(frame.residual**2)) == pytest.approx(model.rmsecv)


def test_a_searched_model_gives_its_own_errors_and_cards(dryer):
    model = dryer.train("m", set="cal", search=True)
    assert len(model.details["members"]) > 1
    frame = model_rows(dryer, "m").to_frame()
    assert np.sqrt(np.mean(frame.residual**2)) == pytest.approx(model.rmsecv)
    assert np.sqrt(np.mean((frame.fitted - frame.reference) ** 2)) == pytest.approx(model.rmsec)
    (card,) = dryer.predict("m", where={"id": frame.id[7]})
    expected = [card.estimate.value, card.t2.value, card.q.value]
    assert_allclose([frame.fitted[7], frame.t2[7], frame.q[7]], expected)


def test_screened_and_untested_rows_have_no_prediction(dryer, scans):
    X, _ = arrays(scans, set_data(dryer, "cal").ids)
    ceiling = np.sort(X.max(axis=1))[-3:-1].mean()
    rule = f"saturation({ceiling})"
    model = dryer.train("m", **PLAIN, quality=rule, validation="kennard_stone")
    rows = model_rows(dryer, "m")
    screened = [row for row in rows if row.screened]
    assert [row.screened for row in rows] == list(X.max(axis=1) > ceiling)
    assert [(r.predicted, r.fitted, r.t2, r.scores) for r in screened] == [(None,) * 3 + ({},)] * 2
    assert {row.id for row in rows if row.residual is not None} == set(model.folds[0])
    kept = rows.to_frame().query("not screened")
    X, y = arrays(scans, kept.id)
    assert_diagnostics(kept, pls(X, y), X)


def test_a_transferred_model_has_its_standards(shared, lab):
    folder = shared / "data" / "corn_three_instruments"
    spectra = pd.read_csv(folder / "spectra.csv")
    lab.import_spectra(spectra, axis_unit="nm")
    lab.import_references(folder / "references.csv", references={"protein": "%"})
    lab.create_set("cal", analyte="protein", where={"instrument": "m5"})
    lab.train("m5", **PLAIN | {"components": 8})
    moved = lab.transfer("mp5", model="m5", to="mp5", standards=8, method="bias")
    frame, data = model_rows(lab, "mp5").to_frame(), set_data(lab, "cal")
    assert list(frame["sample"]) == moved.details["transfer"]["standards"]
    scans = spectra.set_index(["instrument", "sample"]).loc[:, "1100":]
    parent = pls(data.X, data.y, 8)
    old, new = (parent.predict(scans.loc[i].loc[frame["sample"]].to_numpy()) for i in ("m5", "mp5"))
    gap = new - old
    assert_allclose(frame.reference, old)
    assert_allclose(frame.fitted, new - gap.mean())
    assert_allclose(frame.predicted, new - (gap.sum() - gap) / 7)


@pytest.mark.parametrize("function", [set_data, model_rows])
def test_an_unknown_name_is_refused(lab, function):
    with pytest.raises(NotFoundError, match="nothing"):
        function(lab, "nothing")
