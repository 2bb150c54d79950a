"""Shapes and reports that are already in a workspace, and the choice of engine."""

import pytest
from fastapi.testclient import TestClient
from msgspec.structs import replace

from spectrail.api.server import create_app
from spectrail.kg.gate import engines
from spectrail.kg.records.derived import GateReport
from spectrail.workflows.calibration.gating import GateError

PERCENT = "$this qudt:value ?v FILTER(?v / 8 * 100 > 50)"


@pytest.mark.parametrize(
    "constraint",
    [
        "sh:node ex:Undefined",
        "sh:property [ sh:minCount 1 ]",
        "sh:sparql [ sh:select 'SELECT $this { FILTER(NOW()) }' ]",
        "sh:sparql [ sh:select 'SELECT $this { FILTER(STRLEN()) }' ]",
    ],
)
def test_malformed_stored_shapes_fail_the_gate_by_name(
    lab, store_unchecked, constraint, in_process
):
    store_unchecked(lab, f"ex:S sh:targetClass st:Spectrum ; {constraint} .")
    result = lab.gate("s")
    (violation,) = result.violations
    assert not result.conforms and "The shapes shapes:old cannot be run" in violation.message
    assert lab.replay(result.iri).matches
    with pytest.raises(GateError, match="shapes:old"):
        lab.train("m", set="s", exclude_rejected=True, reason="Try")
    lab.withdraw("shapes:old", reason="Malformed")
    assert lab.gate("s").conforms


def test_replay_shows_a_report_that_admitted_bad_rows(lab, turtle, sparql, cli):
    lab.add_shapes(turtle(f"[] sh:targetClass st:ReferenceValue ; {sparql(PERCENT)} ."))
    report = lab.records.find(lab.gate("s").id, GateReport)
    with lab.writing() as writer:
        writer.append(
            replace(report, id="old", conforms=True, admitted=6, rejected=(), engine="shacl 0.3.4")
        )
    found = cli("-w", lab.directory, "replay", "gate:old", status=1)
    assert [(each["stored"], each["recomputed"]) for each in found["comparisons"]] == [
        (True, False),
        ([], ["spectrum/r5", "spectrum/r6"]),
    ]
    assert "right to left" in found["mended"][0]


def test_http_gives_the_verdict_or_the_refusal(lab, turtle, sparql):
    token = lab.create_token("qa", role="analyst").token
    client = TestClient(create_app(lab), headers={"Authorization": f"Bearer {token}"})

    def post(constraint):
        text = turtle(f"[] sh:targetClass st:ReferenceValue ; {constraint} .").read_text()
        return client.post("/sets/s/gate", json={"shapes": text})

    assert post(sparql(PERCENT)).json()["admitted"] == 4
    refusal = post("sh:node ex:Undefined")
    assert refusal.status_code in (400, 422) and "never defined" in refusal.text


def test_a_verdict_is_the_same_without_the_rust_engine(lab, turtle, monkeypatch, in_process):
    file = turtle(
        "[] sh:targetClass st:Spectrum ; "
        "sh:property [ sh:path st:id ; sh:pattern '^r [1-4]' ; sh:flags 'x' ] ."
    )
    first = lab.gate("s", shapes=file)
    monkeypatch.setattr(engines, "ENGINES", ("pyshacl",))
    second = lab.gate("s", shapes=file)
    assert second.engine.startswith("pyshacl") and second.admitted == 4
    assert first.violations == second.violations


def test_moves_and_releases_are_judged_by_pyshacl(lab, monkeypatch):
    lab.train("m", set="s", preprocess="none", components=1)
    lab.create_specification("spec", limits=["glucose=:3 g/L"])
    monkeypatch.delattr(engines, "_with_shacl")
    assert lab.retire("m", reason="Done").status == "retired"
    assert not lab.release("batch:C", specification="spec").conforms
