"""SPARQL over the workspace's graph, and the reasoner's check of it."""

import contextlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from pyoxigraph import Store

from spectrail.errors import InputError, NotFoundError
from spectrail.kg.index import answering
from spectrail.kg.lineage import Lineage
from spectrail.kg.lineage.life import find_record
from spectrail.kg.lineage.scope import suspects_of
from spectrail.kg.rdf.reasoner import Contradiction, contradictions
from spectrail.kg.records.base import KINDS
from spectrail.kg.vocabulary.shipped import named_queries
from spectrail.kg.vocabulary.terms import shorten
from spectrail.messages import suggest
from spectrail.readers import read_text
from spectrail.workflows.session import PathLike, Session

QUERY_SECONDS = 30.0
RESULTS_JSON = "application/sparql-results+json"
RESULT_TYPES = tuple(answering.RESULT_TYPES)
GRAPH_TYPES = tuple(answering.GRAPH_TYPES)

_NUMBERS: dict[str, type] = {"xsd:double": float, "xsd:decimal": float, "xsd:integer": int}


@dataclass(frozen=True, slots=True)
class NamedQuery:
    name: str
    purpose: str
    parameter: str | None
    text: str


@dataclass(frozen=True, slots=True)
class Answer:
    media_type: str
    body: bytes


@dataclass(frozen=True, slots=True)
class Consistency:
    consistent: bool
    nodes: int
    contradictions: list[Contradiction]


def queries() -> dict[str, NamedQuery]:
    """Return the queries that come with Spectrail."""
    return {
        name: NamedQuery(
            name,
            text.partition("\n")[0].removeprefix("# "),
            next(iter(re.findall(r"\$(\w+)", text)), None),
            text,
        )
        for name, text in named_queries().items()
    }


def query_text(query: PathLike) -> str:
    """Return a query that is given as text, or as a `Path`. Text never names a file."""
    if not isinstance(query, str):
        return read_text(Path(query))[1]
    if query not in named_queries() and not re.search(r"[{<\s]", query):
        raise NotFoundError(
            f"{query!r} is not a query, a file or a named query. {suggest(query, named_queries())}"
        )
    return query


def answer_query(
    workspace: Session,
    text: str,
    about: str | None = None,
    *,
    results_type: str = RESULTS_JSON,
    graph_type: str = "text/turtle",
    time_limit: float = QUERY_SECONDS,
) -> Answer:
    """Run a query, or a named one about a record, and return the answer in a standard format."""
    query = _resolved(workspace, text, about)
    output = workspace.index.answer(workspace.records, query, results_type, graph_type, time_limit)
    media_type, _, body = output.partition(b"\n")
    return Answer(media_type.decode(), body)


def csv_of(answer: Answer) -> bytes:
    """Return the body of an answer that was asked for as CSV."""
    if answer.media_type != "text/csv":
        raise InputError("This query gives triples, which CSV cannot hold. Write a SELECT.")
    return answer.body


def query(
    workspace: Session,
    query: PathLike,
    about: str | None = None,
    *,
    time_limit: float = QUERY_SECONDS,
) -> Any:
    """Run SPARQL given as text, a name or a `Path`, and return SPARQL results JSON.

    A named query takes the id of the record that it is `about`. CONSTRUCT gives JSON-LD.
    """
    found = answer_query(
        workspace, query_text(query), about, graph_type="application/ld+json", time_limit=time_limit
    )
    return msgspec.json.decode(found.body)


def _resolved(workspace: Session, text: str, about: str | None) -> str:
    named = queries().get(text)
    if about is None:
        return named.text if named else text
    if not (named and named.parameter):
        takers = [name for name, other in queries().items() if other.parameter]
        raise InputError(f"This query takes no id. These do: {', '.join(takers)}.")
    records = workspace.records
    kinds = [named.parameter] if named.parameter in KINDS else None
    node = f"<{records.iri(find_record(records, about, kinds).key)}>"
    text = named.text
    if named.name == "descendants":
        starts = [f"<{records.iri(key)}>" for key in suspects_of(Lineage(records), about).keys]
        text = _from_each(text, starts)
    return answering.bind(text, {named.parameter: node})


def _from_each(query: str, starts: list[str]) -> str:
    """Let `$node` stand for all that `impact` starts from, such as a record's old revisions."""
    head, _, body = query.partition("WHERE {")
    body = body.replace("IN ($node)", f"IN ({', '.join(starts)})").replace("$node", "?start")
    return f"{head}WHERE {{ VALUES ?start {{ {' '.join(starts)} }} {body}"


def check_ontology(workspace: Session) -> Consistency:
    """Run HermiT over the ontology and the workspace's graph."""
    with workspace.index.snapshot(workspace.records) as store:
        return consistency(Store.read_only(str(store)))


def consistency(store: Store | None = None) -> Consistency:
    """Run HermiT over the ontology, and over a graph if one is given."""
    found, nodes = contradictions(Store() if store is None else store)
    return Consistency(not found, nodes, found)


def plain_rows(answer: dict[str, Any]) -> list[list[object]]:
    """Return the rows of a SELECT's answer as numbers and text, with known IRIs prefixed."""

    def plain(cell: dict[str, Any] | None) -> object:
        if cell is None:
            return None
        if cell["type"] == "uri":
            return shorten(cell["value"])
        with contextlib.suppress(ValueError):
            return _NUMBERS.get(shorten(cell.get("datatype", "")), str)(cell["value"])
        return cell["value"]

    names = answer["head"]["vars"]
    return [[plain(row.get(name)) for name in names] for row in answer["results"]["bindings"]]
