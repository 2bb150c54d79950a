import io
import time
import zipfile

import pytest

HTML = {"Accept": "text/html"}
ODD = "<b>N"


@pytest.fixture
def running(plant):
    plant.calibrate()
    X = plant.spectra()
    X[18:] += plant.band(470)
    plant.add(ODD, X)
    plant.workspace.predict("moisture", where={"batch": ODD})
    return plant.workspace


def test_every_result_comes_over_http_and_has_a_page(running, client):
    batch, model = {"batch": ODD}, {"batch": ODD, "model": "moisture"}
    factors = [f"{ODD}=0:1 g/L", "salt=0:2 mM"]
    for path, body, expected, on_page in [
        ("/batch-models/m/versions", {"where": ["use=good"]}, {"rows": 120}, "held out"),
        ("/batch-models/m/checks", batch, {"alarm": True}, "Contributions to Q"),
        ("/end-points/target", {**model, "below": 4, "hold": 3}, {"time": 15}, "below 4 %"),
        ("/end-points/blend", {**batch, "limit": 1e-9}, {"reached": False}, "not reached"),
        ("/end-points/uniformity", {**model, "range": [1, 2]}, {"reached": False}, "RSD"),
        ("/designs", {"runs": 3, "factors": factors, "save": "d"}, {"name": "d"}, "d-03"),
    ]:
        response = client.post(path, json=body)
        assert response.status_code == 201, response.text
        assert expected.items() <= response.json().items()
        page = client.get("/records", params={"id": response.json()["iri"]}, headers=HTML)
        assert on_page in page.text
        assert ODD not in page.text
    assert "not reached" in client.get("/app/process", headers=HTML).text
    assert client.post("/end-points/target", json=model).status_code == 422
    assert running.verify().ok


def test_every_form_records_its_result(running, client):
    job = client.post(
        "/app/run/train_batch_model", data={"name": "m", "where": "use=good\r\nhours>=0"}
    )
    while job.url.path.startswith("/app/jobs") and "did not finish" not in job.text:
        time.sleep(0.05)
        job = client.get(job.url)
    assert running.show("batch_model:m").rows == 120
    model = {"batch": ODD, "model": "moisture"}
    for action, form, on_page in [
        ("check_batch", {"batch_model": "batch_model:m@1", "batch": ODD}, "Alarm at"),
        ("target_end_point", {**model, "below": "4"}, "below 4 %"),
        ("blend_end_point", {"batch": ODD, "limit": "0.5"}, "at most 0.5"),
        ("uniformity_end_point", {**model, "range": "1:2"}, "mean of 1 to 2"),
        ("design", {"save": "d", "runs": "3", "factor": "a=0:1 g/L\r\nb=0:1 g/L\r\n"}, "d-03"),
    ]:
        assert on_page in client.post(f"/app/run/{action}", data=form, headers=HTML).text


def test_the_exit_status_tells_the_verdict(running, cli):
    here = ("-w", running.directory)
    cli("batch", "train", "m", "--where", "use=good", "--preprocess", "none", *here)
    assert "trained on this batch" in cli("batch", "check", "m", "--batch", "G0", *here)["notes"][0]
    assert cli("batch", "check", "m", "--batch", ODD, *here, status=1)["alarm"]
    target = ("endpoint", "target", "moisture", "--batch", ODD, *here)
    assert cli(*target, "--below", 6)["reached"]
    assert not cli(*target, "--below", 0.1, status=1)["reached"]
    assert "1 or more" in cli(*target, "--below", 6, "--hold", 0, status=2)["detail"]


def test_a_simulation_downloads_as_a_zip(client):
    response = client.post("/simulations", json={"process": "blending", "batches": 1})
    assert "simulated-spectra.csv" in zipfile.ZipFile(io.BytesIO(response.content)).namelist()
    assert client.post("/simulations", json={"process": "drying", "batches": 0}).status_code == 422
