import itertools

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.sparse.csgraph import connected_components

from spectrail import Workspace
from spectrail.errors import InputError, NotFoundError
from spectrail.kg.lineage.groups import AnyCase, Groups, _components
from spectrail.kg.lineage.set_rows import SetGraph
from spectrail.kg.records.derived import CalibrationSet, Model
from spectrail.workflows.calibration.sets import Choice, chosen_spectra
from spectrail.workflows.data.analytes import find_analyte
from spectrail.workflows.models.storing import Evidence


def batches_in(model):
    return sorted(sorted({id.split("-")[0] for id in fold}) for fold in model.folds)


def lineage(write, rows):
    return write("lineage.csv", "id,kind,parent\n" + rows)


@given(st.lists(st.lists(st.integers(0, 25), max_size=3), min_size=1, max_size=25))
def test_groups_are_connected_components(ties):
    touching = np.array([[bool(set(a) & set(b)) for b in ties] for a in ties])
    _, expected = connected_components(touching)
    found = _components(ties)
    for a, b in itertools.combinations(range(len(ties)), 2):
        assert (found[a] == found[b]) == (expected[a] == expected[b])


def test_pooled_batches_share_a_fold(stocked, write):
    stocked.import_lineage(lineage(write, "B3,batch,B1\n"))
    assert batches_in(stocked.train("m", set="cal")) == [["B1", "B3"], ["B2"], ["B4"]]


def test_any_kind_of_ancestor_can_be_the_claim(stocked, write):
    seeds = "".join(f"T{n},Seed Train,\n" for n in (1, 2, 3))
    stocked.import_lineage(lineage(write, seeds + "B1,batch,T1\nB2,batch,T2\nB3,batch,T3\n"))
    with pytest.raises(InputError, match="B4-0.*have no seed_train.*batch .4 groups"):
        stocked.train("m", set="cal", group_by="seed_train")
    stocked.import_lineage(lineage(write, "B4,batch,T2\n"))
    model = stocked.train("m", set="cal", group_by="seed train")
    assert batches_in(model) == [["B1"], ["B2", "B4"], ["B3"]]


def test_one_cell_bank_is_an_error_that_says_what_works(stocked, write):
    stocked.import_lineage(
        lineage(write, "W,cell_bank,\n" + "".join(f"B{n},batch,W\n" for n in range(1, 5)))
    )
    with pytest.raises(InputError, match=r"gives 1 group .*group by batch \(4 groups\)"):
        stocked.train("m", set="cal", group_by="cell_bank")
    with pytest.raises(InputError, match="Did you mean batch"):
        stocked.train("m", set="cal", group_by="bach")


def test_too_few_batches_fall_back_to_samples_and_say_so(stocked):
    model = stocked.train("m", set="test", components=1)
    assert model.group_by == "sample"
    assert "does not show the error on a new batch" in model.notes[0]
    assert "Each group is one row" in model.notes[0]


def test_a_groups_references_cannot_change_its_own_predictions(stocked):
    def held_out():
        stocked.create_set("cal", analyte="glucose", where="use=cal")
        stocked.train("m", set="cal")
        evidence = stocked.records.json(stocked.records.find("m", Model).evidence, Evidence)
        return np.array(evidence.cv_predicted), np.array(evidence.groups) == "B2"

    before, own = held_out()
    for n in range(5):
        stocked.correct(f"B2-{n}:glucose", value=40 - 7 * n, reason="Test")
    after, _ = held_out()
    np.testing.assert_allclose(after[own], before[own], rtol=0, atol=1e-10)
    assert np.abs(after[~own] - before[~own]).max() > 1


def test_equal_content_hashes_equally_in_any_workspace(stocked, tmp_path, write):
    header, *rows = (tmp_path / "stock.csv").read_text().splitlines()
    other = Workspace.init(tmp_path / "other", user="someone")
    other.import_spectra(write("turned.csv", "\n".join([header, *rows[::-1]])), technique="raman")
    other.create_set("named-otherwise", analyte="glucose", where="use=cal")
    a, b = stocked.train("a", set="cal"), other.train("b", set="named-otherwise")
    assert (a.dataset_hash, a.model_hash) == (b.dataset_hash, b.model_hash)
    c = stocked.train("a", set="cal", preprocess="snv")
    assert (c.version, c.dataset_hash) == (2, a.dataset_hash)
    assert c.model_hash != a.model_hash
    assert stocked.train("a", set="cal", group_by="sample").dataset_hash != a.dataset_hash


def test_references_are_converted_to_the_sets_unit(stocked):
    stocked.create_set("milli", analyte="glucose", where="use=cal", unit="mg/L")
    grams, milligrams = (stocked.train("m", set=name, components=1) for name in ("cal", "milli"))
    assert milligrams.rmsecv == pytest.approx(1000 * grams.rmsecv)
    assert milligrams.unit.endswith("MilliGM-PER-L")


