import pytest
from fastapi.testclient import TestClient

from spectrail.api.server import create_app

AXIS = [float(channel) for channel in range(30)]


@pytest.fixture
def client(dryer):
    token = dryer.create_token("analyst", role="analyst").token
    return TestClient(create_app(dryer), headers={"Authorization": f"Bearer {token}"})


def test_a_centred_focused_model_is_trained_and_fed_over_http(client, batch_of):
    assert "centred" in [step["name"] for step in client.get("/methods").json()["steps"]]
    settings = {"preprocess": "centred(3)", "focus": [10], "quality": "saturation(99)", "seed": 1}
    model = client.post("/models/m/versions", json={"set": "cal", **settings}).json()
    assert (model["window"], model["delay"], model["focus"]) == ("centred(3)", 1, [10])
    first, second = (
        client.post(
            "/models/m/predictions",
            json={"axis": AXIS, "values": row[AXIS].tolist(), "time": row.time.isoformat()}
            | {"id": row.id, "batch": "live"},
        )
        for _, row in batch_of("live", 9, rows=2).iterrows()
    )
    assert (first.status_code, first.json()["cards"], first.json()["waiting"]) == (
        202,
        [],
        ["live-0"],
    )
    (card,) = second.json()["cards"]
    assert (second.status_code, card["spectrum"]["id"], card["stage"]["number"]) == (
        201,
        "live-0",
        0,
    )
    assert len(card["window"]["spectra"]) == 2
    assert client.get("/openapi.json").status_code == 200


def test_a_model_with_a_window_is_transferred_over_http(client, dryer, batch_of):
    dryer.train("m", set="cal", preprocess="trailing(3)")
    again = batch_of("b0", 0).drop(columns="moisture [%]")
    again = again.assign(sample=again.id, id=again.id + "-new", instrument="new")
    again[AXIS] += 0.5
    dryer.import_spectra(again, axis_unit="nm")
    answer = client.post("/models/n/transfer", json={"model": "m", "to": "new", "method": "bias"})
    assert (answer.status_code, answer.json()["preprocess"]) == (201, "trailing(3), bias")
    old, new = dryer.predict("m", where="id=b0-20")[0], dryer.predict("n", where="id=b0-20-new")[0]
    assert new.estimate.value == pytest.approx(old.estimate.value)
    assert dryer.replay("model:n").matches
