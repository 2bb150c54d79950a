"""JSON-LD is compact, and two other parsers read the very same triples from it."""

import json

import pytest
import rdflib
from hypothesis import example, given, settings, strategies as st
from pyoxigraph import (
    BlankNode,
    CanonicalizationAlgorithm,
    Dataset,
    Literal,
    NamedNode,
    RdfFormat,
    Triple,
    parse,
    serialize,
)

from spectrail.errors import InputError
from spectrail.kg.rdf.mapping import rewrite
from spectrail.kg.vocabulary.terms import expand
from spectrail.workflows.queries.querying import answer_query
from spectrail.workflows.views.paging import kinds_present

pytestmark = pytest.mark.filterwarnings("ignore:ConjunctiveGraph")


@pytest.fixture(autouse=True, scope="module")
def literals_as_written():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rdflib, "NORMALIZE_LITERALS", False)
        yield


def canonical(text, format):
    graph = Dataset(parse(text, format))
    graph.canonicalize(CanonicalizationAlgorithm.UNSTABLE)
    return set(graph)


def assert_same(jsonld, turtle):
    expected = canonical(turtle, RdfFormat.TURTLE)
    assert canonical(jsonld, RdfFormat.JSON_LD) == expected
    by_rdflib = rdflib.Graph().parse(data=jsonld, format="json-ld").serialize(format="nt")
    assert canonical(by_rdflib, RdfFormat.N_TRIPLES) == expected


def test_a_card_reads_as_a_tree(campaign, story):
    card = campaign.show(story.card.iri)
    node = json.loads(campaign.show(card.iri, format="jsonld"))
    assert (node["@id"], node["@type"], node["status"]) == (card.iri, "Prediction", card.status)
    assert float(node["estimate"]["qudt:value"]) == card.estimate.value
    assert node["estimate"]["qudt:hasUnit"] == "unit:GM-PER-L"
    assert (node["model"]["version"], node["model"]["inForce"]) == (1, False)
    assert node["spectrum"]["instrument"]["id"] == card.spectrum.instrument
    context = node["@context"]
    assert context["rmsecv"] == {"@id": "st:rmsecv", "@type": "xsd:double"}
    batch = json.loads(campaign.show("batch:B01", format="jsonld"))["@context"]
    assert (batch["@version"], batch["contextVersion"]) == (1.1, context["contextVersion"])
    assert "rmsecv" not in batch


def test_every_kind_of_record_and_a_query(campaign, story):
    names = [campaign.list(kind, limit=1) for kind in kinds_present(campaign.records)]
    iris = [row["iri"] if isinstance(row, dict) else row.iri for rows in names for row in rows]
    assert len(iris) > 15
    for iri in [story.card.iri, *iris]:
        assert_same(*(campaign.show(iri, format=format) for format in ("jsonld", "turtle")))
    query = (
        "DESCRIBE ?node { VALUES ?c { st:Model st:Prediction owl:AllDisjointClasses } ?node a ?c }"
    )
    assert_same(json.dumps(campaign.query(query)), answer_query(campaign, query).body)


def test_an_answer_lists_records_with_their_parts(campaign, story):
    query = "CONSTRUCT WHERE { ?p st:estimate ?e ; st:model ?m . ?e qudt:value ?v . ?m st:id ?id }"
    nodes = {node["@id"]: node for node in campaign.query(query)["@graph"]}
    prediction = nodes[story.card.iri]
    assert float(prediction["estimate"]["qudt:value"]) == story.card.estimate.value
    assert nodes[prediction["model"]]["id"] == "glucose"
    assert campaign.query("CONSTRUCT WHERE { ?s st:id 1 }")["@graph"] == []
    with pytest.raises(InputError, match="Ask for Turtle"):
        campaign.query("CONSTRUCT { st:id st:id <<( st:id st:id 1 )>> } {}")


def named(*names):
    return st.sampled_from([NamedNode(expand(n) if n[0] != "<" else n[1:-1]) for n in names])


def typed(datatype, texts):
    return texts.map(lambda text: Literal(str(text), datatype=NamedNode(expand(datatype))))


ODD = ("<model:x>", "<id:7>", "<contextVersion:x>", "<file:///a>", "st:", "st://x", "attr:a%20b")
NODES = named("<urn:a>", "<urn:a/b>", "<urn:a/2>", "st:Model", "unit:K", *ODD) | st.sampled_from(
    [BlankNode("a"), BlankNode("b")]
)
PROPERTIES = named(
    *("rdf:type", "st:id", "st:model", "st:rmsecv", "st:version", "st:recordedAt", "st:Model"),
    *("prov:wasDerivedFrom", "qudt:value", "rdfs:label", "rdf:first", *ODD),
)
LITERALS = st.one_of(
    st.text(max_size=5).map(Literal),
    st.sampled_from(['a" .\n', "\\", "@id", "st:id", "<unit:x> "]).map(Literal),
    st.just(Literal("nass", language="de")),
    typed("xsd:double", st.floats(allow_nan=False, allow_infinity=False) | st.just("3")),
    typed("xsd:integer", st.integers() | st.sampled_from(["007", "-0", 10**21, 2**53 + 1])),
    typed("xsd:boolean", st.sampled_from(["true", "false", "1"])),
    typed("xsd:dateTime", st.just("2026-03-01T10:00:00Z")),
    typed("st:Model", st.just("x")),
)


@settings(max_examples=100)
@given(
    st.lists(st.builds(Triple, NODES, PROPERTIES, NODES | LITERALS), max_size=12),
    st.sampled_from([None, "urn:a"]),
)
@example(
    [Triple(NamedNode("unit:7"), NamedNode(expand("st:model")), NamedNode(expand("unit:K")))], None
)
def test_any_graph_comes_back(triples, about):
    text = serialize(triples, format=RdfFormat.N_TRIPLES).decode()
    assert_same(rewrite(text, "jsonld", about), text)


def test_a_long_chain_is_not_nested_without_end():
    text = "".join(f"<urn:{n}> <urn:p> <urn:{n + 1}> .\n" for n in range(2000))
    assert_same(rewrite(text, "jsonld", "urn:0"), text)
