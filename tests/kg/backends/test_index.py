"""One contract for the index: every back end answers as the embedded one does."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas
import pytest
import rdflib
from pyoxigraph import RdfFormat, parse

from spectrail import Workspace
from spectrail.errors import InputError, LimitError, TimeLimitError
from spectrail.kg.index import answering
from spectrail.kg.records.facts import Attribute, Batch, Statement
from spectrail.kg.vocabulary.terms import literal
from spectrail.workflows.admin.migrating import migrate
from spectrail.workflows.queries.querying import RESULTS_JSON, answer_query, plain_rows, queries
from tests.kg.backends.laboratory import ENDLESS_QUERY, simulated

BACK_ENDS = ["sqlite+embedded", "sqlite+oxigraph", "postgresql+virtuoso"]


@pytest.fixture(scope="module", params=BACK_ENDS)
def lab(request, stocked, tmp_path_factory):
    ledger, index = request.param.split("+")
    lab = Workspace.restore(stocked, tmp_path_factory.mktemp("lab"))
    if ledger != "sqlite":
        migrate(lab, ledger=request.getfixturevalue(ledger).new_database())
    if index != "embedded":
        migrate(lab, sparql=request.getfixturevalue(index).url)
    axis, spectra, _ = simulated(1, seed=5)
    lab.predict("glucose", spectra[0], axis=axis, axis_unit="cm-1", batch="B1")
    return lab


def rows(lab, query, about=None):
    return plain_rows(lab.query(query, about))


def test_the_named_queries_agree_with_a_local_store(lab):
    [prediction] = lab.list("prediction")
    subjects = {"node": "batch:B1", "batch": "B1", "model": "glucose", "prediction": prediction.iri}
    with lab.index.snapshot(lab.records) as store:
        for name, named in queries().items():
            if named.parameter and named.parameter not in subjects:
                continue
            about, text = subjects.get(named.parameter), named.text
            if about:
                node = lab.records.iri(lab.records.resolve(about).key)
                text = answering.bind(text, {named.parameter: f"<{node}>"})
            local = answering.answer(str(store), text, RESULTS_JSON, "").partition(b"\n")[2]
            expected = sorted(plain_rows(json.loads(local)), key=repr)
            assert sorted(rows(lab, name, about), key=repr) == expected, name


def test_a_card_is_in_the_graph_after_a_late_reference_and_its_correction(lab):
    [card] = lab.list("prediction")
    assay = pandas.DataFrame({"sample": [card.spectrum.sample], "glucose [mg/dL]": [160]})
    for step in (
        lambda: None,
        lambda: lab.import_references(assay),
        lambda: lab.correct(f"{card.spectrum.sample}:glucose", value=170, reason="Typo"),
    ):
        step()
        triples = {q.triple for q in parse(lab.show(card.id, format="turtle"), RdfFormat.TURTLE)}
        nodes = " ".join({str(triple.subject) for triple in triples})
        query = f"CONSTRUCT {{ ?s ?p ?o }} {{ VALUES ?s {{ {nodes} }} ?s ?p ?o }}"
        held = answer_query(lab, query, graph_type="application/n-triples").body
        assert by_value(triples) <= by_value(parse(held, RdfFormat.N_TRIPLES))
    assert [row[5] for row in rows(lab, "residuals", "glucose")] == [pytest.approx(1.7)]


def by_value(triples):
    """A store may respell a number or a time."""
    return set(rdflib.Graph().parse(data="".join(f"{t} .\n" for t in triples), format="nt"))


def test_each_form_of_query(lab):
    assert lab.query("ASK { ?m a st:Model }")["boolean"] is True
    assert lab.query("ASK { ?m st:id 'none' } # FROM, in a comment")["boolean"] is False
    own_prefix = "PREFIX st: <https://w3id.org/spectrail#> SELECT ?id { ?m a st:Model ; st:id ?id }"
    assert answer_query(lab, own_prefix, results_type="text/csv").body.split() == [
        b"id",
        b"glucose",
    ]
    graph = answer_query(lab, "CONSTRUCT WHERE { ?b a st:Batch }").body
    assert len(list(parse(graph, RdfFormat.TURTLE))) == 6


def test_a_path_counts_a_node_once_however_many_routes_lead_to_it(lab):
    query = (
        "SELECT (COUNT(*) AS ?n) { ?p a st:Prediction ; prov:wasDerivedFrom+ ?b . ?b a st:Batch }"
    )
    assert rows(lab, query) == [[6]]


def test_doubles_and_text_are_exact(lab):
    random = np.random.default_rng(0)
    doubles = (random.normal(size=200) * 10.0 ** random.integers(-200, 200, 200)).tolist()
    texts = ["a\0b", 'q" } } ; CLEAR ALL #', "\\u0022 \\\\U", "µ😀\r\n\t", "x" * 20_000, ""]
    values = [*map(literal, doubles + texts), '"abc"^^<http://www.w3.org/2001/XMLSchema#integer>']
    with lab.writing() as writer:
        for number, value in enumerate(values):
            fields = {"subject": "batch/B0", "predicate": "<urn:test:exact>", "value": value}
            writer.append(Statement(id=f"exact-{number}", **fields))
    found = [value for (value,) in rows(lab, "SELECT ?value { ?s <urn:test:exact> ?value }")]
    assert sorted(found, key=repr) == sorted([*doubles, *texts, "abc"], key=repr)


def test_a_withdrawal_leaves_the_present_and_stays_in_the_past(lab):
    query = "SELECT ?colour { ?batch attr:colour ?colour }"
    with lab.writing() as writer:
        red = writer.append(Attribute(id="colour", subject="batch/B2", name="colour", value="red"))
    past = lab.frozen()
    assert rows(lab, query) == [["red"]]
    with lab.writing() as writer:
        blue = writer.revise(red, "Looked again", value="blue")
    assert (rows(lab, query), rows(past, query)) == ([["blue"]], [["red"]])
    with lab.writing() as writer:
        writer.withdraw(blue, "Unsure")
    assert rows(lab, query) == []


def test_readers_see_their_own_writes_and_only_whole_transactions(lab):
    def write_and_count(number):
        own = Workspace.open(lab.directory)
        with own.writing() as writer:
            for part in range(150):
                writer.append(Batch(id=f"busy-{number}-{part}"))
        query = "SELECT (COUNT(*) AS ?n) { ?b st:id ?id FILTER(STRSTARTS(?id, 'busy-%s')) }"
        return rows(own, query % number)[0][0], rows(own, query % "")[0][0] % 150

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(write_and_count, range(3))) == [(150, 0)] * 3


def test_a_large_answer_is_whole_or_an_error(lab):
    with lab.index.snapshot(lab.records) as store:
        size = len(answering.Store.read_only(str(store)))
    capped = "sparql-auth" in getattr(getattr(lab.index, "endpoint", None), "url", "")
    counts = {
        "SELECT * { ?s ?p ?o }": lambda answer: len(json.loads(answer)["results"]["bindings"]),
        "CONSTRUCT WHERE { ?s ?p ?o }": lambda answer: answer.count(b"\n"),
    }
    for query, count in counts.items():
        if capped:
            with pytest.raises(LimitError, match="stops at"):
                answer_query(lab, query, graph_type="application/n-triples")
        else:
            assert count(answer_query(lab, query, graph_type="application/n-triples").body) == size


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("DELETE WHERE { ?s ?p ?o }", "only reads"),
        ("SELECT * FROM <urn:test:other> { ?s ?p ?o }", "uses FROM"),
        ("SELECT * { SERVICE <urn:test:other> { ?s ?p ?o } }", "uses SERVICE"),
        ("DEFINE input:default-graph-uri <urn:test:other> ASK {}", "not valid SPARQL"),
        ("SELECT (<bif:length>('x') AS ?n) {}", "not supported"),
        ("ASK { ?s prov:derivedFrom ?o }", "nearest term"),
    ],
)
def test_queries_are_vetted(lab, query, message):
    with pytest.raises(InputError, match=message):
        lab.query(query)


def test_another_workspace_on_the_server_stays_unseen(lab, tmp_path):
    url = lab.index.endpoint.url if lab.index.shared else None
    other = Workspace.init(tmp_path, base=lab.base, sparql=url)
    with other.writing() as writer:
        writer.append(Batch(id="confidential"))
    anywhere = "ASK { { ?b st:id 'confidential' } UNION { GRAPH ?g { ?b st:id 'confidential' } } }"
    assert (other.query(anywhere)["boolean"], lab.query(anywhere)["boolean"]) == (True, False)
    if url:
        assert rows(lab, f"SELECT * {{ GRAPH <{other.index.graph}> {{ ?s ?p ?o }} }}") == []


def test_verify_accepts_the_index_and_a_discarded_one_comes_back(lab, caplog):
    assert lab.verify().problems == []
    assert not caplog.records
    lab.index.discard()
    assert lab.index.position(lab.records) == 0
    assert lab.query("ASK { ?m a st:Model }")["boolean"]
    assert lab.index.position(lab.records) == lab.records.ledger.head().seq


def test_a_query_ends_at_its_time_limit(lab):
    with pytest.raises(TimeLimitError):
        lab.query(ENDLESS_QUERY, time_limit=2)
