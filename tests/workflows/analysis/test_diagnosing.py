"""Diagnoses of simulated campaigns with planted faults."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from spectrail import InputError, Workspace
from spectrail.api.cli import main

AXIS = np.arange(400.0, 480.0, 2)
BAND, STRANGER = (np.exp(-(((AXIS - centre) / 6) ** 2)) for centre in (420, 460))


def labelled(prefix, batches):
    batch, day = np.divmod(np.arange(6 * batches), 6)
    random = np.random.default_rng(batches)
    ids = [f"{prefix}{b}-{d}" for b, d in zip(batch, day, strict=True)]
    rows = {
        "id": ids,
        "sample": ids,
        "batch": [f"{prefix}{b}" for b in batch],
        "time": [datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=n) for n in range(len(ids))],
        "instrument": np.where(batch // 4 % 2, "probe-2", "probe-1"),
        "operator": random.choice(["day", "night"], len(ids)),
        "pH": random.normal(7, 0.1, len(ids)).round(2),
        "glucose target": day,
        "file": [f"{id}.spc" for id in ids],
    }
    return pd.DataFrame(rows), batch, day + random.uniform(2, 3, len(ids))


def scanned(rows, batch, amounts, stranger=0.0):
    random = np.random.default_rng(len(rows))
    seen = amounts + random.normal(0, 0.1, batch.max() + 1)[batch]
    values = np.outer(seen, BAND) + random.normal(0, 0.01, (len(rows), len(AXIS)))
    values += np.outer(stranger, STRANGER)
    return pd.concat([rows, pd.DataFrame(values, columns=AXIS)], axis=1)


def assayed(rows, amounts, bias):
    """The assays are in mg/dL, and those of the night's operator read low by `bias` g/L."""
    random = np.random.default_rng(len(rows) + 1)
    operator = random.choice(["day", "night"], len(rows))
    values = amounts + random.normal(0, 0.1, len(rows)) - bias * (operator == "night")
    columns = {"analyte": "glucose", "value": 100 * values, "unit": "mg/dL", "operator": operator}
    return rows[["sample"]].assign(**columns, reagent_lot=4000 + np.arange(len(rows)) % 10)


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    """In training, one reagent lot and one assay are off. In use, a medium, a shift and a probe."""
    lab = Workspace.init(tmp_path_factory.mktemp("plant"))
    rows, batch, amounts = labelled("T", 20)
    assays = assayed(rows, amounts, 0).assign(unit="g/L")
    assays["value"] = (
        assays.value / 100 + 0.6 * (assays.reagent_lot == 4003) + 3 * (rows.id == "T5-2")
    )
    lab.import_spectra(scanned(rows, batch, amounts))
    lab.import_references(assays)
    lab.create_set("all", analyte="glucose")
    for name in ("glucose", "unused"):
        lab.train(name, set="all", preprocess="none", components=1)
    lots = [(f"M{n}", "lot", "", "abroad" if n == 1 else "local") for n in range(4)]
    lots += [(f"F{n}", "lot", "", "") for n in range(3)]
    edges = [(f"B{b}", "batch", lot, "") for b in range(24) for lot in (f"M{b % 4}", f"F{b % 3}")]
    lab.import_lineage(pd.DataFrame(lots + edges, columns=["id", "kind", "parent", "supplier"]))
    rows, batch, amounts = labelled("B", 24)
    fouled = 0.3 * (rows.instrument == "probe-2")
    lab.predict("glucose", scanned(rows, batch, amounts + 0.8 * (batch % 4 == 1), fouled))
    lab.before_assays = datetime.now(UTC)
    lab.import_references(assayed(rows, amounts, 0.3))
    return lab


def named(diagnosis):
    return {(found.kind, found.id, found.measure): found for found in diagnosis.findings}


def test_each_planted_cause_is_found_and_nothing_is_stored(plant):
    head = plant.records.ledger.head()
    diagnosis = plant.diagnose("glucose")
    lot, shift, probe = causes = [
        ("lot", "M1", "error"),
        ("assay_operator", "night", "error"),
        ("instrument", "probe-2", "high_q"),
    ]
    found = named(diagnosis)
    assert set(found) == set(causes)
    assert [each.p for each in diagnosis.findings] == sorted(each.p for each in found.values())
    assert found[lot].interval[0] < 0.8 < found[lot].interval[1]
    assert found[shift].interval[0] < 0.3 < found[shift].interval[1]
    assert (found[lot].batches_with, found[lot].batches_without, found[lot].unit) == (6, 18, "g/L")
    assert (found[probe].mean_with, found[probe].unit) == (1, None)
    alike = [(each.kind, each.id, each.relation) for each in found[lot].indistinguishable_from]
    assert alike == [("supplier", "abroad", "same"), ("supplier", "local", "complement")]
    residuals = plant.monitor("glucose").residuals
    of_lot = [r.residual for r in residuals if int(r.sample[1:].split("-")[0]) % 4 == 1]
    assert found[lot].mean_with == pytest.approx(np.mean(of_lot))
    assert (diagnosis.on, diagnosis.batches, diagnosis.samples) == ("use", 24, len(residuals))
    assert diagnosis == plant.diagnose("glucose")
    assert plant.records.ledger.head() == head