def test_a_set_is_frozen_and_has_versions(stocked, table, write):
    assert not stocked.create_set("cal", analyte="glucose", where={"use": "cal"}).created
    stocked.import_spectra(
        table([{"id": "late", "batch": "B1", "use": "CAL"}], seed=3), technique="raman"
    )
    assert stocked.create_set("cal", analyte="glucose", where={"use": "cal"}).version == 2
    stocked.import_references(write("late.csv", "sample,glucose [g/L]\nlate,3\n"))
    assert [stocked.gate(name).conforms for name in ("cal@1", "cal@2")] == [True, False]
    assert stocked.create_set("cal", analyte="glucose", where={"use": "cal"}).version == 3
    assert (stocked.gate("cal").admitted, stocked.gate("cal@1").admitted) == (21, 20)
    assert all(stocked.replay(f"set:cal@{version}").matches for version in (1, 2, 3))


@pytest.mark.parametrize(
    ("where", "rows"),
    [(["batch=B1", "batch=B2"], 10), (["use=cal", "batch!=B1"], 15), ({"id": ["B1-0"]}, 1)],
)
def test_conditions(stocked, where, rows):
    assert stocked.create_set("s", analyte="GLUCOSE", where=where).rows == rows


def test_numbers_and_times_compare_in_conditions(campaign):
    assert len(campaign.list("spectra", where=["batch=B01", "hours<49"])) == 4
    assert len(campaign.list("spectra", where=["time<2026-01-07", "cell_bank=WCB-A"])) == 2
    assert len(campaign.list("predictions", where=["batch=B11", "flag=high_q"])) >= 4


def test_a_selection_that_finds_nothing_says_what_there_is(stocked):
    with pytest.raises(NotFoundError, match="use is one of cal, test"):
        stocked.create_set("s", analyte="glucose", where="use=train")
    with pytest.raises(InputError, match="Did you mean use"):
        stocked.create_set("s", analyte="glucose", where="uze=cal")
    with pytest.raises(NotFoundError, match="Did you mean glucose"):
        stocked.create_set("s", analyte="glucoze")


def test_a_query_can_choose_the_rows(stocked):
    query = "SELECT ?spectrum { ?spectrum st:sample/^st:measuredOn/qudt:value ?v FILTER(?v > 5) }"
    assert stocked.create_set("high", analyte="glucose", query=query).rows == 6
    assert stocked.replay("high").matches
    with pytest.raises(InputError, match="not a spectrum"):
        stocked.create_set("s", analyte="glucose", query="SELECT ?b { ?b a st:Batch }")


def test_aliquots_and_replicates_stay_together_under_any_claim(lab, table, write):
    rows = [
        {"id": f"x{n}", "sample": f"S{n // 2}", "day": n, "glucose [g/L]": float(n // 2)}
        for n in range(14)
    ]
    lab.import_spectra(table(rows))
    lab.import_lineage(
        lineage(write, "S1,sample,S0\nS2,sample,S1\nP,sample,\nS3,sample,P\nS4,sample,P\n")
    )
    lab.create_set("s", analyte="glucose")
    for claim in ("sample", "day"):
        model = lab.train("m", set="s", group_by=claim, components=1)
        folds = sorted(sorted(int(id[1:]) for id in fold) for fold in model.folds)
        assert folds == [[0, 1, 2, 3, 4, 5], [6, 7, 8, 9], [10, 11], [12, 13]]


def test_a_limit_keeps_the_newest(stocked):
    def ids(**choice):
        return [spectrum["id"] for spectrum in stocked.list("spectra", **choice)]

    assert ids(limit=2, offset=1) == ["B6-2", "B6-3"]
    assert ids(limit=2, offset=1, where="batch=B1") == ["B1-2", "B1-3"]
    assert ids(limit=5, offset=40) == []


def groups_of(lab):
    lab.create_set("s", analyte="glucose")
    graph = SetGraph(lab.records, lab.records.find("s", CalibrationSet))
    return Groups(graph, graph.rows)


def test_a_lot_beside_a_batch_brings_its_lineage(lab, table, write):
    rows = [{"id": n, "batch": f"B{n}", "Lot No": f"L{n}", "glucose [g/L]": n} for n in range(5)]
    lab.import_spectra(table(rows))
    lab.import_lineage(write("l.csv", "id,kind,parent,parent2\nL0,lot,,\nL2,lot,L0,L1\n"))
    assert groups_of(lab).count("lot") == 3


@pytest.mark.parametrize("claim", ["batch", "site", "instrument"])
def test_names_that_differ_only_by_case_share_a_fold(lab, table, claim):
    names = ["North", "north", "East", "West"]
    lab.import_spectra(
        table([{"id": n, claim: v, "glucose [g/L]": n} for n, v in enumerate(names)])
    )
    groups = groups_of(lab)
    assert groups.count(claim) == 3
    assert groups.all_names(claim) & {AnyCase("EAST")}


@pytest.mark.parametrize("where", ["batch!=b1", ["batch=B2", "batch=b1"], "use!=tset"])
def test_a_value_that_nothing_has_is_a_slip(stocked, where):
    with pytest.raises(NotFoundError, match="Did you mean (B1|test)"):
        stocked.create_set("s", analyte="glucose", where=where)


def test_a_set_replays_without_the_spectra_that_it_left_out(stocked):
    made = stocked.create_set("s", analyte="glucose", where=["batch=B1", "use!=test"])
    choice = Choice(("batch!=gone",), None, False)
    assert len(chosen_spectra(stocked, choice, find_analyte(stocked.records, "glucose"))) == 30
    assert stocked.replay(made.iri).matches
