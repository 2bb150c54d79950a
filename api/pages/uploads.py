"""Bringing files in: a preview in which columns get their meaning, and then the import."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, File, Request, Response
from pydantic import ConfigDict

from spectrail.api.bodies import SpectraUpload
from spectrail.api.figures import spectra as plots
from spectrail.api.http.guard import Analyst
from spectrail.api.http.responses import saved
from spectrail.api.pages.frame import page
from spectrail.api.pages.panels import Control, Headline, Link, Notes, Panel, Table
from spectrail.errors import InputError
from spectrail.kg.vocabulary.units import unit_table
from spectrail.workflows.data.importing import Imported
from spectrail.workflows.views.previews import Preview, preview
from spectrail.workflows.workspace import Workspace

router = APIRouter()

_ROLES = {
    "spectra": ("id", "sample", "batch", "instrument", "time", "hours"),
    "references": ("sample", "batch", "time", "hours", "analyte", "value", "unit", "method"),
    "lineage": ("id", "kind", "parent"),
}
_SPECTRA_ONLY = ("technique", "axis_unit", "id_pattern", "layout", "instrument")
_AS_FOUND = {"": "as the file says"}


class Upload(SpectraUpload):
    """Each column's choice comes as `role:HEADER` and `unit:HEADER`."""

    model_config = ConfigDict(extra="allow")

    content: Literal["spectra", "references", "lineage"] = "spectra"
    tolerance: str | None = None

    def chosen(self, what: str) -> dict[str, str]:
        pairs = ((name.partition(":"), value) for name, value in (self.model_extra or {}).items())
        return {header: str(value) for (kind, _, header), value in pairs if kind == what and value}

    def options(self) -> dict[str, Any]:
        names = ["sheet"]
        if self.content != "lineage":
            names += ["timezone", "date_order", "decimal", "batch"]
            names += _SPECTRA_ONLY if self.content == "spectra" else ["tolerance"]
        given: dict[str, Any] = {name: value for name in names if (value := getattr(self, name))}
        columns = given["columns"] = dict[str, str]()
        for header, role in self.chosen("role").items():
            if columns.setdefault(role, header) != header:
                raise InputError(f"{columns[role]} and {header} are both the {role}. Choose one.")
        return given | ({"references": units} if (units := self.chosen("unit")) else {})


def _settings(form: Upload, zone: str) -> list[Control]:
    fields = [Control("sheet", "Worksheet or block", form.sheet)]
    if form.content == "lineage":
        return fields
    if form.content == "spectra":
        techniques = {"raman": "Raman", "nir": "NIR", "ftir": "FT-IR", "uvvis": "UV-Vis"}
        layouts = {"rows": "in rows", "columns": "in columns", "long": "in a long table"}
        units = {"cm-1": "cm⁻¹", "nm": "nm", "um": "µm"}
        fields[:0] = [
            Control("technique", "Technique", form.technique, options=_AS_FOUND | techniques),
            Control("axis_unit", "Axis unit", form.axis_unit, options=_AS_FOUND | units),
            Control("instrument", "Instrument, where none is named", form.instrument),
            Control("layout", "The spectra lie", form.layout, options=_AS_FOUND | layouts),
        ]
    else:
        fields.append(
            Control("tolerance", "Join by time within", form.tolerance, help="As in 30min.")
        )
    orders = {"dmy": "day first", "mdy": "month first"}
    marks = {".": "point", ",": "comma"}
    return [
        *fields,
        Control("batch", "Batch, where none is named", form.batch),
        Control("timezone", "Time zone", form.timezone or zone),
        Control("date_order", "Dates", form.date_order, options=_AS_FOUND | orders),
        Control("decimal", "Decimal mark", form.decimal, options=_AS_FOUND | marks),
    ]


def _previewed(found: Preview) -> Iterator[Panel]:
    yield Notes("This cannot be imported yet", [found.problem] if found.problem else [], "bad")
    yield Notes("", found.notes, "info")
    if found.rows:
        title = f"The first {len(found.rows)} of {found.total:,} rows, as they would be stored"
        columns = [name for name in found.rows[0] if any(row[name] for row in found.rows)]
        yield Table(title, columns, [[row[name] for name in columns] for row in found.rows])
    if found.block:
        yield plots.by_group(found.block)


@router.post("/app/upload/preview")
def show_preview(request: Request, workspace: Analyst, form: Annotated[Upload, File()]) -> Response:
    with saved(form.files) as paths:
        found = preview(workspace, form.content, paths, form.options())
    return page(
        request,
        workspace,
        "Preview",
        _previewed(found),
        template="preview.html",
        section="/app/data",
        columns=found.columns,
        roles=_ROLES[form.content],
        form=form,
        units=[unit.symbol for unit in unit_table()],
        settings=_settings(form, workspace.records.origin.timezone),
    )


def _store(workspace: Workspace, form: Upload, paths: Sequence[Path]) -> Imported:
    if form.content == "spectra":
        return workspace.import_spectra(paths, **form.options())
    if form.content == "references":
        return workspace.import_references(paths, **form.options())
    return workspace.import_lineage(paths, **form.options())


@router.post("/app/upload")
def upload(request: Request, workspace: Analyst, form: Annotated[Upload, File()]) -> Response:
    with saved(form.files) as paths:
        added = _store(workspace, form, paths)
    counts = {
        "Spectra added": added.spectra,
        "References added": added.references,
        "Materials added": added.materials,
        "Lineage edges added": added.edges,
        "Attributes added": added.statements,
        "Already stored": added.unchanged,
    }
    panels: list[Panel] = [Headline(counts), Notes("", added.notes, "info")]
    if unmatched := [(row.place, row.sample, row.reason) for row in added.unmatched]:
        panels.append(Table("Rows that joined no spectrum", ["Place", "Sample", "Why"], unmatched))
    onward = [Link("Look at the data", "/app/data"), Link("Make a calibration set", "/app/sets")]
    return page(
        request, workspace, "Imported", [*panels, Notes("Next", onward)], section="/app/data"
    )
