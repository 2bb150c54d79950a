"""A SPARQL server that is down, behind, changed by someone else, or gives half an answer."""

import httpx
import pytest

from spectrail import Workspace
from spectrail.errors import InputError, LimitError, StorageError, TimeLimitError
from spectrail.kg.index import answering, on_server as server_index
from spectrail.kg.index.sparql_client import SparqlClient
from spectrail.kg.records.facts import Batch
from spectrail.workflows.admin.migrating import migrate
from spectrail.workflows.queries.querying import plain_rows
from tests.kg.backends.laboratory import ENDLESS_QUERY
from tests.kg.backends.services import PASSWORD

BATCHES = "SELECT (COUNT(*) AS ?n) { ?b a st:Batch }"


@pytest.fixture
def lab(lab, oxigraph):
    migrate(lab, sparql=oxigraph.url)
    return lab


def batches(lab):
    return plain_rows(lab.query(BATCHES))[0][0]


def test_feeding_resumes_where_it_broke_off_and_a_late_write_is_void(lab, monkeypatch):
    assert batches(lab) == 6
    start, sent, update = lab.index.position(lab.records), [], lab.index.endpoint.update
    with lab.writing() as writer:
        for number in range(200):
            writer.append(Batch(id=f"new-{number}"))

    def breaking(text):
        sent.append(text)
        if len(sent) == 6:
            raise StorageError("down")
        update(text)

    monkeypatch.setattr(server_index, "_ENTRIES_A_STEP", 10)
    monkeypatch.setattr(lab.index.endpoint, "update", breaking)
    with pytest.raises(StorageError, match="down"):
        batches(lab)
    assert start < lab.index.position(lab.records) < start + 200
    assert batches(lab) == 206
    assert sum("batch/new-0>" in text for text in sent) == 1

    assert "batch/new-" in sent[5]
    update(sent[5].replace("batch/new-", "batch/late-"))
    assert batches(lab) == 206


def test_a_step_that_broke_off_leaves_no_stale_residual(lab, monkeypatch):
    (card,) = lab.predict("glucose", where="id=S0")
    assert batches(lab) == 6
    lab.correct("S0:glucose", value=3, reason="Retest")
    update = lab.index.endpoint.update

    def breaking(text):
        update(text)
        if text.startswith("INSERT {") and "#residual" in text:
            raise StorageError("down")

    with monkeypatch.context() as patch, pytest.raises(StorageError, match="down"):
        patch.setattr(lab.index.endpoint, "update", breaking)
        batches(lab)
    lab.correct("S0:glucose", value=4, reason="Retested again")
    found = plain_rows(lab.query("SELECT ?r ?s { ?p st:residual ?r ; st:standing ?s }"))
    assert found == [[card.estimate.value - 4, "affected"]]
    assert lab.verify().ok


def test_an_answer_from_a_graph_that_changed_meanwhile_is_not_used(lab, monkeypatch):
    results = lab.index._results

    def while_another_feeds(*arguments):
        monkeypatch.undo()
        answer = results(*arguments)
        other = Workspace.open(lab.directory)
        with other.writing() as writer:
            writer.append(Batch(id="meanwhile"))
        other.index.catch_up(other.records)
        return answer

    monkeypatch.setattr(lab.index, "_results", while_another_feeds)
    assert batches(lab) == 7


def test_a_dropped_graph_is_rebuilt_and_verify_finds_a_changed_value(lab):
    graph, update = f"<{lab.index.graph}>", lab.index.endpoint.update
    assert batches(lab) == 6
    update(f"DROP GRAPH {graph}")
    assert batches(lab) == 6
    named = f"<{lab.base}batch/B1> <https://w3id.org/spectrail#id>"
    update(f"WITH {graph} DELETE {{ {named} 'B1' }} INSERT {{ {named} 'B9' }} WHERE {{}}")
    assert "index did not match" in lab.verify().problems[0]
    assert lab.verify().ok


def test_oxigraphs_own_time_out_is_an_error(lab):
    with pytest.raises(TimeLimitError, match="cut off"):
        lab.query(ENDLESS_QUERY, time_limit=15)


def test_a_wrong_password_is_named_and_not_shown(virtuoso, tmp_path, monkeypatch):
    monkeypatch.setenv("SPECTRAIL_SPARQL_AUTH", f"spectrail:wrong{PASSWORD}")
    with pytest.raises(StorageError, match="SPECTRAIL_SPARQL_AUTH") as raised:
        Workspace.init(tmp_path / "lab", sparql=virtuoso.url)
    assert PASSWORD not in str(raised.value)
    assert not (tmp_path / "lab").exists()


def mocked(respond):
    endpoint = SparqlClient("http://127.0.0.1/sparql")
    endpoint._client = httpx.Client(transport=httpx.MockTransport(respond))
    return endpoint


def solutions(count, **cell):
    row = {"a": {"type": "literal", "value": "1", **cell}}
    return {"head": {"vars": ["a"]}, "results": {"bindings": [row] * count}}


def test_a_cap_that_the_server_does_not_mention_is_found():
    endpoint = mocked(lambda request: httpx.Response(200, json=solutions(100)))
    with pytest.raises(LimitError, match="stops at 100 rows"):
        endpoint.select("SELECT ?a { ?a ?b ?c }", "urn:test:graph")


def test_a_partial_answer_is_an_error():
    endpoint = mocked(lambda request: httpx.Response(206, json=solutions(1)))
    with pytest.raises(TimeLimitError, match="cut off"):
        endpoint.select("SELECT ?a { ?a ?b ?c }", "urn:test:graph")


def test_a_server_that_hangs_fails_queries_and_not_verify(lab, caplog):
    def hang(request):
        raise httpx.ReadTimeout("")

    lab.index.endpoint = mocked(hang)
    with pytest.raises(StorageError, match="Cannot feed the index"):
        batches(lab)
    assert lab.verify().ok
    assert "was not checked" in caplog.text


def test_a_server_that_rounds_doubles_is_refused(lab):
    row = {name: {"type": "literal", "value": "0.3"} for name in ("marker", "double")}
    answer = {"head": {"vars": list(row)}, "results": {"bindings": [row]}}
    lab.index.endpoint = mocked(lambda request: httpx.Response(200, json=answer))
    with pytest.raises(StorageError, match="rounds doubles"):
        batches(lab)


@pytest.mark.parametrize(
    "query",
    [
        "ASK { ?s <bif:contains> 'x' }",
        "PREFIX b: <bif:> ASK { ?s b:contains 'x' }",
        "ASK { ?s <bif\\u003Acontains> 'x' }",
        "ASK { FILTER(false && <urn:test:function> # never evaluated here\n (1)) }",
    ],
)
def test_a_servers_extensions_are_never_sent(query):
    with pytest.raises(InputError, match="not part of SPARQL|escape outside"):
        answering.for_server(query)


@pytest.mark.parametrize(
    ("pattern", "repeats"),
    [
        ("?a st:sample/prov:wasDerivedFrom* ?b", True),
        ("?a (st:sample | <urn:p>) # either\n + ?b", True),
        ("?a attr:a%20b? ?b", True),
        ("?a st:id 'a+b' FILTER(?a * 2 > ?b + 1)", False),
    ],
)
def test_repeated_paths_are_recognised(pattern, repeats):
    assert answering.may_repeat_a_path(f"SELECT (COUNT(*) AS ?n) {{ {pattern} }}") is repeats