def test_ids_and_measurements_are_no_candidates(plant):
    diagnosis = plant.diagnose("glucose")
    # 7 lots, 2 suppliers, 2 probes, twice 2 operators and 10 reagent lots
    assert diagnosis.candidates == 25
    assert (
        "Not tested, as measurements or for their many values: glucose_target, ph."
        in diagnosis.notes
    )


def test_held_out_errors_show_a_reagent_lot_and_one_assay(plant):
    diagnosis = plant.diagnose("unused")
    assert (diagnosis.on, list(named(diagnosis))) == (
        "training",
        [("reagent_lot", "4003", "error")],
    )
    assert diagnosis.findings == plant.diagnose("glucose", on="training").findings
    (outlier,) = diagnosis.outliers
    assert (outlier.id, outlier.assays) == ("T5-2", ["reference:T5-2:glucose"])
    assert outlier.error == pytest.approx(-3, abs=0.4)
    with pytest.raises(InputError, match="has no results in use. Predict first"):
        plant.diagnose("unused", on="use")


def test_every_interface_gives_it(plant, cli, client_for, capsys):
    printed = cli("diagnose", "glucose", "-w", plant.directory)
    assert printed["findings"][0].keys() >= {"kind", "id", "bias", "p"}
    client = client_for(plant, "viewer")
    assert client.get("/models/glucose/diagnosis").json() == printed
    then = {"as_of": plant.before_assays.isoformat()}
    earlier = client.get("/models/glucose/diagnosis", params=then).json()
    assert [(each["id"], each["measure"]) for each in earlier["findings"]] == [
        ("probe-2", "high_q")
    ]
    assert main(["monitor", "glucose", "-w", str(plant.directory)]) == 1
    assert "run `spectrail diagnose glucose@1`" in capsys.readouterr().out

    def page(path):
        return BeautifulSoup(client.get(path, headers={"Accept": "text/html"}).text, "html.parser")

    alarm = plant.list("alarm")[0]["id"]
    starts = ("/app/monitoring", "/records/model/glucose", f"/records/alarm/{alarm}")
    (address,) = {page(start).find("a", string="Diagnosis")["href"] for start in starts}
    shown = page(address)
    assert "lot M1" in shown.find("table").text
    assert shown.find(class_="plot")


def test_without_batches_samples_are_the_units(tmp_path):
    lab = Workspace.init(tmp_path)
    rows, batch, amounts = labelled("S", 5)
    amounts[7] += 3
    scans = scanned(rows, np.arange(30), amounts).drop(columns=["batch", "time"])
    amounts[7] -= 3
    lab.import_spectra(scans)
    lab.import_references(assayed(rows, amounts, 0))
    lab.create_set("all", analyte="glucose")
    lab.train("glucose", set="all", preprocess="none", components=1)
    diagnosis = lab.diagnose("glucose")
    assert (diagnosis.independent, diagnosis.batches, diagnosis.findings) == ("sample", 30, [])
    assert "count as independent (30 here)" in diagnosis.notes[1]
    (outlier,) = diagnosis.outliers
    assert (outlier.id, outlier.only_here, outlier.changed_since) == (
        "S1-1",
        ["file S1-1.spc"],
        False,
    )
    assert lab.impact(*outlier.assays).models
    lab.correct(*outlier.assays, value=100 * (amounts[7] + 3), reason="Misread")
    assert lab.diagnose("glucose").outliers[0].changed_since


def test_a_transferred_model_has_no_training_errors_of_its_own(tmp_path):
    lab, (rows, batch, amounts) = Workspace.init(tmp_path), labelled("S", 4)
    lab.import_spectra(scanned(rows, batch, amounts))
    twice = [assayed(rows, amounts + 3 * (rows.id == "S2-2"), bias) for bias in (0, 0.05)]
    lab.import_references(pd.concat(twice))
    lab.create_set("all", analyte="glucose")
    lab.train("old", set="all", preprocess="none", components=1)
    again = rows.assign(id=rows.id + "-again", instrument="probe-9")
    lab.import_spectra(scanned(again, batch, 1.1 * amounts))
    lab.transfer("new", model="old", to="probe-9", method="slope")
    with pytest.raises(InputError, match=r"diagnose\('model:old@1', on='training'\)"):
        lab.diagnose("new")
    (outlier,) = lab.diagnose("model:old@1").outliers
    assert [lab.show(name)["unit"] for name in outlier.assays] == ["mg/dL", "mg/dL"]


def test_the_demo_finds_its_feed_and_its_doubled_assay(story, campaign):
    assert list(named(story.drift_diagnosis)) == [("lot", "FEED-3", "error")]
    assert [outlier.id for outlier in story.training_diagnosis.outliers] == ["B02-D08"]
    early = campaign.diagnose("glucose@1")
    assert early.findings == []
    assert "The results were not tested: that takes 4 batches, not 2." in early.notes


def test_the_manual_shows_what_the_demo_prints(story, capsys):
    manual = (Path(__file__).parents[3] / "docs/diagnosing.md").read_text(encoding="utf-8")
    main(["diagnose", "glucose", "-w", str(Path(story.directory, "sequel"))])
    assert capsys.readouterr().out.partition("\n\nNext strongest")[0] in manual
