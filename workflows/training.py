"""From a gated set to a locked model version."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectrail.chemometrics import Calibration, Settings, calibrate
from spectrail.errors import InputError
from spectrail.kg.derived import CalibrationSet, GateReport, Model
from spectrail.kg.groups import Grouping, Groups
from spectrail.kg.record import Key, content_hash
from spectrail.kg.records import Records
from spectrail.kg.rows import Row, SetGraph
from spectrail.kg.units import convert
from spectrail.workflows.gating import GateError, gate_result, graph_as_gated, run_gate
from spectrail.workflows.models import Evidence, ModelSummary, model_summary, store_parts
from spectrail.workflows.monitoring import store_model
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
    """Return the rows of a model, as the gate admitted them."""
    graph = graph_as_gated(records, records.get(model.gate, GateReport))
    return admitted_rows(records, graph, model.excluded)


def fit(workspace: Session, data: Admitted, grouping: Grouping, settings: Settings) -> Calibration:
    return calibrate(
        data.X,
        data.y,
        data.axis,
        grouping.labels,
        settings,
        row_names=data.ids,
        instruments=grouping.instruments,
        progress=lambda done, total: workspace.progress("Cross-validating", done, total),
    )


def train(
    workspace: Session,
    name: str,
    *,
    set: str,
    group_by: str | None = None,
    exclude_rejected: bool = False,
    reason: str | None = None,
    **settings: Any,
) -> ModelSummary:
    """Gate a set, cross-validate in lineage folds, fit, and lock the next version of a model.

    `group_by` is the claim: a new sample, batch, other ancestor, instrument or attribute.
    `settings` are those of `spectrail.chemometrics.Settings`, such as `preprocess`, `components`
    and `folds`.
    """
    check_name(name, "model")
    chosen = Settings(**{key: value for key, value in settings.items() if value is not None})
    data, report = admit(workspace, set, exclude_rejected=exclude_rejected, reason=reason)
    grouping = data.grouping(group_by)
    fitted = fit(workspace, data, grouping, chosen)
    ids = data.ids
    evidence = Evidence(
        rows=ids,
        groups=grouping.labels,
        reference=data.y.tolist(),
        cv_predicted=fitted.cv_predicted.tolist(),
        folds=[[ids[at] for at in fold] for fold in fitted.folds],
        r2cv=float(fitted.r2cv),
        bias=float(fitted.bias),
        details=fitted.details,
        notes=[grouping.note, *fitted.notes],
    )
    spectra = [row.spectrum for row in data.rows]
    techniques = {spectrum.technique for spectrum in spectra}
    with workspace.writing() as writer:
        model = Model(
            id=name,
            set=data.set.key,
            gate=report.key,
            shapes=report.shapes,
            excluded=report.rejected,
            exclusion_reason=reason if report.rejected else None,
            technique=techniques.pop() if len(techniques) == 1 else None,
            instruments=tuple(sorted({s.instrument for s in spectra if s.instrument})),
            settings=asdict(chosen),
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
        model = store_model(writer, model)
    return model_summary(workspace, model)
