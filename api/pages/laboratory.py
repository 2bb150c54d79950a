"""Pages: chromatograms, glycans and stability, with their forms."""

from typing import Annotated

from fastapi import APIRouter, File, Request, Response
from fastapi import Form as Posted

from spectrail.api.http.guard import Analyst, Reader
from spectrail.api.pages import laboratory_glycans, laboratory_peaks, laboratory_stability
from spectrail.api.pages.frame import address, page, see
from spectrail.api.pages.listings import listing
from spectrail.api.pages.panels import Control, Form, Notes, Panel
from spectrail.api.pages.training import lines
from spectrail.api.routes import laboratory as api
from spectrail.kg.records.laboratory import Curve, IntegrationMethod
from spectrail.workflows.workspace import Workspace

router = APIRouter()

NAVIGATION = [("Laboratory", "/app/laboratory")]
PANELS = {**laboratory_peaks.PANELS, **laboratory_glycans.PANELS, **laboratory_stability.PANELS}

_HERE = "/app/laboratory"
_ROWS = 8
_KINDS = {
    "peak_table": "Peak tables",
    "integration_method": "Integration methods",
    "curve": "Calibration curves",
    "amount": "Amounts",
    "peak_comparison": "New-peak checks",
    "glycosylation": "Glycosylation rates",
    "glycan_profile": "Glycan profiles",
    "shelf_life": "Shelf lives",
    "arrhenius_fit": "Arrhenius fits",
}
_EMPTY = Notes(
    "Nothing here yet",
    ["Start with a chromatogram, a table of glycans or a stability study."],
)


class NamedCurve(api.CurveRequest):
    name: str


class QuantifyForm(api.AmountsRequest):
    chromatogram: str


def _forms(workspace: Workspace) -> list[Panel]:
    methods, curves = ([r.id for r in workspace.records.all(k)] for k in (IntegrationMethod, Curve))
    method = Control("method", "Method", hints=methods)
    reason = Control("reason", "Reason", help="Needed only to replace a stored result.")
    study = [
        Control("lower", "Lower limit", type="number"),
        Control("upper", "Upper limit", type="number"),
        Control("where", "Rows to keep", help="Such as attribute=potency."),
    ]

    def file(help: str) -> Control:
        return Control("files", "File", type="file", required=True, help=help)

    windows = "A line each, as in glucose=3.5:4.5."
    name = Control("name", "Name", required=True)
    forms = {
        ("Lock an integration method", "methods"): [
            name,
            Control("time_unit", "Time unit", options=["min", "s"]),
            Control("windows", "Retention windows", type="textarea", help=windows),
        ],
        ("Integrate a chromatogram", "chromatograms"): [
            file("An ANDI file, or a table of time and signal."),
            method,
            Control("start", "From", type="number", help="Without a method; in the file's unit."),
            Control("sample", "Sample"),
        ],
        ("Fit a calibration curve", "curves"): [
            name,
            Control("method", "Method", hints=methods, required=True),
            Control("window", "Window", help="Needed if the method has several."),
            Control("unit", "Unit of the amounts", required=True),
            Control("amount", "Column of known amounts", help="If empty: the samples' references."),
            Control("weight", "Weight", options=["none", "1/x", "1/x2"]),
            reason,
            Control(
                "ids",
                "Standards' chromatograms",
                type="textarea",
                help="One id a line.",
                required=True,
            ),
        ],
        ("Make reference values from a chromatogram", "amounts"): [
            Control("chromatogram", "Chromatogram", required=True),
            Control("curve", "Curve, for an amount", hints=curves),
            Control("method", "Method, for area percentages", hints=methods),
            Control("dilution", "Dilution", type="number"),
            reason,
        ],
        ("Look for new peaks", "new-peaks"): [
            Control("run", "Chromatogram", required=True),
            Control("reference", "Reference run", required=True),
            Control("time_tolerance", "Time tolerance", type="number"),
            Control("fold", "Fold change", 5, type="number"),
        ],
        ("Glycosylation from masses", "rates"): [
            file("Sample, sequence mass, intact mass."),
            reason,
        ],
        ("Monosaccharides from glycans", "compositions"): [
            file("Sample, glycan, percent."),
            reason,
        ],
        ("Estimate a shelf life", "shelf-lives"): [file("Batch, month, value."), *study],
        ("Extrapolate by Arrhenius", "arrhenius-fits"): [
            file("Temperature in °C, month, value."),
            Control("storage", "Storage temperature (°C)", type="number", required=True),
            *study,
        ],
    }
    return [
        Form(title, f"{_HERE}/{action}", fields, submit="Record", folded=True)
        for (title, action), fields in forms.items()
    ]


