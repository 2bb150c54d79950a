"""Results of rules that have since been mended. Each is stored with the figure that rule gave."""

import msgspec
import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from scipy.stats import norm

from spectrail import Workspace
from spectrail.api.cli import main
from spectrail.api.server import create_app
from spectrail.errors import ConflictError
from spectrail.kg.records.laboratory import Amount, Curve, ShelfLife


@pytest.fixture
def lab(tmp_path):
    return Workspace.init(tmp_path / "lab")


def as_it_was(lab, record_type, id, **figures):
    with lab.writing() as writer:
        record = writer.records.find(id, record_type)
        return writer.append(msgspec.structs.replace(record, **figures), record.revision + 1)


@pytest.fixture
def assayed(lab):
    """The sample, and the standard of 6 mM, are timed in seconds."""
    t = np.linspace(0, 10, 501)
    lab.create_integration_method("assay", windows={"sugar": (4, 6)}, time_unit="min")
    for amount, unit, factor in ((1, "min", 1), (6, "s", 60), (4, "s", 60)):
        frame = pd.DataFrame([amount * norm.pdf(t, 5, 0.15)], columns=t * factor)
        lab.import_spectra(frame.assign(id=f"v{amount}", known=amount), axis_unit=unit)
    lab.create_curve("day", ["v1", "v6"], method="assay", unit="mM", amount="known")
    lab.quantify("v4", curve="day")
    return lab


def test_an_amount_is_found_with_both_figures_and_mended(assayed, cli, capsys):
    as_it_was(assayed, Amount, "v4:sugar:amount", value=240.0)
    found = cli("-w", assayed.directory, "replay", "--all", "amounts", status=1)
    ((value, *rest),) = (replay["comparisons"] for replay in found["differing"])
    assert (value["stored"], value["recomputed"]) == (240, pytest.approx(4, rel=1e-3))
    assert found["differing"][0]["mended"] == [value["mended"]] and "units" in value["mended"]
    assert not any(comparison["mended"] for comparison in rest)
    assert main(["-w", str(assayed.directory), "replay", "v4:sugar:amount"]) == 1
    assert value["mended"] in capsys.readouterr().out

    token = assayed.create_token("ana", role="analyst").token
    client = TestClient(create_app(assayed), headers={"Authorization": f"Bearer {token}"})
    assert client.post("/replays/all", json={"kinds": ["amount"]}).json() == found
    assayed.quantify("v4", curve="day", reason="Units")
    assert assayed.replay_all("amount").matches


def test_a_curve_of_unlike_areas_takes_no_amounts_until_it_is_made_again(assayed):
    as_it_was(assayed, Curve, "day", slope=71.8, intercept=-70.8)
    assert assayed.replay("curve:day").mended and assayed.show("curve:day").area_unit is None
    with pytest.raises(ConflictError, match="unlike units"):
        assayed.quantify("v4", curve="day", reason="Units")
    assayed.create_curve(
        "day", ["v1", "v6"], method="assay", unit="mM", amount="known", reason="Units"
    )
    assert assayed.replay_all("curve").matches


@pytest.mark.parametrize("pooled", [False, True])
def test_only_an_unpooled_shelf_life_differs_by_the_mended_rule(lab, shared, pooled):
    where = ["attribute=potency", "batch=b4", "batch=b5", "batch=b8"]
    made = lab.shelf_life(shared / "data/stability_leblond/references.csv", lower=95, where=where)
    old = as_it_was(lab, ShelfLife, made.iri, months=15.845, pooled_error=pooled).label
    replay = lab.replay(old)
    (months,) = (comparison for comparison in replay.comparisons if not comparison.matches)
    assert (months.stored, months.recomputed) == (15.845, pytest.approx(15.606, abs=1e-3))
    assert bool(replay.mended) != pooled and lab.show(old).notes == [*replay.mended, *made.notes]
