"""From a gated set to a locked model version."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectrail.chemometrics import Calibration, Settings, calibrate
from spectrail.errors import InputError
from spectrail.kg.derived import CalibrationSet, GateReport, Model
from spectrail.kg.groups import Grouping, Groups
from spectrail.kg.phrases import suggest
from spectrail.kg.record import Key, content_hash
from spectrail.kg.records import Records
from spectrail.kg.rows import Row, SetGraph
from spectrail.kg.units import convert
from spectrail.kg.writer import Writer
from spectrail.workflows.analyte_sets import sets_by_analyte
from spectrail.workflows.gating import GateError, gate_result, graph_as_gated, run_gate
from spectrail.workflows.models import Evidence, model_summary, store_parts
from spectrail.workflows.monitoring import store_model
from spectrail.workflows.results import Table
from spectrail.workflows.session import Session
from spectrail.workflows.sets import check_name

_VIOLATIONS_SHOWN = 5


@dataclass(frozen=True, slots=True)
class Admitted:
    """Rows that passed the gate. Nothing else is ever fitted."""

    set: CalibrationSet
    graph: SetGraph
    rows: list[Row]
    unit: str
    axis: NDArray[np.float64]
    X: NDArray[np.float64]
    y: NDArray[np.float64]

    @property
    def ids(self) -> list[str]:
        return [row.spectrum.id for row in self.rows]

    def grouping(self, claim: str | None) -> Grouping:
        return Groups(self.graph, self.rows).grouping(claim)

    def content_hash(self, groups: list[str]) -> str:
        rows = zip(self.rows, self.y.tolist(), groups, strict=True)
        content = sorted((row.spectrum.id, row.spectrum.values, y, group) for row, y, group in rows)
        return content_hash(
            [self.set.analyte, self.unit, self.set.axis, self.set.axis_unit, content]
        )


def admit(
    workspace: Session, set: str, *, exclude_rejected: bool = False, reason: str | None = None
) -> tuple[Admitted, GateReport]:
    """Gate a set and return its rows. A set that fails is refused, unless rows are excluded."""
    if exclude_rejected and not (reason or "").strip():
        raise InputError("Excluding rejected rows needs a reason, which is recorded. Add --reason.")
    graph, report = run_gate(workspace, set)
    result = gate_result(workspace.records, report)
    excludable = report.admitted and all(violation.row for violation in result.violations)
    if not report.conforms and not (exclude_rejected and excludable):
        lines = [violation.message for violation in result.violations[:_VIOLATIONS_SHOWN]]
        remedy = ", or go on without them: --exclude-rejected --reason TEXT" if excludable else ""
        raise GateError(
            f"{graph.set.label} fails the gate: {report.admitted} of {report.rows} rows pass.\n  "
            + "\n  ".join(lines)
            + f"\n`spectrail gate` lists every violation. Correct them{remedy}.",
            result,
        )
    return admitted_rows(workspace.records, graph, report.rejected), report


def admitted_rows(records: Records, graph: SetGraph, rejected: Iterable[Key]) -> Admitted:
    """Return the rows that a gate did not reject."""
    left_out = set(rejected)
    rows = [row for row in graph.rows if row.spectrum.key not in left_out]
    unit, values = graph.set.unit, []
    for row in rows:
        (reference,) = row.references
        assert unit and reference.unit and reference.value is not None, "the shapes require these"
        values.append(convert(reference.value, reference.unit, unit))
    axis = records.array(graph.set.axis)
    X = np.empty((len(rows), len(axis)))
    for at, row in enumerate(rows):
        X[at] = records.array(row.spectrum.values)
    return Admitted(graph.set, graph, rows, unit or "", axis, X, np.array(values))


def as_trained(records: Records, model: Model) -> Admitted:
    """Return the rows of a model, as the gate admitted them: before any quality rule."""
    graph = graph_as_gated(records, records.get(model.gate, GateReport))
    return admitted_rows(records, graph, model.excluded)


def calibration_inputs(data: Admitted, grouping: Grouping) -> dict[str, Any]:
    """Return the keyword arguments of `calibrate` that describe the rows."""
    return {
        "row_names": data.ids,
        "instruments": grouping.instruments,
        "samples": [row.spectrum.sample for row in data.rows],
        "sources": [_source(data.graph, row) for row in data.rows],
        "times": _times(data),
    }


def _source(graph: SetGraph, row: Row) -> str:
    inherited = ((a.name, a.value) for key in row.materials for a in graph.lineage.attributes(key))
    for name, value in (*row.spectrum.attributes.items(), *inherited):
        if name.casefold() == "source":
            return value.casefold()
    return "design" if row.references[0].basis == "nominal" else "process"


def _times(data: Admitted) -> list[float] | None:
    spectra = [row.spectrum for row in data.rows]
    clock = [s.acquired_at.timestamp() for s in spectra if s.acquired_at]
    hours = [s.process_hours for s in spectra if s.process_hours is not None]
    if len(clock) == len(spectra):
        return clock
    # Process hours start again in each batch, so they order one batch alone.
    batches = {data.graph.lineage.batch(s.sample) for s in spectra}
    return hours if len(hours) == len(spectra) and len(batches) == 1 else None


def fit(workspace: Session, data: Admitted, grouping: Grouping, settings: Settings) -> Calibration:
    inputs = calibration_inputs(data, grouping)
    if settings.validation == "forward" and inputs["times"] is None:
        raise InputError(
            f"Validation forward in time needs the time of every spectrum in {data.set.label}. "
            "Import them with a time column, or use another validation."
        )
    return calibrate(
        data.X,
        data.y,
        data.axis,
        grouping.labels,
        settings,
        progress=lambda done, total: workspace.progress("Cross-validating", done, total),
        **inputs,
    )


def train(
    workspace: Session,
    name: str,
    *,
    set: str | Sequence[str],
    analyte: str | Sequence[str] | None = None,
    group_by: str | None = None,
    exclude_rejected: bool = False,
    reason: str | None = None,
    **settings: Any,
) -> Any:
    """Gate a set, cross-validate in lineage folds, fit, and lock the next version of a model.

    `group_by` is the claim: a new sample, batch, other ancestor, instrument or attribute.
    `settings` are those of `spectrail.chemometrics.Settings`, such as `preprocess`, `method`,
    `search`, `validation` and `quality`. Returns a `ModelSummary`.

    Several sets, or several of `analyte` on one set's spectra, give a list: a model an analyte,
    each named NAME-ANALYTE. Either all of them are stored, or none.
    """
    check_name(name, "model")
    chosen = _settings(settings)
    sets = sets_by_analyte(workspace, _listed(set), _listed(analyte))
    names = [name] if len(sets) == 1 else [f"{name}-{analyte}" for analyte in sets]
    for each in names:
        check_name(each, "model")
    admitted = [
        admit(workspace, each, exclude_rejected=exclude_rejected, reason=reason)
        for each in sets.values()
    ]
    groupings = [data.grouping(group_by) for data, _ in admitted]
    trained = [
        _Trained(data, report, grouping, chosen, fit(workspace, data, grouping, chosen))
        for (data, report), grouping in zip(admitted, groupings, strict=True)
    ]
    with workspace.writing() as writer:
        models = [_store(writer, *pair, reason) for pair in zip(names, trained, strict=True)]
    summaries = Table(model_summary(workspace, model) for model in models)
    return summaries[0] if len(summaries) == 1 else summaries


def _listed(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _settings(given: dict[str, Any]) -> Settings:
    known = [field.name for field in fields(Settings)]
    if unknown := sorted(given.keys() - known):
        raise InputError(f"Training has no setting {unknown[0]!r}. {suggest(unknown[0], known)}")
    return Settings(**{key: value for key, value in given.items() if value is not None})


@dataclass(frozen=True, slots=True)
class _Trained:
    data: Admitted
    report: GateReport
    grouping: Grouping
    settings: Settings
    fitted: Calibration


def _store(writer: Writer, name: str, trained: _Trained, reason: str | None) -> Model:
    data, report, grouping, fitted = trained.data, trained.report, trained.grouping, trained.fitted
    ids, spectra = data.ids, [row.spectrum for row in data.rows]
    notes = [grouping.note, *fitted.notes]
    if trained.settings.validation == "venetian" and _times(data) is None:
        notes.append("Not every spectrum has a time, so the blinds follow the order of their ids.")
    evidence = Evidence(
        rows=ids,
        groups=grouping.labels,
        reference=data.y.tolist(),
        cv_predicted=fitted.cv_predicted.tolist(),
        folds=[[ids[at] for at in fold] for fold in fitted.folds],
        r2cv=float(fitted.r2cv),
        bias=float(fitted.bias),
        details=fitted.details,
        notes=notes,
    )
    used = [spectrum for at, spectrum in enumerate(spectra) if at not in fitted.excluded]
    techniques = {spectrum.technique for spectrum in used}
    model = Model(
        id=name,
        set=data.set.key,
        gate=report.key,
        shapes=report.shapes,
        excluded=report.rejected,
        exclusion_reason=reason if report.rejected else None,
        screened=tuple(spectra[at].key for at in fitted.excluded),
        screening_reasons=screening_reasons(data, fitted),
        technique=techniques.pop() if len(techniques) == 1 else None,
        instruments=tuple(sorted({s.instrument for s in used if s.instrument})),
        settings=asdict(trained.settings),
        group_by=grouping.claim,
        preprocess=fitted.preprocess,
        method=fitted.method,
        components=fitted.components,
        rmsec=float(fitted.rmsec),
        rmsecv=float(fitted.rmsecv),
        rmsecv_random=float(fitted.rmsecv_random),
        dataset_hash=data.content_hash(grouping.labels),
        evidence=writer.put_json(evidence),
        software=writer.software(),
        **store_parts(writer, fitted.model, data.set.analyte, data.unit, data.set.axis_unit),
    )
    return store_model(writer, model)


def screening_reasons(data: Admitted, fitted: Calibration) -> tuple[str, ...]:
    return tuple(f"{data.rows[at].spectrum.id}: {why}" for at, why in fitted.excluded.items())
