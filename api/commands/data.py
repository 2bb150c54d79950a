"""Commands that bring data in."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spectrail.api.command import FILE, assignments, options, prints, workspace
from spectrail.api.terminal import pairs, say, shown, table

if TYPE_CHECKING:
    from spectrail.workflows.data.analytes import DeclaredAnalyte
    from spectrail.workflows.data.importing import Imported, Inspection

table_options: Callable[[Any], Any] = options(
    click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="ROLE=HEADER",
        callback=assignments,
        help="The column that holds a role, such as id, sample, batch, instrument or time.",
    ),
    click.option("--sheet", help="The worksheet, MATLAB variable or OPUS block to read."),
)
value_options: Callable[[Any], Any] = options(
    table_options,
    click.option(
        "--reference",
        "references",
        multiple=True,
        metavar="HEADER=UNIT",
        callback=assignments,
        help="A column of reference values, and its unit.",
    ),
    click.option(
        "--timezone", metavar="ZONE", help="For times with no zone; else the workspace's."
    ),
    click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read 01/02/2026."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option(
        "--ids-per-batch", is_flag=True, help="Ids restart in each batch; store them as BATCH/ID."
    ),
)
spectra_options: Callable[[Any], Any] = options(
    click.option(
        "--technique",
        type=click.Choice(["raman", "nir", "ftir", "uvvis", "chromatogram"], case_sensitive=False),
        help="How the spectra were measured.",
    ),
    click.option("--axis-unit", metavar="UNIT", help="Such as cm-1 or nm."),
    click.option(
        "--id-pattern",
        metavar="PATTERN",
        help="What file names hold, as in {batch}_{sample} or {batch}/{sample}.",
    ),
    click.option(
        "--layout",
        type=click.Choice(["rows", "columns", "long"]),
        help="How a table holds its spectra, where it could be read in two ways.",
    ),
    value_options,
)
label_options: Callable[[Any], Any] = options(
    click.option("--batch", help="The batch of rows that name none."),
    click.option("--instrument", help="The instrument of rows that name none."),
)
_files = click.argument("files", nargs=-1, required=True, type=FILE, metavar="FILE...")


def print_imported(result: Imported) -> None:
    counts = {
        "spectra": result.spectra,
        "references": result.references,
        "materials": result.materials,
        "lineage edges": result.edges,
        "statements": result.statements,
    }
    added = ", ".join(f"{name}: {count:,}" for name, count in counts.items() if count)
    known = f" Already there: {result.unchanged:,}." if result.unchanged else ""
    say((f"Imported {added}." if added else "No new spectra, references or lineage.") + known)
    say(*result.notes)
    if result.unmatched:
        say("", "These samples joined no spectrum, and were not stored:")
        table(("place", "sample", "why"), [(u.place, u.sample, u.reason) for u in result.unmatched])


def _print_inspection(result: Inspection) -> None:
    columns: dict[str, Callable[[Any], object]] = {
        "id": lambda s: s.id,
        "points": lambda s: len(s.axis),
        "axis": lambda s: f"{shown(s.axis[0])} to {shown(s.axis[-1])} {s.axis_unit or ''}",
        "technique": lambda s: s.technique,
        "sample": lambda s: s.sample,
        "batch": lambda s: s.batch,
        "instrument": lambda s: s.instrument,
        "time": lambda s: s.time,
        "references": lambda s: s.references,
    }
    used = {name: get for name, get in columns.items() if any(map(get, result.spectra))}
    table(list(used), [[get(spectrum) for get in used.values()] for spectrum in result.spectra])
    if others := list(dict.fromkeys(name for s in result.spectra for name in s.attributes)):
        say(f"Kept as attributes: {', '.join(others)}.")
    say(*result.notes)


@click.command()
@_files
@spectra_options
@prints(_print_inspection)
def inspect(files: tuple[Path, ...], **read: Any) -> Inspection:
    """Show what an import would read, and store nothing."""
    from spectrail.workflows.data.importing import inspect

    return inspect(files, **read)


@click.group("import")
def import_() -> None:
    """Import spectra, references, lineage or RDF. A file is stored whole or not at all."""


@import_.command()
@_files
@spectra_options
@label_options
@prints(print_imported)
def spectra(files: tuple[Path, ...], **read: Any) -> Imported:
    """Import spectra from tables, instrument files or folders.

    Example: spectrail import spectra runs.csv --technique raman --reference glucose=g/L
    """
    return workspace().import_spectra(files, **read)


@import_.command()
@_files
@value_options
@click.option(
    "--tolerance",
    default="5min",
    show_default=True,
    help="How far in time a drawn sample may be from its spectrum.",
)
@click.option("--batch", help="The batch of rows that name none.")
@click.option(
    "--analyte", "analytes", multiple=True, metavar="NAME", help="Take only this one. Repeatable."
)
@prints(print_imported)
def references(files: tuple[Path, ...], **read: Any) -> Imported:
    """Import assay results, joined to spectra by sample id or by time."""
    return workspace().import_references(files, **read)


@import_.command()
@_files
@table_options
@prints(print_imported)
def lineage(files: tuple[Path, ...], **read: Any) -> Imported:
    """Import materials and their parents, from the columns id, kind and parent."""
    return workspace().import_lineage(files, **read)


@import_.command()
@click.argument("file", type=FILE)
@click.option("--reason", help="Why it may replace stored statements. The record keeps it.")
@prints(print_imported)
def rdf(file: Path, reason: str | None) -> Imported:
    """Import materials, lineage and references from Turtle, JSON-LD or RDF/XML."""
    return workspace().import_rdf(file, reason=reason)


@click.command()
@click.argument("name")
@click.option("--unit", help="The unit of this analyte's sets.")
@click.option("--molar-mass", type=float, help="In g/mol. It lets mM convert to g/L.")
@prints(lambda result: pairs(analyte=result.name, unit=result.unit, molar_mass=result.molar_mass))
def analyte(name: str, unit: str | None, molar_mass: float | None) -> DeclaredAnalyte:
    """Declare an analyte's unit or molar mass.

    Example: spectrail analyte glucose --unit g/L --molar-mass 180.156
    """
    return workspace().declare_analyte(name, unit=unit, molar_mass=molar_mass)


COMMANDS = (inspect, import_, analyte)
