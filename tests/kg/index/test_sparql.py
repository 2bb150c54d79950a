import http.server
import shutil
import threading

import pytest

from spectrail import Workspace
from spectrail.errors import InputError, LimitError, SpectrailError
from spectrail.workflows.queries.querying import queries

COUNT = "SELECT (COUNT(*) AS ?n) { ?s a st:Spectrum }"
RUNAWAY = "SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i . ?j ?k ?l }"


@pytest.fixture
def mock():
    """A server of our own on loopback, which notes every request."""
    hits = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            hits.append(self.path)
            self.send_error(404)

        do_POST = do_GET

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/x", hits
        server.shutdown()


def test_named_queries(campaign, story, column):
    card = story.card
    assert {"B11", "WCB-B", "B01"} <= set(column(campaign, "ancestors", card.id, "id"))
    assert card.iri in column(campaign, "descendants", "WCB-B", "descendant")
    assert column(campaign, "training-batches", card.id, "id") == [f"B0{n}" for n in range(1, 9)]
    assert len(column(campaign, "training-rows", "glucose@1")) == story.model.rows
    # B01 trained the model, but none of its own spectra was predicted.
    assert column(campaign, "batch-predictions", "B01") == []
    assert len(column(campaign, "batch-predictions", "B12")) == 28
    assert all("results" in campaign.query(name) for name in queries())


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * { ?s prov:derivedFrom ?o }",
        "PREFIX p: <http://www.w3.org/ns/prov#> ASK { ?s p:derivedFrom+ ?o }",
        "ASK { ?s <http://www.w3.org/ns/prov#derivedFrom> ?o }",
    ],
)
def test_an_unknown_term_names_the_nearest(lab, query):
    with pytest.raises(InputError, match="nearest term is prov:wasDerivedFrom"):
        lab.query(query)


def test_words_in_names_and_strings_are_only_words(lab):
    query = """SELECT ?service ?from { # SERVICE <urn:x> prov:nothing, DELETE
        BIND("SERVICE <urn:x> { st:nothing } LOAD" AS ?service)
        OPTIONAL { ?from attr:add ?drop } }"""
    assert len(lab.query(query)["results"]["bindings"]) == 1


@pytest.mark.parametrize(
    "template",
    [
        "SELECT * { SERVICE <URL> { ?s ?p ?o } }",
        "ASK { ?s ?p ?o . sErViCe SILENT <URL> { } }",
        "SELECT * { FILTER EXISTS { SERVICE <URL> { ?s ?p ?o } } }",
        "SELECT * { BIND(<URL> AS ?x) FILTER(0<1)SERVICE?x#>\n{ ?s ?p ?o } }",
        "SELECT * { \\u0053ERVICE <URL> { ?s ?p ?o } }",
        "SELECT * FROM <URL> { ?s ?p ?o }",
        "LOAD <URL>",
        "INSERT DATA { <URL> <URL> <URL> }",
    ],
)
def test_a_query_reaches_nothing_and_writes_nothing(lab, mock, template):
    url, hits = mock
    with pytest.raises(InputError):
        lab.query(template.replace("URL", url))
    assert hits == []


def test_files_fetch_nothing(stocked, mock, write):
    url, hits = mock
    remote = write("facts.jsonld", f'{{"@context": "{url}", "@id": "urn:x", "@type": "Batch"}}')
    imports = write("rules.ttl", f"<urn:o> <http://www.w3.org/2002/07/owl#imports> <{url}> .")
    for load, file in [
        (stocked.import_rdf, remote),
        (stocked.add_shapes, remote),
        (stocked.add_shapes, imports),
    ]:
        with pytest.raises(InputError):
            load(file)
    assert hits == []


@pytest.mark.parametrize(
    "query",
    ["ASK " + "{" * 200_000 + "}" * 200_000, "ASK {} #" + "x" * 2_000_000],
    ids=["deep", "long"],
)
def test_an_outsized_query_is_refused(lab, query):
    with pytest.raises(LimitError):
        lab.query(query, time_limit=10)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("deep.ttl", "<urn:a> <urn:b> " + "[ <urn:b> " * 100_000 + "1" + "]" * 100_000 + " ."),
        (
            "quoted.ttl",
            "<urn:a> <urn:b> " + "<<( <urn:a> <urn:b> " * 100_000 + "1" + ")>>" * 100_000 + " .",
        ),
        ("deep.jsonld", '{"urn:p":' * 100_000 + "1" + "}" * 100_000),
    ],
    ids=["brackets", "quoted", "json"],
)
def test_deeply_nested_files_are_refused(lab, write, name, text):
    for load in (lab.import_rdf, lab.add_shapes):
        with pytest.raises(SpectrailError):
            load(write(name, text))


def test_the_protocol(stocked, client_for):
    client = client_for(stocked, "viewer", query_seconds=2)
    direct = {"Content-Type": "application/sparql-query"}
    for answer in (
        client.get("/sparql", params={"query": COUNT}),
        client.post("/sparql", data={"query": COUNT}),
        client.post("/sparql", content=COUNT, headers=direct),
    ):
        assert answer.headers["content-type"] == "application/sparql-results+json"
        assert answer.json()["results"]["bindings"][0]["n"]["value"] == "30"
    graph = client.get("/sparql", params={"query": "CONSTRUCT WHERE { ?b a st:Batch }"})
    assert graph.text.count("st:Batch") == 6
    assert client.get("/sparql", params={"query": "SELECT {"}).status_code == 400
    assert client.post("/sparql", data={"update": "CLEAR ALL"}).status_code == 400
    stopped = client.get("/sparql", params={"query": RUNAWAY})
    assert "time limit of 2 s" in stopped.json()["detail"]
    assert stopped.headers["content-type"] == "application/problem+json"


@pytest.mark.parametrize("harm", ["deleted", "garbled", "emptied", "foreign"])
def test_the_index_rebuilds_itself(stocked, column, tmp_path, harm):
    assert column(stocked, COUNT) == ["30"]
    index = stocked.directory / "index"
    if harm == "deleted":
        shutil.rmtree(index)
    elif harm == "foreign":
        other = Workspace.init(tmp_path / "other")
        other.query(COUNT)
        shutil.rmtree(index)
        shutil.copytree(other.directory / "index", index)
    else:
        for file in index.glob("store/*.sst"):
            data = file.read_bytes()
            file.write_bytes(
                bytes(len(data) // 2) + data[len(data) // 2 :] if harm == "garbled" else b""
            )
    assert column(stocked, COUNT) == ["30"]
