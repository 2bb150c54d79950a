"""Checking a set against the shapes in force, and storing the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from spectrail.errors import CheckFailedError
from spectrail.kg.gate import shapes as shape_files
from spectrail.kg.gate.engines import choose_engine, engine_version
from spectrail.kg.gate.verdicts import SHAPES_SECONDS, Verdict, Violation, check
from spectrail.kg.ledger.reader import Records
from spectrail.kg.ledger.writer import Writer, fresh_id
from spectrail.kg.lineage import Standing
from spectrail.kg.lineage.reading import binding_shapes
from spectrail.kg.lineage.set_rows import SetGraph
from spectrail.kg.records.base import Key
from spectrail.kg.records.derived import CalibrationSet, GateReport
from spectrail.kg.records.facts import Shapes
from spectrail.kg.sandbox import run_limited
from spectrail.messages import option
from spectrail.readers import read_text
from spectrail.workflows.declaring.operation import operation
from spectrail.workflows.declaring.options import OneFile, SetName, TimeLimit
from spectrail.workflows.declaring.parameters import Offer
from spectrail.workflows.results import Recorded, Result, Results, standing_of
from spectrail.workflows.session import PathLike, Session

_BUILT_IN_PREFIX = "spectrail/"  # no file name has a slash
_VIOLATIONS_SHOWN = 5


@dataclass(frozen=True, slots=True)
class Findings:
    violations: list[Violation]
    warnings: list[Violation]
    notes: list[str]


class GateResult(Recorded, kw_only=True):
    conforms: bool
    rows: int
    admitted: int
    violations: list[Violation]
    warnings: list[Violation]
    notes: list[str]
    set: str
    shapes: list[str]
    engine: str
    id: str
    iri: str


class StoredShapes(Result):
    name: str
    version: int
    iri: str
    created: bool


class GateError(CheckFailedError):
    """A set did not pass the gate. `result` holds every violation."""

    def __init__(self, message: str, result: GateResult) -> None:
        super().__init__(message)
        self.result = result


def read_shapes(file: PathLike, seconds: float = SHAPES_SECONDS) -> tuple[str, str]:
    """Return a shapes file's name and its prepared text."""
    source, text = read_text(Path(file))
    arguments: dict[str, object] = {"text": text, "name": source.name}
    what = f"Reading {source.name}"
    prepared = run_limited(shape_files.prepare, arguments, seconds=seconds, what=what)
    return source.name, prepared.decode()


@operation("shapes add", "POST /shapes", "approver")
def add_shapes(workspace: Session, file: Annotated[OneFile, "SHACL, as Turtle."]) -> StoredShapes:
    """Store SHACL shapes, which bind every later gate and training.

    A file with the same name replaces the earlier one, as its next revision.
    """
    name, text = read_shapes(file)
    with workspace.writing() as writer:
        record = writer.add_version(
            Shapes(id=Path(name).stem, text=writer.put_bytes(text.encode()))
        )
    iri = workspace.records.iri(record.key)
    return StoredShapes(record.id, record.revision, iri, bool(writer.added))


def store_built_in(writer: Writer, name: str) -> Key:
    """Store shipped shapes as a record, so that a result can name the exact rules."""
    text = writer.put_bytes(shape_files.built_in(name).encode())
    return writer.add_version(Shapes(id=_BUILT_IN_PREFIX + name, text=text, built_in=True)).key


@operation("gate", "POST /sets/{name}/gate 200", "analyst", slow=True, passes=lambda r: r.conforms)
def gate(
    workspace: Session,
    set: SetName,
    *,
    shapes: Annotated[
        PathLike | None, "Shapes to try. They bind nothing.", Offer(file="text", long=True)
    ] = None,
    engine: Annotated[Literal["shacl", "pyshacl"] | None, "The SHACL engine."] = None,
    time_limit: Annotated[TimeLimit, "For each file of your own shapes; 300 by default."] = None,
) -> GateResult:
    """Check a set's rows against the shapes. Exits with 1 if any fails."""
    time_limit = workspace.allowed(time_limit, SHAPES_SECONDS)
    trial = read_shapes(shapes, time_limit) if shapes else None
    _, report = run_gate(workspace, set, trial=trial, engine=engine, time_limit=time_limit)
    return gate_result(workspace.records, report)


