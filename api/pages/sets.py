"""Calibration sets, and what the gate found in them."""

from collections.abc import Iterator
from typing import Annotated

import fastapi
from fastapi import APIRouter, Request, Response

from spectrail.api.bodies import Body
from spectrail.api.figures import spectra as plots
from spectrail.api.http.guard import Analyst, Reader
from spectrail.api.pages import jobs
from spectrail.api.pages.frame import address, page
from spectrail.api.pages.listings import listing, verdict
from spectrail.api.pages.panels import Badge, Control, Form, Headline, Link, Notes, Panel, Table
from spectrail.api.pages.training import lines, train_form
from spectrail.kg.lineage import Standing
from spectrail.kg.records.base import make_key
from spectrail.kg.records.derived import CalibrationSet, GateReport
from spectrail.kg.records.facts import Analyte, Spectrum
from spectrail.kg.vocabulary.terms import shorten
from spectrail.workflows.calibration.gating import GateResult, gate_result
from spectrail.workflows.session import Session
from spectrail.workflows.views.spectra import principal_components, set_block
from spectrail.workflows.workspace import Workspace

router = APIRouter()

NAVIGATION = [("Sets", "/app/sets")]

WHERE_HELP = (
    "One condition a line, as in split=train or day>=3. Two batch= lines take both batches."
)


class NewSet(Body):
    name: str
    analyte: str
    where: str = ""
    referenced_only: bool = False


@router.get("/app/sets")
def sets(request: Request, workspace: Reader) -> Response:
    analytes = sorted(analyte.id for analyte in workspace.records.all(Analyte))
    fields = [
        Control("name", "Name", required=True, help="A name in use gets a new version."),
        Control("analyte", "Analyte", options=analytes, required=True),
        Control("referenced_only", "Only spectra with a reference", type="checkbox"),
        Control("where", "Which spectra (all, if empty)", type="textarea", help=WHERE_HELP),
    ]
    note = "A set freezes spectra with their references. The gate then checks every row."
    form = Form("New set", "/app/sets", fields, submit="Create and gate", note=note)
    hint = Notes("", [Link("Import spectra and their references first.", "/app/data")], "info")
    gates = listing(workspace, "gate", limit=10, title="Gate reports")
    return page(
        request, workspace, "Sets", [form if analytes else hint, listing(workspace, "set"), gates]
    )


@router.post("/app/sets")
def create(
    request: Request, workspace: Analyst, form: Annotated[NewSet, fastapi.Form()]
) -> Response:
    def work(own: Workspace) -> str:
        made = own.create_set(
            form.name,
            analyte=form.analyte,
            where=lines(form.where),
            referenced_only=form.referenced_only,
        )
        own.gate(made.iri)
        return address(own, made.iri)

    return jobs.start(request, workspace, f"Creating the set {form.name}", work)


@router.post("/app/gates")
def gate(request: Request, workspace: Analyst, set: Annotated[str, fastapi.Form()]) -> Response:
    return jobs.start(request, workspace, "Gating", lambda own: address(own, own.gate(set).iri))


def findings(result: GateResult) -> Iterator[Panel]:
    for title, found in (("Violations", result.violations), ("Warnings", result.warnings)):
        rows = [
            (
                Link(v.row, make_key(Spectrum.kind, v.row)) if v.row else "the whole set",
                (text := v.message.removeprefix(f"Row {v.row}: "))[:1].upper() + text[1:],
                v.path and shorten(v.path),
            )
            for v in found
        ]
        if rows:
            yield Table(title, ["Row", "Finding", "Property"], rows)
    yield Notes("", result.notes, "info")


def _verdict(result: GateResult) -> Badge:
    return Badge("out of date", "warn") if result.affected_by else verdict(result.conforms)


def gate_panels(result: GateResult) -> Iterator[Panel]:
    yield Headline(
        {
            "Gate": _verdict(result),
            **({"At the time": verdict(result.conforms)} if result.affected_by else {}),
            "Set": result.set,
            "Rows checked": result.rows,
            "Admitted": result.admitted,
            "Rejected": result.rows - result.admitted,
        }
    )
    yield from findings(result)
    yield Notes("Shapes", [result.shapes, f"Checked by {result.engine}."])


def _set(workspace: Session, record: CalibrationSet) -> Iterator[Panel]:
    records = workspace.records
    reports = [r for r in records.ever_linking(record.key, GateReport, 20) if not r.trial_shapes]
    last = gate_result(records, reports[-1]) if reports else None
    yield Headline(
        {
            "Analyte": f"{record.analyte} ({record.unit or 'no unit'})",
            "Spectra": len(record.spectra),
            "References": len(record.references),
            "Gate": Link(_verdict(last), last.iri) if last else "not run",
            "Admitted": last and last.admitted,
        }
    )
    if last and last.affected_by:
        again = "Create the set again." if Standing(records).causes(record) else "Run it again."
        yield Notes("", [f"The gate's last verdict is out of date. {again}"], "warn")
    yield from findings(last) if last else ()
    yield train_form(workspace, record)
    which = Control("set", "", record.label, type="hidden")
    note = "The rows are checked against the shapes and lineage in force now."
    yield Form("Run the gate", "/app/gates", [which], submit="Run", note=note, folded=True)
    block, references = set_block(records, record)
    scale = f"{record.analyte} ({record.unit})"
    components = principal_components(block)
    referenced = any(value is not None for value in references)
    if not referenced or len(set(block.groups)) > 1:
        yield plots.by_group(block)
        yield from [plots.scores(block, components)] if components else ()
    if referenced:
        yield plots.by_reference(block, references, scale)
        yield from [plots.scores(block, components, references, scale)] if components else ()


PANELS = {
    "set": _set,
    "gate": lambda workspace, record: gate_panels(gate_result(workspace.records, record)),
}
DISPLAYS = {GateResult: gate_panels}
