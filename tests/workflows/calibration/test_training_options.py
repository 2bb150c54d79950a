import json

import numpy as np
import pandas as pd
import pytest

from spectrail import Workspace
from spectrail.api.cli import main
from spectrail.errors import ConflictError, InputError, SpectrailError

AXIS = np.arange(40.0)


def table(times=True):
    """Simulated: two analytes in six batches. The ids run against time, and s07 is saturated."""
    random = np.random.default_rng(0)
    amounts = random.uniform(1, 5, (36, 2))
    X = amounts @ np.exp(-((AXIS - [[10], [28]]) ** 2) / 20) + random.normal(0, 0.01, (36, 40))
    X[7, 3] = 99
    frame = pd.DataFrame(X, columns=AXIS).assign(
        id=[f"s{n:02}" for n in range(36)],
        batch=[f"b{n // 6}" for n in range(36)],
        **{"sugar [g/L]": amounts[:, 0], "acid [g/L]": amounts[:, 1]},
    )
    return frame.assign(time=pd.date_range("2026-01-01", periods=36)[::-1]) if times else frame


def lab_with(folder, frame):
    lab = Workspace.init(folder)
    lab.import_spectra(frame, axis_unit="nm")
    lab.create_set("cal", analyte="sugar")
    return lab


@pytest.fixture
def lab(tmp_path):
    return lab_with(tmp_path, table())


def test_a_quality_rule_is_recorded_with_its_reason_and_replays(lab):
    model = lab.train("m", set="cal", preprocess="none", quality="saturation(50)")
    assert model.rows == 35
    assert list(model.screened) == ["s07"]
    assert "saturation limit of 50" in model.screened["s07"]
    found = lab.query("SELECT ?id { ?m a st:Model ; st:excluded/st:id ?id }")
    assert [row["id"]["value"] for row in found["results"]["bindings"]] == ["s07"]
    assert lab.replay("model:m").matches


def test_forward_validation_follows_the_times_and_not_the_ids(lab):
    model = lab.train("m", set="cal", preprocess="none", validation="forward")
    assert sorted(id for fold in model.folds for id in fold) == [f"s{n:02}" for n in range(18)]


def test_forward_validation_without_times_is_refused(tmp_path):
    with pytest.raises(InputError, match="time of every spectrum"):
        lab_with(tmp_path, table(times=False)).train("m", set="cal", validation="forward")


def test_the_source_is_the_attribute_or_else_the_basis_of_the_reference(tmp_path):
    frame = table()
    lab = Workspace.init(tmp_path)
    spectra = frame.drop(columns=["sugar [g/L]"]).assign(source=["pilot"] * 6 + [None] * 30)
    lab.import_spectra(spectra, axis_unit="nm")
    assays = {"sample": frame.id, "analyte": "sugar", "value": frame["sugar [g/L]"], "unit": "g/L"}
    lab.import_references(pd.DataFrame(assays).assign(basis=["nominal"] * 18 + ["measured"] * 18))
    lab.create_set("cal", analyte="sugar")
    errors = lab.train("m", set="cal").details["error_by_source"]
    rows = {name: found["rows"] for name, found in errors.items()}
    assert rows == {"pilot": 6, "design": 12, "process": 18}


def test_several_analytes_give_the_models_that_single_commands_give(lab):
    both = lab.train("m", set="cal", analyte=["sugar", "acid"], preprocess="none")
    assert [model.name for model in both] == ["m-sugar", "m-acid"]
    lab.create_set("other", analyte="acid")
    again = lab.train("n", set=["cal", "other"], preprocess="none")
    alone = lab.train("o", set="other", preprocess="none")
    assert both[1].model_hash == again[1].model_hash == alone.model_hash


def test_another_analyte_is_not_trained_on_spectra_that_the_set_lacks(lab):
    lab.import_spectra(np.arange(40.0), axis=AXIS, axis_unit="nm")
    with pytest.raises(ConflictError, match="now gives other spectra"):
        lab.train("m", set="cal", analyte="acid")


def test_a_misspelt_setting_is_named(lab):
    with pytest.raises(InputError, match="components"):
        lab.train("m", set="cal", componets=3)


def test_the_command_line_gives_one_object_for_one_set(lab, capsys):
    common = ["train", "m", "--set", "cal", "--method", "ridge", "-w", str(lab.directory)]
    assert main([*common, "--validation", "venetian", "--folds", "3", "--json"]) == 0
    assert len(json.loads(capsys.readouterr().out)["folds"]) == 3
    assert main([*common, "--analyte", "sugar", "--analyte", "acid"]) == 0
    printed = capsys.readouterr().out
    assert "m-acid@1" in printed
    assert "by batch" in printed


def test_methods_lists_parameters_with_their_defaults(capsys):
    assert main(["methods", "--json"]) == 0
    listed = json.loads(capsys.readouterr().out)
    snr = next(rule for rule in listed["rules"] if rule["name"] == "snr")
    assert snr["parameters"][0]["default"] == 60
    assert {"pls", "svr"} <= {model["name"] for model in listed["models"]}


def test_a_name_keeps_its_analyte(lab):
    lab.train("m", set="cal", preprocess="none")
    lab.create_set("other", analyte="acid")
    lab.train("acid", set="other", preprocess="none")
    lab.import_spectra(table().filter(regex=r"^\d") * 1.1, axis_unit="nm", instrument="spare")
    head = lab.records.ledger.head()
    with pytest.raises(ConflictError, match="predicts sugar, so a model of acid"):
        lab.train("m", set="other", preprocess="none")
    with pytest.raises(ConflictError, match="predicts sugar, so a model of acid"):
        lab.transfer("m", model="acid", to="spare")
    assert lab.records.ledger.head() == head


@pytest.mark.parametrize(
    ("refused", "cause"),
    [
        ({"focus": [3]}, "one at a time"),
        ({"preprocess": "crop(900,950)"}, "No channel"),
        ({"group_by": "site"}, "site"),
        ({}, "acid fails the gate: 35 of 36"),
    ],
)
def test_a_refused_training_of_two_analytes_stores_nothing(lab, refused, cause):
    lab.import_references(
        pd.DataFrame({"sample": ["s01"], "acid [g/L]": table()["acid [g/L]"][1], "replicate": 2})
    )
    if not refused:
        lab.withdraw("s00:acid", reason="Spilt")
    head = lab.records.ledger.head()
    with pytest.raises(SpectrailError, match=cause):
        lab.train("m", set="cal", analyte=["sugar", "acid"], **refused)
    assert lab.records.ledger.head() == head
    excluding = {"exclude_rejected": True, "reason": "Spilt"}
    _, acid = lab.train("m", set="cal", analyte=["sugar", "acid"], **excluding)
    assert acid.rows == (36 if refused else 35) and lab.replay(acid.iri).matches
