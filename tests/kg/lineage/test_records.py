"""A record shows how it was made and how it stands, and neither passes for the other."""

import pytest

from spectrail.api.cli import main
from spectrail.errors import ConflictError, InputError

PREFIXES = """
@prefix st: <https://w3id.org/spectrail#> . @prefix sh: <http://www.w3.org/ns/shacl#> .
@prefix attr: <https://w3id.org/spectrail/attribute#> . @prefix ex: <https://example.org/> .
"""
NOT_RECALLED = """[] a sh:NodeShape ; sh:targetClass st:Batch ;
    sh:property [ sh:path {} ; sh:pattern "^released$" ] ."""


@pytest.fixture
def text(bench, capsys):
    def text(*arguments):
        assert main([*arguments, "-w", str(bench.lab.directory)]) == 0
        return capsys.readouterr().out

    return text


def test_a_withdrawn_scan_is_marked_and_leaves_the_rmse(bench, text):
    bench.train()
    first, *others = bench.lab.predict("glucose", set="test")
    bench.lab.withdraw("spectrum:x40", reason="Bubble")
    turtle = bench.lab.show(first.iri, format="turtle")
    assert (
        'st:standing "withdrawn"' in turtle and "Bubble" in turtle and "st:residual" not in turtle
    )
    rmse = (sum(card.reconciliation.residual**2 for card in others) / 3) ** 0.5
    listed = text("list", "predictions")
    assert f"RMSE against 3 references: {rmse:.4g}" in listed and "1 withdrawn" in listed
    assert [c.iri for c in bench.lab.list("predictions", where="standing=withdrawn")] == [first.iri]


def test_a_replicate_of_a_training_scan_gives_no_rmse(bench):
    bench.train()
    bench.scan("again", "S11", "B1", 2.1)
    (card,) = bench.lab.predict("glucose", where="id=again")
    assert card.reconciliation.in_training and bench.lab.monitor("glucose").residuals == []


def test_a_card_says_that_its_model_was_suspended_for_a_bad_assay(bench, text):
    bench.validate(bench.train().iri)
    bench.approve("glucose")
    (card,) = bench.lab.predict("glucose", where="id=x50")
    bench.lab.withdraw("S11:glucose", reason="Analyser fault")
    bench.lab.suspend("glucose", reason="Trained on a bad assay")
    now = bench.lab.card(card.id)
    assert (now.status, now.model.status, now.model.revalidation_due) == ("ok", "approved", False)
    assert (now.standing, now.model.now.status, now.model.now.in_force) == (
        "affected",
        "suspended",
        False,
    )
    assert list(map(str, now.affected_by)) == [
        "reference:S11:glucose was withdrawn: Analyser fault"
    ]
    turtle = bench.lab.show(card.iri, format="turtle")
    for shown in (text("show", card.id), bench.page("/records", id=card.iri), turtle):
        assert "Trained on a bad assay" in shown and "Analyser fault" in shown


@pytest.mark.parametrize("change", ["assay", "attribute", "shapes", "edge"])
def test_an_old_verdict_of_the_gate_is_out_of_date(bench, write, change):
    report = bench.lab.gate("cal")
    bench.lab.withdraw("S40:glucose", reason="Not in this set")
    assert bench.lab.show(report.iri).standing == "current"
    assert "out of date" not in bench.page("/records", id="set:cal")
    if change == "assay":
        bench.lab.correct("S11:glucose", value=2, reason="Retest")
    elif change == "attribute":
        bench.lab.import_lineage(write("lineage.csv", "id,kind,parent,use\nB1,batch,,recalled\n"))
    elif change == "shapes":
        bench.lab.add_shapes(write("rule.ttl", PREFIXES + NOT_RECALLED.format("ex:disposition")))
    else:
        bench.lab.correct("sample:S11", batch="B2", reason="Wrong batch")
    now = bench.lab.show(report.iri)
    assert (now.conforms, now.standing, len(now.affected_by) > 0) == (True, "affected", True)
    assert "out of date" in bench.page("/records", id="set:cal")
    assert bench.lab.query(f'ASK {{ <{report.iri}> st:standing "affected" }}')["boolean"]
    assert bench.lab.gate("cal").standing == "current"


