"""A result also ages by what it read without pinning it. Each door says so, the graph included."""

import pandas
import pytest

from spectrail.errors import CheckFailedError


def stands(lab, iri):
    """Return a record's standing, once the graph is seen to agree and to match the ledger."""
    shown = lab.show(iri)
    standing = shown["standing"] if isinstance(shown, dict) else shown.standing
    rows = lab.query(f"SELECT ?s {{ <{iri}> st:standing ?s }}")["results"]["bindings"]
    assert [row["s"]["value"] for row in rows] == [standing] * (standing != "current")
    assert lab.verify().ok
    return standing


@pytest.fixture
def timed(bench):
    """Scans at 10, 11 and 12 o'clock, and a draw at 11 that is joined to the second."""
    for hour in (10, 11, 12):
        bench.scan(f"t{hour}", f"T{hour}", "run", 2, time=f"2026-05-01 {hour}:00")
    draws = pandas.DataFrame({"batch": ["run"], "time": ["2026-05-01 11:02"], "glucose [g/L]": [2]})
    bench.lab.import_references(draws)
    return draws


def joined(lab):
    (found,) = (r for r in lab.list("references") if r.get("matched"))
    return found


@pytest.mark.parametrize(
    ("id", "change"),
    [("spectrum:t11", {"time": "2026-05-01 15:00"}), ("sample:T11", {"batch": "B5"})],
)
def test_a_join_by_time_is_void_once_its_spectrum_moves(bench, timed, id, change):
    lab, first = bench.lab, joined(bench.lab)["iri"]
    lab.correct("spectrum:t11", instrument="spare", reason="No bearing on the join")
    assert stands(lab, first) == "current"
    lab.correct(id, **change, reason="Mislabelled")
    assert stands(lab, first) == "affected"
    lab.create_set("joined", analyte="glucose", where="batch!=B4", referenced_only=True)
    assert lab.gate("joined").rows - lab.gate("joined").admitted == 1
    lab.correct("spectrum:t12", time="2026-05-01 11:01", reason="Clock")
    lab.import_references(timed)
    now = joined(lab)
    assert (now["material"].endswith("T12"), stands(lab, now["iri"])) == (True, "current")


@pytest.mark.parametrize("moved", [False, True])
def test_a_release_check_ages_by_a_result_that_it_never_saw(bench, write, moved):
    lab = bench.lab
    lab.import_lineage(write("l.csv", "id,kind,parent\nL1,lot,\nA,sample,L1\nB,sample,\n"))
    lab.import_references(write("a.csv", "sample,hcp [ng/mg]\nA,50\n"))
    late = [
        lambda: lab.import_references(write("b.csv", "sample,hcp [ng/mg]\nB,500\n")),
        lambda: lab.import_lineage(write("m.csv", "id,kind,parent\nB,sample,L1\n")),
    ]
    late.pop(moved)()
    lab.create_specification("spec", ["hcp=:100 ng/mg"])
    check = lab.release("L1", specification="spec")
    lab.import_references(write("c.csv", "sample,monomer [%]\nA,99\n"))
    assert (check.conforms, stands(lab, check.iri)) == (True, "current")
    late.pop()()
    assert stands(lab, check.iri) == "affected"
    assert check.iri in lab.impact("B:hcp").others
    again = lab.release("L1", specification="spec")
    assert (again.conforms, stands(lab, again.iri)) == (False, "current")


@pytest.mark.parametrize("tied", [("B1", "B2"), ("B1", "B4")])
def test_new_lineage_that_ties_folds_or_a_test_set_ages_the_evidence(bench, write, tied):
    lab, model = bench.lab, bench.train()
    validation = bench.validate(model.iri)
    assert stands(lab, model.iri) == stands(lab, validation.iri) == "current"
    lines = "".join(f"{batch},batch,pool\n" for batch in tied)
    result = lab.import_lineage(write("l.csv", f"id,kind,parent\npool,batch,\n{lines}"))
    assert "Now due for revalidation: model:glucose@1." in result.notes
    aged = validation if "B4" in tied else model
    assert stands(lab, aged.iri) == "affected"
    with pytest.raises(CheckFailedError):
        bench.approve("glucose")


def test_a_drift_alarm_rests_on_its_assays(bench):
    lab = bench.lab
    bench.validate(bench.train().iri)
    bench.approve("glucose")
    for n in range(4):
        bench.scan(f"d{n}", f"D{n}", "B6", 3)
        lab.predict("glucose", where=f"id=d{n}")
        bench.assay(f"D{n}", 2)
    (alarm,) = lab.monitor("glucose").alarms
    assert stands(lab, alarm.iri) == "current"
    lab.withdraw("D0:glucose", reason="Analyser fault")
    assert stands(lab, alarm.iri) == "affected" and alarm.iri in lab.impact("D0:glucose").others


def test_a_batch_keeps_in_its_impact_what_was_predicted_under_its_name(bench):
    bench.train()
    (card,) = bench.lab.predict("glucose", where="id=x50")
    assert stands(bench.lab, card.iri) == "current"
    bench.lab.correct("sample:S50", batch="B4", reason="Wrong batch")
    former = bench.lab.impact("batch:B5")
    assert card.iri in former.predictions and card.iri in former.indirect
    assert card.iri not in bench.lab.impact("batch:B4").indirect and bench.lab.verify().ok


def test_a_row_that_the_gate_left_out_does_not_age_the_model(bench):
    bench.lab.withdraw("S11:glucose", reason="Clotted")
    model = bench.train(exclude_rejected=True, reason="Clotted")
    assert stands(bench.lab, model.iri) == "current"
    bench.lab.withdraw("S12:glucose", reason="Clotted")
    assert stands(bench.lab, model.iri) == "affected"
