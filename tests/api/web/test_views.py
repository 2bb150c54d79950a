"""Views against the workflows that they abridge, and thinning."""

import json
from datetime import UTC

import numpy as np
from hypothesis import given, strategies as st

from spectrail.api.figures import Figure
from spectrail.api.figures.graph import lay_out
from spectrail.api.presenters.values import number
from spectrail.workflows.audit import impact
from spectrail.workflows.views.graph import lineage_graph
from spectrail.workflows.views.overview import references_awaited


def test_a_shortened_impact_keeps_every_set_model_and_validation(story, monkeypatch):
    monkeypatch.setattr(impact, "MOST_OUTLINED", 1)
    kinds = ("lot", "batch", "instrument", "reference", "spectrum", "edge", "set", "model")
    for kind in kinds:
        for record in story.list(kind)[::3]:
            id = f"{kind}:{record['id']}"
            (found, _), whole = impact.outline(story, id), story.impact(id)
            for name in ("sets", "models", "validations"):
                assert found.lists[name] == whole.lists[name], id


def test_references_awaited_agree_with_the_named_query(story):
    asked = story.query("awaiting-reference")["results"]["bindings"]
    (awaited,) = references_awaited(story.records)
    assert (awaited.batch, awaited.samples) == ("N1", len(asked)) == ("N1", 2)


def test_the_graph_folds_thousands_of_spectra_into_their_batch(story):
    story.import_spectra(np.random.default_rng(0).random((2000, 3)), axis=[1, 2, 3], batch="B1")
    records = story.records
    below = lineage_graph(records, records.resolve("lot:.."))
    assert len(below.nodes) < 15
    assert [(n.kind, n.count) for n in below.nodes if n.capped] == [("sample", 1000)]
    assert "model/glucose" in {node.key for node in below.nodes}
    above = lineage_graph(records, records.resolve("model:glucose"))
    assert list(above.spectra.values()) == [6, 6, 6, 6]
    for graph in (below, above):
        places = lay_out(graph).places
        assert len(set(places.values())) == len(graph.nodes)
        assert all(places[parent][0] < places[child][0] for parent, child in graph.edges)


@given(st.integers(1, 30_000), st.integers(0, 2**16))
def test_a_thinned_line_keeps_its_ends_and_its_spikes(length, seed):
    y = np.random.default_rng(seed).standard_cauchy(length)
    (line,) = json.loads(Figure("", "", "").line(np.arange(length), y).json(UTC))["data"]
    assert len(line["x"]) <= 2002
    assert {0, length - 1, y.argmin(), y.argmax()} <= set(line["x"])
    assert line["y"] == y[line["x"]].tolist()


@given(st.floats(-1e8, 1e8), st.floats(1e-6, 1e6))
def test_rounding_hides_less_than_a_twentieth_of_the_error(value, error):
    shown = float(number(value, error).replace(",", "").replace("−", "-"))
    assert abs(shown - value) <= 0.0501 * error + 1e-8
