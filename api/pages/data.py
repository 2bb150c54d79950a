"""Spectra, references and materials: looking at them, and correcting them."""

from collections.abc import Iterator, Sequence
from typing import Annotated

import fastapi
from fastapi import APIRouter, Request, Response

from spectrail.api.figures import spectra as plots
from spectrail.api.http.guard import Analyst, Reader
from spectrail.api.pages.frame import address, page, see
from spectrail.api.pages.listings import linked, listing, table_of
from spectrail.api.pages.panels import Control, Facts, Form, Link, Panel, Part
from spectrail.api.pages.rendering import words
from spectrail.errors import InputError
from spectrail.kg.ledger.reader import Records
from spectrail.kg.lineage import Lineage
from spectrail.kg.lineage.assays import as_reported
from spectrail.kg.records.base import Record, id_of
from spectrail.kg.records.facts import Instrument, Material, Reference, Spectrum, children_of
from spectrail.workflows.session import Session
from spectrail.workflows.views.spectra import (
    MOST_SPECTRA,
    block_of,
    principal_components,
)

router = APIRouter()

NAVIGATION = [("Data", "/app/data")]

BRIEF_ROWS = 10

_CORRECTABLE = {
    Reference.kind: ("value", "unit", "method", "uncertainty"),
    Spectrum.kind: ("sample", "batch", "instrument", "time", "hours", "technique", "axis_unit"),
}


def reason_field() -> Control:
    return Control("reason", "Reason", required=True, help="The record keeps it.")


def _plots(records: Records, spectra: Sequence[Spectrum]) -> Iterator[Panel]:
    if not spectra:
        return
    # What was just imported must show, even if another axis is commoner.
    alike = [spectrum for spectrum in spectra if spectrum.axis == spectra[-1].axis]
    block = block_of(records, alike if alike[1:] else spectra)
    figure = plots.by_group(block)
    if len(spectra) == MOST_SPECTRA or len(block.ids) < len(spectra):
        figure.note = f"Taken evenly from the latest {len(block.ids)} spectra on this axis."
    yield figure
    if components := principal_components(block):
        yield plots.scores(block, components)


@router.get("/app/data")
def data(request: Request, workspace: Reader) -> Response:
    records = workspace.records
    latest = [spectrum for _, spectrum in records.page(Spectrum, limit=MOST_SPECTRA)]
    panels = [
        Part("upload.html"),
        *_plots(records, latest[::-1]),
        *(listing(workspace, k, limit=BRIEF_ROWS) for k in ("spectrum", "reference", "batch")),
    ]
    return page(request, workspace, "Data", panels)


def _changes(workspace: Session, record: Record) -> Iterator[Panel]:
    if workspace.records.successor(record):
        return
    which = Control("id", "", workspace.records.iri(record.key), type="hidden")
    if record.withdrawn:
        yield Form("Restore", "/app/corrections", [which, reason_field()], folded=True)
        return
    note = "The old value stays visible, and models that rest on it become due for revalidation."
    fields = [
        Control("field", "What is wrong", options={n: words(n) for n in _CORRECTABLE[record.kind]}),
        Control("value", "Right value", required=True),
    ]
    yield Form(
        "Correct", "/app/corrections", [which, *fields, reason_field()], note=note, folded=True
    )
    yield Form("Withdraw", "/app/withdrawals", [which, reason_field()], note=note, folded=True)


def _ancestors(records: Records, material: str) -> dict[str, list[Link | None]]:
    lineage = Lineage(records)
    found: dict[str, list[Link | None]] = {}
    for key in lineage.ancestors(material):
        found.setdefault(words(lineage.kind(key)).capitalize(), []).append(linked(key))
    return found


def _spectrum(workspace: Session, record: Spectrum) -> Iterator[Panel]:
    records = workspace.records
    yield plots.by_group(block_of(records, [record]))
    assays = records.linking(record.sample, Reference)
    yield Facts(
        "Origin",
        {
            **_ancestors(records, record.sample),
            "Instrument": linked(record.instrument),
            "Acquired": record.acquired_at,
            "Technique": record.technique,
            "Channels": record.channels,
            "References": [Link(f"{a.analyte} {as_reported(a)}", a.key) for a in assays],
            "Columns": record.attributes,
        },
    )
    yield from _changes(workspace, record)


def _reference(workspace: Session, record: Reference) -> Iterator[Panel]:
    history = workspace.records.history(Reference, record.id)
    facts = {
        "Result": f"{record.analyte} {as_reported(record)}",
        "Method": record.method,
        "Measured": record.measured_at,
        "Revisions": [
            Link("withdrawn" if r.withdrawn else as_reported(r), r.key) for r in history[::-1]
        ],
    }
    yield Facts("Assay", facts)
    yield Facts("Origin", _ancestors(workspace.records, record.material))
    yield from _changes(workspace, record)


def _source(workspace: Session, record: Material | Instrument) -> Iterator[Panel]:
    records = workspace.records
    lineage = Lineage(records)
    spectra = lineage.spectra_in([record.key], MOST_SPECTRA)
    yield from _plots(records, spectra)
    made = [p for s in spectra[-BRIEF_ROWS:] for p in lineage.predictions_of(s.key)[-3:]]
    if made:
        yield table_of(workspace, "Predictions on its latest spectra", made[::-1][:BRIEF_ROWS])
    if isinstance(record, Material):
        below = children_of(record.key)
        table = listing(workspace, "edge", about=below, limit=BRIEF_ROWS, title="Derived from it")
        if table.rows:
            yield table


def _changed(workspace: Session, id: str) -> Record:
    record = workspace.records.resolve(id)
    if record.kind not in _CORRECTABLE:
        raise InputError(f"This form changes references and spectra, not {record.label}.")
    if later := workspace.records.successor(record):
        raise InputError(f"{later.by} has changed {id_of(record.key)} meanwhile. Open it again.")
    return record


@router.post("/app/corrections")
def correct(
    request: Request,
    workspace: Analyst,
    id: Annotated[str, fastapi.Form()],
    reason: Annotated[str, fastapi.Form()],
    field: Annotated[str | None, fastapi.Form()] = None,
    value: Annotated[str, fastapi.Form()] = "",
) -> Response:
    _changed(workspace, id)
    change = workspace.correct(id, {field: value} if field else {}, reason=reason)
    return see(request, address(workspace, change.new))


@router.post("/app/withdrawals")
def withdraw(
    request: Request,
    workspace: Analyst,
    id: Annotated[str, fastapi.Form()],
    reason: Annotated[str, fastapi.Form()],
) -> Response:
    _changed(workspace, id)
    return see(request, address(workspace, workspace.withdraw(id, reason=reason).new))


PANELS = {
    "spectrum": _spectrum,
    "reference": _reference,
    **dict.fromkeys(("cell_bank", "lot", "batch", "sample", "material", "instrument"), _source),
}
