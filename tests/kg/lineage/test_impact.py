import re

import pytest

from spectrail.errors import InputError
from spectrail.workflows.views.graph import lineage_graph

RUNS = """
@prefix st: <https://w3id.org/spectrail#> . @prefix prov: <http://www.w3.org/ns/prov#> .
@prefix ex: <https://example.org/> .
ex:B1 a st:Batch ; prov:wasGeneratedBy ex:R1 . ex:V1 a st:Vessel .
ex:R1 a st:Run ; prov:used ex:V1, ex:B1 .
"""


def touched(bench, id, kind="Models"):
    """Return the count on the Impact page, and the iris from Python and from SPARQL."""
    page = re.sub(r"<[^>]*>\s*", " ", bench.page("/app/impact", id=id))
    found = bench.lab.impact(id)
    listed = {iri for iris in found.lists.values() for iri in iris}
    assert {row["descendant"] for row in bench.rows("descendants", id)} == listed
    assert int(re.search(rf"{kind} touched +(\d+)", page)[1]) == len(found.lists[kind.lower()])
    return found.lists[kind.lower()]


@pytest.mark.parametrize("change", ["correct", "withdraw"])
def test_any_name_finds_what_the_old_revisions_touched(bench, change):
    model, changes = bench.train(), {"value": 2} if change == "correct" else {}
    made = getattr(bench.lab, change)("S11:glucose", reason="Wrong", **changes)
    for name in (made.new, made.old, "S11:glucose", "reference:S11:glucose", "S11:glucose@2"):
        assert touched(bench, name) == [model.iri], name


def test_a_bare_id_never_hides_the_only_models(bench):
    bench.lab.correct("S11:glucose", value=2, reason="Mistyped, and seen before any training")
    bench.lab.create_set("cal", analyte="glucose", where={"batch": ["B1", "B2", "B3"]})
    first = bench.train()
    assert touched(bench, "S11:glucose") == [first.iri]
    bench.lab.withdraw("S11:glucose", reason="Doubted")
    bench.lab.correct("S11:glucose", reason="It was sound")
    bench.lab.create_set("cal", analyte="glucose", where={"batch": ["B1", "B2", "B3"]})
    second = bench.train()
    assert touched(bench, "S11:glucose") == [first.iri, second.iri]


def test_a_relabelled_training_scan_ties_its_new_batch_to_the_model(bench):
    model = bench.train()
    (card,) = bench.lab.predict("glucose", where="id=x40")
    assert touched(bench, "batch:B5") == []
    bench.lab.correct("spectrum:x11", sample="S50", reason="Wrong vial")
    assert touched(bench, "batch:B5") == [model.iri]
    batches = {row["id"]: row["rows"] for row in bench.rows("training-batches", card.id)}
    assert batches == {"B1": "3", "B2": "4", "B3": "4", "B5": "1"}


def test_a_test_set_assay_touches_the_model_and_the_results_that_cite_it(bench):
    model = bench.train()
    bench.lab.predict("glucose", where="id=x50")
    bench.validate("glucose")
    (after,) = bench.lab.predict("glucose", where="id=x51")
    assert touched(bench, "S40:glucose") == [model.iri]
    found = bench.lab.impact("S40:glucose", refit=True)
    assert (found.predictions, found.indirect) == ([after.iri], [model.iri, after.iri])
    assert found.shifts == []


def test_a_late_reference_touches_its_predictions_also_once_withdrawn(bench):
    bench.train()
    (card,) = bench.lab.predict("glucose", where="id=x50")
    bench.assay("S50", 1.4)
    assert touched(bench, "S50:glucose", "Predictions") == [card.iri]
    bench.lab.withdraw("S50:glucose", reason="Clotted")
    bench.lab.predict("glucose", where="id=x50")
    assert touched(bench, "S50:glucose", "Predictions") == [card.iri]


def test_runs_vessels_instruments_files_and_people_are_traced(bench, write):
    file = write("late.csv", "sample,glucose [g/L]\nS50,1.5\nS51,2.5\n")
    bench.lab.as_user("qa").import_references(file)
    bench.lab.import_rdf(write("runs.ttl", RUNS))
    bench.lab.create_set("cal", analyte="glucose")
    model = bench.train()
    source = bench.lab.show("S50:glucose")["source"]
    for id in ("run:R1", "vessel:V1", "instrument:probe", source, "user:qa", "analyte:glucose"):
        assert touched(bench, id) == [model.iri], id
    # The run both uses and generates its batch.
    assert "V1" in bench.page("/app/lineage", id="batch:B1")


def test_the_lineage_page_counts_only_the_rows_that_were_fitted(bench):
    bench.lab.create_set("cal", analyte="glucose", where="batch!=B4")
    bench.train(exclude_rejected=True, reason="B5 has no assays")
    records = bench.lab.records
    graph = lineage_graph(records, records.resolve("model:glucose"))
    assert {node.key: count for node, count in graph.spectra.items()} == {
        f"batch/B{n}": 4 for n in (1, 2, 3)
    }
    assert "2 spectra left out" in bench.page("/app/lineage", id="model:glucose")


def test_a_limit_without_a_refit_is_refused(bench):
    with pytest.raises(InputError, match="refit"):
        bench.lab.impact("S11:glucose", upper=3)
