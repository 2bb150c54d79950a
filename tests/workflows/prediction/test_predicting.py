import subprocess
import sys

import numpy as np
import pytest
import rdflib

from spectrail import Workspace
from spectrail.errors import ConflictError, InputError

QUDT, ST = (
    rdflib.Namespace("http://qudt.org/schema/qudt/"),
    rdflib.Namespace("https://w3id.org/spectrail#"),
)


def test_the_card_is_stored_before_the_call_returns(trained, toy):
    card = trained.predict(
        "glucose",
        toy.scan(3),
        axis=toy.axis,
        batch="B9",
        instrument="probe",
        time="2026-03-01 10:00",
    )
    assert Workspace.open(trained.directory).card(card.id) == card
    assert card.estimate.value == pytest.approx(3, abs=0.1)
    assert card.estimate.interval[0] < card.estimate.value < card.estimate.interval[1]
    assert (card.status, card.flags, card.reconciliation) == ("ok", [], None)
    assert [node.kind for node in card.lineage] == ["sample", "batch"]
    assert card.acquired_at.isoformat() == "2026-03-01T10:00:00+00:00"
    assert card.arrays.raw == toy.scan(3).tolist()
    assert trained.show(card.feeds[0]).name == "glucose"
    assert {trained.show(iri)["kind"] for iri in card.revalidates_when} == {"trigger"}


def test_a_late_reference_shows_with_its_residual(trained, toy, write, column):
    card = trained.predict("glucose", toy.scan(3), axis=toy.axis, id="x", sample="vial")
    assert column(trained, "awaiting-reference") == [card.iri]
    trained.import_references(write("late.csv", "sample,glucose [mg/L],method\nvial,2500,HPLC\n"))
    found = trained.card(card.id).reconciliation
    assert (found.reference, found.method) == (2.5, "HPLC")
    assert found.residual == card.estimate.value - 2.5
    assert column(trained, "awaiting-reference") == []
    trained.withdraw("vial:glucose", reason="Wrong vial")
    assert trained.card(card.id).reconciliation is None
    assert column(trained, "awaiting-reference") == [card.iri]


def test_an_unlike_reference_gives_no_residual(trained, toy, write):
    card = trained.predict("glucose", toy.scan(3), axis=toy.axis, id="x")
    trained.import_references(write("late.csv", "sample,glucose [ng/mg]\nx,3\n"))
    found = trained.card(card.id).reconciliation
    assert (found.reference, found.residual, found.reported) == (None, None, "3 ng/mg")


@pytest.mark.parametrize(
    ("values", "flag"),
    [
        ([0.1] * 60, "flat"),
        ([*range(59), np.nan], "non_finite"),
        ([*range(59), np.inf], "non_finite"),
    ],
)
def test_an_unsound_spectrum_gets_a_record_with_no_value(trained, toy, values, flag):
    card = trained.predict("glucose", values, axis=toy.axis)
    assert (card.status, card.flags, card.estimate.value) == ("rejected", [flag], None)
    assert trained.replay(card.id).matches
    assert "st:estimate" not in trained.show(card.id, format="turtle")


def test_a_strange_spectrum_or_instrument_is_suspect(trained, toy):
    spiked = toy.scan(3) + 5 * (np.arange(60) == 5)
    assert "high_q" in trained.predict("glucose", spiked, axis=toy.axis).flags
    card = trained.predict("glucose", toy.scan(3), axis=toy.axis, instrument="spare")
    assert (card.status, card.flags) == ("suspect", ["new_instrument"])


@pytest.mark.parametrize(
    "change",
    [{"shift": 1.0}, {"axis_unit": "nm"}, {"technique": "ftir"}],
    ids=lambda c: next(iter(c)),
)
def test_another_axis_or_unit_is_refused_and_nothing_is_stored(trained, toy, change):
    before, options = trained.records.ledger.head(), dict(change)
    with pytest.raises(InputError, match="glucose@1"):
        trained.predict("glucose", toy.scan(3), axis=toy.axis + options.pop("shift", 0), **options)
    assert trained.records.ledger.head() == before


def test_either_direction_gives_the_same_value(trained, toy):
    up = trained.predict("glucose", toy.scan(3), axis=toy.axis)
    down = trained.predict("glucose", toy.scan(3)[::-1], axis=toy.axis[::-1])
    assert up.estimate == down.estimate
    assert up.spectrum.id != down.spectrum.id


def test_each_version_keeps_its_own_numbers(trained, toy):
    first = trained.predict("glucose", toy.scan(3), axis=toy.axis)
    trained.create_set("milli", analyte="glucose", where="use=cal", unit="mg/L")
    trained.train("glucose", set="milli")
    assert trained.predict("glucose", toy.scan(3), axis=toy.axis).model.version == 2
    assert trained.predict("glucose@1", toy.scan(3), axis=toy.axis).estimate == first.estimate


def test_a_retry_makes_one_record(trained, toy):
    first, again = (
        trained.predict("glucose", toy.scan(3), axis=toy.axis, idempotency_key="k")
        for _ in range(2)
    )
    assert first == again
    with pytest.raises(ConflictError, match="another request"):
        trained.predict("glucose", toy.scan(4), axis=toy.axis, idempotency_key="k")
    assert len(trained.list("predictions")) == 1


def test_an_imported_file_can_be_predicted_as_it_is(trained, tmp_path):
    assert len(trained.predict("glucose", tmp_path / "stock.csv")) == 30
    assert len(trained.list("spectra")) == 30


@pytest.mark.parametrize(
    ("media_type", "syntax"), [("text/turtle", "turtle"), ("application/ld+json", "json-ld")]
)
def test_the_card_over_http_keeps_every_digit(trained, toy, client_for, media_type, syntax):
    client = client_for(trained)
    body = {"axis": toy.axis.tolist(), "axis_unit": "cm-1", "values": toy.scan(3).tolist()}
    posted = client.post("/models/glucose/predictions", json=body)
    assert (posted.status_code, posted.json()["predicted_by"]) == (201, "a-analyst")
    answer = client.get(posted.headers["location"], headers={"Accept": media_type})
    assert answer.headers["content-type"].startswith(media_type)
    graph = rdflib.Graph().parse(data=answer.text, format=syntax)
    estimate = graph.value(rdflib.URIRef(posted.json()["iri"]), ST.estimate)
    assert graph.value(estimate, QUDT.value).toPython() == posted.json()["estimate"]["value"]
    assert str(graph.value(estimate, QUDT.hasUnit)) == posted.json()["estimate"]["unit"]


def test_predicting_imports_no_heavy_library(trained, tmp_path):
    program = (
        "import sys; from spectrail.api.cli import main;"
        "assert main('predict glucose --set test -w lab'.split()) == 0;"
        "assert not {'sklearn', 'scipy', 'pandas', 'rdflib', 'fastapi'} & sys.modules.keys()"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
