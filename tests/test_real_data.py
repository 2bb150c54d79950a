"""The main job on public data, against figures that were computed without Spectrail."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import savgol_filter
from sklearn.cross_decomposition import PLSRegression

from spectrail import Workspace

RECIPE = "snv, savgol(15,2,1)"


def test_bioreactor_from_file_to_card_to_lineage(shared, tmp_path, cli, client_for):
    file, lab = shared / "data/bioreactor_raman/spectra.csv.gz", ("-w", tmp_path)
    cli("init", tmp_path)
    load = ("import", "spectra", file, "--technique", "raman", "--reference", "glucose=g/L", *lab)
    first, again = cli(*load), cli(*load)
    assert (first["spectra"], first["references"], first["unchanged"]) == (252, 252, 0)
    assert (again["spectra"], again["references"], again["unchanged"]) == (0, 0, 252)
    cli("set", "create", "cal", "--analyte", "glucose", "--where", "split=train", *lab)
    gate = cli("gate", "cal", *lab)
    assert (gate["conforms"], gate["rows"], gate["admitted"]) == (True, 210, 210)
    model = cli("train", "g", "--set", "cal", "--preprocess", RECIPE, "--components", 7, *lab)
    cards = cli("predict", "g", "--where", "split=test", *lab)
    residuals = np.array([card["reconciliation"]["residual"] for card in cards])
    assert np.sqrt(np.mean(residuals**2)) == pytest.approx(3.60, abs=0.005)
    assert "arrays" not in cards[0]

    frame = pd.read_csv(file, index_col="spectrum_id").query("split == 'train'")
    X = frame.loc[:, "400":].to_numpy(float)
    X = (X - X.mean(axis=1, keepdims=True)) / X.std(axis=1, ddof=1, keepdims=True)
    X, y, errors = savgol_filter(X, 15, 2, deriv=1), frame.glucose.to_numpy(), []
    for fold in model["folds"]:
        held = frame.index.isin(fold)
        assert frame.batch[held].nunique() == 1
        fitted = PLSRegression(7, scale=False).fit(X[~held], y[~held])
        errors += list(fitted.predict(X[held]) - y[held])
    assert (model["group_by"], len(errors)) == ("batch", 210)
    assert model["rmsecv"] == pytest.approx(np.sqrt(np.mean(np.square(errors))), abs=1e-8)

    client = client_for(Workspace.open(tmp_path), "viewer")
    card = client.get(f"/predictions/{cards[0]['id']}").json()
    arrays = card["arrays"]
    value = np.dot(arrays["preprocessed"], arrays["coefficients"]) + arrays["intercept"]
    assert value == pytest.approx(card["estimate"]["value"], abs=1e-9)

    def batches(path):
        query = f"SELECT DISTINCT ?id {{ <{card['iri']}> {path} ?b . ?b a st:Batch ; st:id ?id }}"
        rows = client.post("/sparql", data={"query": query}).json()["results"]["bindings"]
        return {row["id"]["value"] for row in rows}

    assert batches("st:spectrum/prov:wasDerivedFrom+") == {card["spectrum"]["batch"]}
    assert batches("st:model/prov:wasDerivedFrom+") == set(frame.batch)


def test_capsules_show_the_leak(shared, lab):
    file = shared / "data/doxycycline_capsules_nir/spectra.csv"
    lab.import_spectra(file, technique="nir", references={"assay_mg": "mg"})
    lab.create_set("all", analyte="assay_mg")
    model = lab.train("assay", set="all", preprocess=RECIPE)
    assert (model.group_by, len(model.folds)) == ("batch", 7)
    assert model.rmsecv_random < 9
    assert model.rmsecv > 25
    assert lab.train("assay", set="all", preprocess=RECIPE, group_by="lot").folds == model.folds


def test_identical_spectra_share_a_fold(shared, lab):
    file = shared / "data/tecator/spectra.csv"
    lab.import_spectra(file, references={"fat": "%"})
    lab.create_set("all", analyte="fat")
    model = lab.train("fat", set="all", preprocess="snv", components=8)
    fold_of = {id: number for number, fold in enumerate(model.folds) for id in fold}
    frame = pd.read_csv(file, index_col="spectrum_id")
    twins = [ids for ids in frame.groupby(list(frame.columns)).groups.values() if len(ids) > 1]
    assert sum(len(ids) - 1 for ids in twins) == 22
    assert all(len({fold_of[id] for id in ids}) == 1 for ids in twins)


def test_every_table_of_spectra_imports_as_it_is(shared, tmp_path):
    files = sorted((shared / "data").glob("*/spectra*.csv*"))
    assert len(files) == 16
    for file in files:
        folder = tmp_path / file.parent.name
        lab = Workspace.open(folder) if folder.exists() else Workspace.init(folder)
        assert lab.import_spectra(file).spectra == len(pd.read_csv(file, usecols=[0])), file


def test_fermentation_assays_join_scans_by_process_hour(shared, lab):
    folder = shared / "data/fermentation_mir"
    lab.import_spectra(folder / "spectra.csv.gz", technique="ftir")
    result = lab.import_references(folder / "references.csv", references={"glucose": "g/L"})
    assert (result.references, result.unmatched) == (34, [])
    scans = pd.read_csv(folder / "spectra.csv.gz", index_col=0, usecols=[0, 2]).iloc[:, 0]
    for reference in lab.list("reference"):
        gaps = (scans - reference["process_hours"]) * 3600
        matched = gaps[reference["matched"].rpartition("/")[2]]
        assert abs(matched) == pytest.approx(gaps.abs().min(), abs=1e-3)
        assert reference["gap_seconds"] == pytest.approx(matched, abs=1e-3)
    assert lab.create_set("run", analyte="glucose", referenced_only=True).rows == 34


def test_a_new_instrument_is_held_out_with_its_samples(shared, lab):
    folder = shared / "data/corn_three_instruments"
    lab.import_references(folder / "references.csv", references={"protein": "%"})
    lab.import_spectra(folder / "spectra.csv", technique="nir")
    lab.create_set("all", analyte="protein")
    settings = {"set": "all", "preprocess": "savgol(15,2,1)", "components": 10}
    by_sample = lab.train("protein", **settings)
    by_instrument = lab.train("protein", group_by="instrument", **settings)
    assert by_sample.group_by == "sample"
    assert by_instrument.rmsecv > 2 * by_sample.rmsecv
    assert all(len({id.split("_")[2] for id in fold}) == 1 for fold in by_instrument.folds)
