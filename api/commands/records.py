"""Commands that read and check what is stored."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spectrail.api.command import (
    as_of_option,
    print_json,
    prints,
    relative,
    where_option,
    workspace,
    workspace_if_any,
)
from spectrail.api.printing import (
    print_card,
    print_cards,
    print_gate,
    print_model,
    print_monitor,
    print_standing,
    print_validation,
)
from spectrail.api.rounding import as_shown
from spectrail.api.terminal import pairs, say, table

if TYPE_CHECKING:
    from spectrail.workflows.queries.querying import Consistency

# By the name of a result's class, so that none is imported before it is needed.
PRINTERS: dict[str, Callable[[Any], None]] = {
    "str": print,
    "Card": print_card,
    "ModelSummary": print_model,
    "GateResult": print_gate,
    "ValidationResult": print_validation,
    "MonitorReport": print_monitor,
}
_COLUMNS = {
    "spectrum": "id sample batch instrument acquired_at channels attributes",
    "reference": "id analyte value reported unit method basis gap_seconds",
    "set": "name version analyte unit where recorded_at recorded_by",
    "model": "name version status analyte unit method components rmsecv group_by recorded_by",
    "curve": "id analyte unit slope intercept r2 method recorded_at",
    "gate": "id set conforms rows admitted recorded_at",
}
_UNLISTED = {"kind", "iri", "revision", "withdrawn", "source", "software", "name"}
_UNLISTED |= {"standing", "affected_by"}


def print_record(record: Any) -> None:
    read = record.get if isinstance(record, dict) else partial(getattr, record)
    PRINTERS.get(type(record).__name__, _print_fields)(record)
    print_standing(read("standing", None), read("affected_by", ()))


def _print_fields(record: Any) -> None:
    fields = record if isinstance(record, dict) else dataclasses.asdict(record)
    empty: tuple[object, ...] = (None, [], (), {})
    shown = {
        k: v for k, v in fields.items() if v not in empty and k not in ("arrays", "affected_by")
    }
    pairs(**{k: v if k == "iri" else relative(v) for k, v in shown.items()})


def _print_list(items: list[Any]) -> None:
    if not items:
        return say("There are none.")
    if not isinstance(items[0], dict):
        return print_cards(items)
    names = _COLUMNS.get(items[0]["kind"], "").split() or [
        k for k in items[0] if k not in _UNLISTED
    ]
    names = [name for name in names if any(item[name] not in (None, (), {}) for item in items)]
    names += ["standing"] * any(item["standing"] != "current" for item in items)
    return table(
        names, [[as_shown(name, relative(item[name])) for name in names] for item in items]
    )


def _print_answer(answer: Any) -> None:
    if isinstance(answer, str):
        # As bytes, since Windows would add a second carriage return to each line.
        return click.echo(answer.encode(), nl=False)
    if "boolean" in answer:
        return say("yes" if answer["boolean"] else "no")
    if "results" not in answer:
        return print_json(answer)
    from spectrail.workflows.queries.querying import plain_rows

    # Nothing tells what a number means, and some, such as a shelf life, may not be rounded up.
    rows = (
        [str(c) if isinstance(c, float) else relative(c) for c in row] for row in plain_rows(answer)
    )
    return table(answer["head"]["vars"], rows)


@click.command()
@click.argument("id")
@click.option(
    "--format", type=click.Choice(["json", "jsonld", "turtle"]), help="Print it in this format."
)
@as_of_option
@prints(print_record)
def show(id: str, format: str | None) -> object:
    """Show a record by IRI, kind:id or id. A prediction comes as its card."""
    found = workspace().show(id, format=format or "json")
    if format in ("json", "jsonld"):
        click.get_current_context().meta["spectrail.json"] = True
    if format == "jsonld":
        import msgspec

        return msgspec.Raw(found)
    return found


@click.command("list")
@click.argument("kind")
@where_option
@click.option("--limit", type=click.IntRange(0), help="List only the newest so many.")
@as_of_option
@prints(_print_list)
def list_(kind: str, where: tuple[str, ...], limit: int | None) -> object:
    """List spectra, samples, batches, references, sets, models, predictions or another kind."""
    return workspace().list(kind, where=where, limit=limit)


@click.command()
@click.argument("query", metavar="TEXT|FILE|NAME")
@click.argument("about", metavar="[ID]", required=False)
@click.option(
    "--time-limit",
    type=click.FloatRange(0, 86_400, min_open=True),
    default=30,
    show_default=True,
    help="In seconds.",
)
@click.option("--csv", is_flag=True, help="Print the results as W3C CSV, for programs.")
@as_of_option
@prints(_print_answer)
def query(query: str, about: str | None, time_limit: float, csv: bool) -> object:
    """Run SPARQL over the graph. `spectrail queries` lists the named queries.

    Example: spectrail query batch-predictions B07
    """
    from spectrail.workflows.queries.querying import answer_query, csv_of, query_text

    # A long query is no file name, and os.path, unlike Path, says so without raising.
    source = Path(query) if os.path.isfile(query) else query  # noqa: PTH113
    if csv:
        text = query_text(source)
        found = answer_query(
            workspace(), text, about, results_type="text/csv", time_limit=time_limit
        )
        return csv_of(found).decode()
    return workspace().query(source, about, time_limit=time_limit)


@click.command()
@prints(
    lambda found: table(
        ("name", "takes", "gives"), [(q.name, q.parameter, q.purpose) for q in found]
    )
)
def queries() -> object:
    """List the named queries."""
    from spectrail.workflows.queries.querying import queries

    return list(queries().values())


@click.group()
def ontology() -> None:
    """Work with the ontology."""


def _print_consistency(result: Consistency) -> None:
    verdict = "no contradiction" if result.consistent else "contradictions"
    say(f"HermiT finds {verdict} in the ontology and {result.nodes:,} nodes.")
    say(*(f"  {found.message}" for found in result.contradictions))


@ontology.command()
@prints(_print_consistency, passed=lambda result: result.consistent)
def check() -> Consistency:
    """Run the HermiT reasoner over the ontology and the workspace. It needs Java."""
    from spectrail.workflows.queries.querying import consistency

    opened = workspace_if_any()
    return opened.check_ontology() if opened else consistency()


COMMANDS = (show, list_, query, queries, ontology)