@router.get(_HERE)
def laboratory(request: Request, workspace: Reader) -> Response:
    tables = (listing(workspace, kind, limit=_ROWS, title=title) for kind, title in _KINDS.items())
    listed: list[Panel] = [table for table in tables if table.rows]
    return page(request, workspace, "Laboratory", [*_forms(workspace), *(listed or [_EMPTY])])


def _opened(request: Request, workspace: Workspace, iris: list[str | None]) -> Response:
    """Go to the one record that a form made, or else to the lists."""
    return see(request, address(workspace, iris[0]) if iris[0] and not iris[1:] else _HERE)


@router.post(f"{_HERE}/methods")
def lock_method(
    request: Request,
    workspace: Analyst,
    name: Annotated[str, Posted()],
    time_unit: Annotated[str, Posted()],
    windows: Annotated[str, Posted()] = "",
) -> Response:
    spans = {n.strip(): span for n, _, span in (line.partition("=") for line in lines(windows))}
    method = workspace.create_integration_method(name, windows=spans, time_unit=time_unit)
    return _opened(request, workspace, [method.iri])


@router.post(f"{_HERE}/curves")
def fit_curve(
    request: Request, workspace: Analyst, form: Annotated[NamedCurve, Posted()]
) -> Response:
    ids = lines("\n".join(form.ids))
    curve = workspace.create_curve(ids=ids, **form.model_dump(exclude={"ids"}))
    return _opened(request, workspace, [curve.iri])


@router.post(f"{_HERE}/chromatograms")
def integrate(
    request: Request, workspace: Analyst, form: Annotated[api.ChromatogramUpload, File()]
) -> Response:
    runs = api.integrate_upload(workspace, form).chromatograms
    return _opened(request, workspace, [run.table for run in runs])


@router.post(f"{_HERE}/reintegrations")
def reintegrate(
    request: Request,
    workspace: Analyst,
    id: str,
    form: Annotated[api.ReintegrationRequest, Posted()],
) -> Response:
    return _opened(request, workspace, [workspace.reintegrate(id, **form.model_dump()).table])


@router.post(f"{_HERE}/amounts")
def quantify(
    request: Request, workspace: Analyst, form: Annotated[QuantifyForm, Posted()]
) -> Response:
    found = workspace.quantify(
        form.chromatogram, **form.model_dump(exclude={"chromatogram", "ids"})
    )
    return _opened(request, workspace, [amount.iri for amount in found])


@router.post(f"{_HERE}/new-peaks")
def new_peaks(
    request: Request, workspace: Analyst, form: Annotated[api.ComparisonRequest, Posted()]
) -> Response:
    return _opened(request, workspace, [workspace.new_peaks(**form.model_dump()).iri])


@router.post(f"{_HERE}/rates")
def rates(
    request: Request, workspace: Analyst, form: Annotated[api.MassesUpload, File()]
) -> Response:
    return _opened(
        request, workspace, [r.iri for r in api.on_one_file(form, workspace.glycosylation)]
    )


@router.post(f"{_HERE}/compositions")
def compositions(
    request: Request, workspace: Analyst, form: Annotated[api.GlycansUpload, File()]
) -> Response:
    return _opened(
        request, workspace, [r.iri for r in api.on_one_file(form, workspace.monosaccharides)]
    )


@router.post(f"{_HERE}/shelf-lives")
def shelf_life(
    request: Request, workspace: Analyst, form: Annotated[api.StabilityUpload, File()]
) -> Response:
    return _opened(request, workspace, [api.on_one_file(form, workspace.shelf_life).iri])


@router.post(f"{_HERE}/arrhenius-fits")
def arrhenius(
    request: Request, workspace: Analyst, form: Annotated[api.ArrheniusUpload, File()]
) -> Response:
    return _opened(request, workspace, [api.on_one_file(form, workspace.arrhenius).iri])
