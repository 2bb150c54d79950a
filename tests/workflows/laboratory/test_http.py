import pytest
from fastapi.testclient import TestClient

from spectrail.api.server import create_app

STUDY = "batch,month,temperature,value\n" + "".join(
    f"{batch},{month},{celsius},{100 - rate * month + 0.1 * (month % 2)}\n"
    for batch in ("<b>A", "B", "C")
    for celsius, rate in ((25, 0.2), (40, 1))
    for month in (0, 3, 6, 9)
)
MASSES, GLYCANS = "sample,sequence mass,intact mass\nA,90,100\n", "sample,G0F,M5\nA,80,20\n"


@pytest.fixture
def client(workspace):
    token = workspace.create_token("analyst", role="analyst").token
    return TestClient(create_app(workspace), headers={"Authorization": f"Bearer {token}"})


@pytest.fixture
def csv(trace):
    def csv(*peaks):
        return "time_min,signal\n" + "".join(
            f"{t},{y}\n" for t, y in zip(*trace(*peaks), strict=True)
        )

    return csv


def test_every_workflow_and_its_page(client, workspace, csv):
    def post(path, text=None, name="table.csv", more=None, **fields):
        files = {"files": (name, text), **(more or {})}
        sent = client.post(path, **({"data": fields, "files": files} if text else {"json": fields}))
        assert sent.status_code == 201, sent.text
        return sent.json()

    post("/integration-methods/assay/versions", windows={"sugar": [7, 9]})
    for n in (1, 2, 3):
        found = post(
            "/chromatograms", csv((10 * n, 8, 0.1)), f"r{n}.csv", method="assay", sample=f"s{n}"
        )
        assert found["peaks"][0]["area"] == pytest.approx(10 * n, rel=0.01)
    client.post(
        "/imports/references", files={"files": ("k.csv", "sample,sugar [mM]\ns1,1\ns3,3\n")}
    )
    client.put("/curves/day", json={"ids": ["r1", "r3"], "method": "assay", "unit": "mM"})
    assert post("/amounts", ids=["r2"], curve="day")[0]["value"] == pytest.approx(2, rel=0.01)
    assert len(post("/peaks/r2:peak-1/revisions", end=8.25, reason="Tail")["revised"]) == 3
    assert post("/integrations", ids=["r2"], start=10)["peaks"] == []
    assert post("/peak-comparisons", run="r3", reference="r1", fold=2)["new"] == 1
    other = {"reference_file": ("before.csv", "mass,rt,intensity\n900,3,10\n")}
    assert post("/feature-comparisons", "mass,rt,intensity\n800,3,10\n", more=other)["new"] == 1
    assert post("/glycans/rates", MASSES)[0]["values"] == {"glycosylation": 10}
    assert post("/glycans/compositions", GLYCANS)[0]["values"]["galactose"] == 0
    assert post("/shelf-lives", STUDY, lower=0, where="temperature=25")["limits"]["lower"] == 0
    assert post("/arrhenius-fits", STUDY, lower=95, storage=0)["months"] > 100

    kinds = "peak_table peak curve amount peak_comparison glycosylation glycan_profile"
    for kind in (*kinds.split(), "shelf_life", "arrhenius_fit"):
        assert (records := workspace.list(kind))
        for record in records:
            page = client.get(
                "/records", params={"id": record["iri"]}, headers={"Accept": "text/html"}
            )
            assert page.status_code == 200 and '"layout"' in page.text and "<b>A" not in page.text
            assert "wasDerivedFrom" in workspace.show(record["iri"], format="turtle")
    assert "Arrhenius fits" in client.get("/app/laboratory").text


def test_forms_lead_to_their_records(client, workspace, csv):
    def send(action, text=None, **fields):
        files = {"files": ("run.csv", text)} if text else None
        sent = client.post(
            f"/app/run/{action}", data=fields, files=files, headers={"Accept": "text/html"}
        )
        assert sent.status_code == 200 and sent.history, sent.text
        return sent.text

    workspace.create_integration_method("sec", windows={"monomer": (7, 9)})
    assert "run:peak-1" in send("integrate", csv((10, 8, 0.1)), method="sec")
    assert "manual" in send("reintegrate", id="peak:run:peak-1", end=8.3, reason="Tail")
    assert "monomer" in send("quantify", id="run", method="sec")
    assert "0 new" in send("new_peaks", run="run", reference_run="run")
    assert "Intact mass" in send("glycosylation", MASSES)
    assert "mannose" in send("monosaccharides", GLYCANS)
    assert "common intercept" in send("shelf_life", STUDY, lower=95, where="temperature=25")
    assert "Arrhenius plot" in send("arrhenius", STUDY, lower=95, storage=5)