def judge(
    records: Records,
    graph: SetGraph,
    shapes: list[Shapes],
    *,
    trial: tuple[str, str] | None = None,
    engine: str | None = None,
    time_limit: float = SHAPES_SECONDS,
) -> tuple[Verdict, Findings]:
    """Check rows and store nothing. Without stored built-in shapes, the shipped ones apply."""
    texts = {record.label: records.ledger.blob(record.text).decode() for record in shapes}
    stored = [texts.pop(record.label) for record in shapes if record.built_in]
    ours = stored[0] if stored else shape_files.built_in("calibration")
    theirs = texts | dict([trial] if trial else [])
    verdict = check(graph, ours, theirs, choose_engine(engine), time_limit)
    violations, notes = list(verdict.violations), list(verdict.notes)
    for name, targets in verdict.unchecked.items():
        cause = f"In {name}, no node of this set fits the target {', '.join(targets)}"
        if not all(_may_be_idle(t, tried=bool(trial and name == trial[0])) for t in targets):
            remedy = "so nothing was checked there. Correct the target, or withdraw the shapes."
            violations.append(Violation(None, None, f"{cause}, {remedy}"))
        else:
            notes.append(f"{cause}.")
    return verdict, Findings(violations, verdict.warnings, notes)


def faults_to_mend(
    violations: Sequence[Violation], admitted: int, exclude_rejected: bool
) -> str | None:
    """Return the first violations with their remedy, or None if the rejected rows may go."""
    excludable = admitted and all(violation.row for violation in violations)
    if exclude_rejected and excludable:
        return None
    lines = "".join(f"\n  {violation.message}" for violation in violations[:_VIOLATIONS_SHOWN])
    remedy = (
        f", or go on without them: give {option('exclude_rejected', True)} and "
        f"{option('reason', 'TEXT')}"
        if excludable
        else ""
    )
    return f"{lines}\nCorrect them{remedy}."


def gate_refusal(
    violations: Sequence[Violation], admitted: int, rows: int, exclude_rejected: bool
) -> str | None:
    """Say why a set that does not conform cannot be used, if it cannot."""
    faults = faults_to_mend(violations, admitted, exclude_rejected)
    return faults and f"fails the gate: {admitted} of {rows} rows pass.{faults}"


def _may_be_idle(target: str, *, tried: bool) -> bool:
    """A stored rule about lots may rest on a set with none; an unknown target is a slip.

    A tried file should show that it works, but for targets that our own shapes leave idle too.
    """
    if tried:
        return target in shape_files.built_in_targets()
    return target.startswith(("st:", "attr:"))


def run_gate(
    workspace: Session,
    set: str,
    *,
    trial: tuple[str, str] | None = None,
    engine: str | None = None,
    time_limit: float = SHAPES_SECONDS,
) -> tuple[SetGraph, GateReport]:
    records = workspace.records.frozen()
    graph, binding = SetGraph(records, records.find(set, CalibrationSet)), binding_shapes(records)
    verdict, found = judge(
        records, graph, binding, trial=trial, engine=engine, time_limit=time_limit
    )
    with workspace.writing() as writer:
        report = GateReport(
            id=fresh_id(),
            set=graph.set.key,
            shapes=(store_built_in(writer, "calibration"), *(record.key for record in binding)),
            trial_shapes=writer.put_bytes(trial[1].encode()) if trial else None,
            seen=records.seen,
            engine=_engines(engine, own_shapes=bool(binding or trial)),
            conforms=bool(graph.rows) and not found.violations,
            rows=len(graph.rows),
            admitted=len(graph.rows) - len(verdict.rejected),
            rejected=tuple(verdict.rejected),
            findings=writer.put_json(found),
            report=writer.put_bytes(verdict.report.encode()),
            software=writer.software(),
        )
        return graph, writer.append(report)


def _engines(asked: str | None, *, own_shapes: bool) -> str:
    others = ("spectrail", "pyoxigraph") if own_shapes else ()
    return ", ".join(map(engine_version, (choose_engine(asked), *others)))


def may_be_misjudged(records: Records, report: GateReport) -> bool:
    """Say whether a report left a user's shapes to the engine of the built-in ones."""
    own = report.trial_shapes or not all(records.get(key, Shapes).built_in for key in report.shapes)
    return bool(own) and "spectrail" not in report.engine


def graph_as_gated(records: Records, report: GateReport) -> SetGraph:
    """Return a set's rows with the lineage that they had when the gate saw them."""
    return SetGraph(records.seen_by(report), records.get(report.set, CalibrationSet))


def gate_result(records: Records, report: GateReport) -> GateResult:
    findings = records.json(report.findings, Findings)
    return GateResult(
        conforms=report.conforms,
        rows=report.rows,
        admitted=report.admitted,
        violations=Results(findings.violations),
        warnings=findings.warnings,
        notes=findings.notes,
        set=records.iri(report.set),
        shapes=[records.iri(key) for key in report.shapes],
        engine=report.engine,
        id=report.id,
        iri=records.iri(report.key),
        **standing_of(Standing(records), report),
    )
