"""The SPARQL console, and the ontology."""

from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Query, Request, Response

from spectrail.api.http.guard import Reader, Viewer
from spectrail.api.http.sparql import in_turn
from spectrail.api.presenters.panels import Code, Link, Notes, Panel, Part, Table
from spectrail.api.web.frame import attachment, page, path
from spectrail.errors import InputError
from spectrail.workflows.queries.querying import RESULTS_JSON, Answer, csv_of, plain_rows, queries
from spectrail.workflows.spreadsheets import for_spreadsheets
from spectrail.workflows.views.records import PREFIXES
from spectrail.workflows.views.terms import terms

router = APIRouter()

NAVIGATION = [("SPARQL", "/app/sparql"), ("Ontology", "/ontology")]

RESULT_ROWS = 100
MOST_CHARACTERS = 100_000

_EXAMPLE = """SELECT ?model ?analyte ?rmsecv WHERE {
  ?model a st:Model ; st:analyte ?analyte ; st:rmsecv ?rmsecv .
}
ORDER BY ?rmsecv"""


def _term(value: object) -> object:
    """Link one of our terms to its definition."""
    ours = isinstance(value, str) and value.startswith("st:")
    return Link(value, f"/ontology#{str(value).removeprefix('st:')}") if ours else value


def _results(answer: Answer, asked: dict[str, Any], start: int) -> Panel:
    if answer.media_type != RESULTS_JSON:
        text = answer.body.decode()
        cut = "\n…" if len(text) > MOST_CHARACTERS else ""
        return Notes("Triples", [Code(text[:MOST_CHARACTERS] + cut)])
    found = msgspec.json.decode(answer.body)
    if "boolean" in found:
        return Notes("Answer", [found["boolean"]])
    total, end = len(found["results"]["bindings"]), start + RESULT_ROWS
    found["results"]["bindings"] = found["results"]["bindings"][start:end]
    links = [Link("Download CSV", path("/app/sparql.csv", **asked))]
    if start:
        links.append(
            Link("Previous", path("/app/sparql", **asked, start=max(start - RESULT_ROWS, 0)))
        )
    if end < total:
        links.append(Link("Next", path("/app/sparql", **asked, start=end)))
    title = (
        f"Rows {start + 1:,} to {min(end, total):,} of {total:,}" if start < total else "Results"
    )
    rows = [
        [str(cell) if isinstance(cell, int | float) else _term(cell) for cell in row]
        for row in plain_rows(found)
    ]
    return Table(title, found["head"]["vars"], rows, links=links, empty="Nothing matches.")


def _runnable(query: str, about: str | None) -> tuple[str, str | None]:
    """Return the name of a query that is unchanged, since only a name can be given a record."""
    names = {tuple(named.text.split()): named.name for named in queries().values()}
    return names.get(tuple(query.split()), query), about or None


@router.get("/app/sparql")
async def console(
    request: Request,
    workspace: Reader,
    query: str | None = None,
    name: str | None = None,
    about: str | None = None,
    start: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    named = queries().get(name or _runnable(query or "", None)[0])
    if named and not named.parameter:
        query = query or named.text
    panels: list[Panel] = []
    if query:
        try:
            answer = await in_turn(request, workspace, *_runnable(query, about))
            panels.append(_results(answer, {"query": query, "about": about}, start))
        except InputError as error:
            panels.append(Notes("", [str(error)], "bad"))
    editor = {
        "text": query or (named.text if named else _EXAMPLE),
        "parameter": named and named.parameter,
        "about": about or "",
    }
    known = [
        (Link(q.name, path("/app/sparql", name=q.name)), q.purpose) for q in queries().values()
    ]
    prefixes = [(f"{prefix}:", Code(iri)) for prefix, iri in PREFIXES.items()]
    panels += [
        Table("Named queries", ["Name", "Gives"], known, wide=False),
        Table("Prefixes that need no declaration", ["Prefix", "Namespace"], prefixes, wide=False),
    ]
    return page(request, workspace, "SPARQL", [Part("pages/editor.html", editor), *panels])


@router.get("/app/sparql.csv")
async def results_file(
    request: Request, workspace: Reader, query: str, about: str | None = None
) -> Response:
    answer = await in_turn(request, workspace, *_runnable(query, about), results_type="text/csv")
    return attachment("results.csv", for_spreadsheets(csv_of(answer)), answer.media_type)


def ontology_page(request: Request, workspace: Viewer) -> Response:
    values = {"terms": terms(), "term": _term, "namespace": PREFIXES["st"]}
    return page(request, workspace, "Ontology", [Part("pages/ontology.html", values)])