def test_a_corrected_molar_mass_affects_the_models_that_used_it(bench):
    bench.lab.declare_analyte("glucose", unit="mM", molar_mass=18.0)
    bench.lab.create_set("cal", analyte="glucose", where="batch!=B5")
    model = bench.train()
    bench.lab.declare_analyte("glucose", unit="mol/L")
    assert bench.lab.show(model.iri).standing == "current"
    bench.lab.declare_analyte("glucose", molar_mass=180.156)
    now = bench.lab.show(model.iri)
    assert (now.standing, now.revalidation_due) == ("affected", True)


@pytest.mark.parametrize("predicate", ["ex:disposition", "attr:disposition"])
def test_a_later_file_replaces_a_statement_only_with_a_reason(bench, write, predicate):
    def say(value, **reason):
        file = write(f"{value}.ttl", f'{PREFIXES} ex:B1 a st:Batch ; {predicate} "{value}" .')
        return bench.lab.import_rdf(file, **reason)

    def held():
        query = 'SELECT ?v { ?b st:id "B1" ; ?p ?v FILTER(STRENDS(STR(?p), "disposition")) }'
        return [row["v"] for row in bench.rows(query)]

    assert say("released").statements == 2
    bench.lab.add_shapes(write("rule.ttl", PREFIXES + NOT_RECALLED.format(predicate)))
    model, head = bench.train(), bench.lab.records.ledger.head()
    with pytest.raises(ConflictError, match="disposition of batch:B1 is .?released.*with a reason"):
        say("recalled")
    assert bench.lab.records.ledger.head() == head
    assert "Now due for revalidation: model:glucose@1." in say("recalled", reason="Recall").notes
    assert (held(), bench.lab.gate("cal").admitted) == (["recalled"], 8)
    assert bench.lab.show(model.iri).standing == "affected"
    if predicate.startswith("attr"):
        assert "Not stored again" in say("released").notes[0]
    else:
        pytest.raises(ConflictError, say, "released")
        old = bench.lab.show(model.iri).affected_by[0].iri
        with pytest.raises(ConflictError, match="would leave both"):
            bench.lab.correct(f"{old}/2", reason="Lifted")
    assert held() == ["recalled"]
    bench.lab.correct("batch:B1", disposition="released", reason="Lifted")
    assert (held(), bench.lab.gate("cal").conforms) == (["released"], True)
    assert bench.lab.verify().ok


def test_a_file_may_add_to_the_values_that_it_repeats(bench, write):
    for values in ("1", "1, 2"):
        bench.lab.import_rdf(
            write("facts.ttl", f"{PREFIXES} ex:B1 a st:Batch ; ex:feed {values} .")
        )
    fewer = bench.lab.import_rdf(write("facts.ttl", f"{PREFIXES} ex:B1 a st:Batch ; ex:feed 1 ."))
    assert "the feed of batch:B1 is also" in fewer.notes[0]
    one, two = (s for s in bench.lab.show("batch:B1")["statements"] if "feed" in s["predicate"])
    with pytest.raises(InputError, match="several values of feed"):
        bench.lab.correct("batch:B1", feed=3, reason="Typo")
    with pytest.raises(InputError, match="a value of that type"):
        bench.lab.correct(two["iri"], value="three", reason="Typo")
    bench.lab.correct(two["iri"], value=3, reason="Typo")
    query = "SELECT ?feed { ?b <https://example.org/feed> ?feed FILTER(?feed > 0) } ORDER BY ?feed"
    assert bench.rows(query) == [{"feed": "1"}, {"feed": "3"}]


def test_typing_a_withdrawn_reference_again_is_answered(bench):
    bench.train()
    (card,) = bench.lab.predict("glucose", where="id=x50")
    form = {"prediction": card.iri, "value": "1.5", "unit": "g/L"}
    assert bench.http.post("/app/references", data=form, follow_redirects=False).status_code < 400
    bench.lab.withdraw("S50:glucose", reason="Clotted")
    answer = bench.http.post("/app/references", data=form, follow_redirects=False)
    assert answer.status_code == 409 and "withdrawn by analyst (Clotted)" in answer.text
    assert "withdrawn by analyst (Clotted)" in bench.assay("S50", 1.5).notes[-1]
    assert bench.assay("S40", 1.4).notes == []
