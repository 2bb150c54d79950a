"""From good batches to a locked batch model."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Annotated, Any

from spectrail.chemometrics.process.batch_monitor import BatchMonitor, HeldOut, fit_monitor
from spectrail.errors import CheckFailedError, InputError, IntegrityError
from spectrail.kg.gate.verdicts import Verdict
from spectrail.kg.ledger.reader import Records
from spectrail.kg.lineage import Standing
from spectrail.kg.lineage.reading import binding_shapes
from spectrail.kg.records.base import content_hash, id_of, make_key
from spectrail.kg.records.derived import Parameters
from spectrail.kg.records.facts import Batch, Shapes, Spectrum
from spectrail.kg.records.process import BatchModel
from spectrail.messages import call, option, some
from spectrail.workflows.calibration.gating import faults_to_mend
from spectrail.workflows.declaring.operation import operation
from spectrail.workflows.declaring.options import (
    ExcludeRejected,
    NewName,
    Preprocess,
    Where,
    WhyExcluded,
)
from spectrail.workflows.declaring.parameters import Offer
from spectrail.workflows.declaring.refusals import check_exclusion, check_name
from spectrail.workflows.process.soundness import judge_spectra, store_soundness
from spectrail.workflows.process.timing import (
    Course,
    ProcessTime,
    course_of,
    pooled_course,
    time_unit,
)
from spectrail.workflows.queries.selection import select_spectra
from spectrail.workflows.results import Recorded, Results, standing_of
from spectrail.workflows.session import Session


class BatchModelSummary(Recorded, kw_only=True):
    name: str
    version: int
    iri: str
    time: str
    time_unit: str
    rows: int
    preprocess: str
    components: int
    hold: int
    alarm_rate: float  # the share of held-out spectra that are past a limit
    batches_alarmed: list[str]
    held_out: list[HeldOut]
    excluded: list[str]
    exclusion_reason: str | None
    model_hash: str
    notes: list[str]


@operation("batch train", "POST /batch-models/{name}/versions", "analyst", slow=True)
def train_batch_model(
    workspace: Session,
    name: NewName,
    *,
    where: Annotated[Where, Offer(label="Good batches")] = None,
    time: ProcessTime = None,
    preprocess: Preprocess = None,
    components: Annotated[int | None, "Else those with 99 % of the variance, up to 10."] = None,
    hold: Annotated[int | None, "Spectra in a row for an alarm; else 1 % of a batch."] = None,
    exclude_rejected: ExcludeRejected = False,
    reason: WhyExcluded = None,
) -> BatchModelSummary:
    """Lock a model of good batches, with limits from held-out ones.

    Example: spectrail batch train culture --where outcome=good --time day
    """
    check_name(name, "batch model")
    check_exclusion(exclude_rejected, reason)
    view = workspace.frozen()
    records, chosen = view.records, select_spectra(view, where)
    binding = binding_shapes(records)
    verdict = judge_spectra(records, chosen, binding)
    _refuse_unsound(verdict, len(chosen), exclude_rejected)
    rejected = set(verdict.rejected)
    course = pooled_course(records, [s for s in chosen if s.key not in rejected], time)
    _refuse_copies(course)
    settings = {"preprocess": preprocess, "components": components, "hold": hold}
    monitor, held_out = _fit(view, course, settings)
    description, arrays = monitor.to_parts()
    techniques = {spectrum.technique for spectrum in course.spectra}
    axis_unit = course.spectra[0].axis_unit
    with workspace.writing() as writer:
        hashes = {key: writer.put_array(array) for key, array in arrays.items()}
        sizes = {key: array.shape for key, array in arrays.items()}
        stored = writer.put_json(Parameters(description=description, arrays=hashes, shapes=sizes))
        record = BatchModel(
            id=name,
            batches=tuple(make_key(Batch.kind, outcome.batch) for outcome in held_out),
            shapes=(store_soundness(writer).key, *(shapes.key for shapes in binding)),
            excluded=tuple(verdict.rejected),
            exclusion_reason=reason if rejected else None,
            axis_unit=axis_unit,
            technique=techniques.pop() if len(techniques) == 1 else None,
            settings={key: value for key, value in settings.items() if value is not None},
            preprocess=str(monitor.trajectory.recipe),
            components=monitor.components,
            hold=monitor.hold,
            alarm_rate=sum(outcome.past_limits for outcome in held_out) / len(course.spectra),
            model_hash=content_hash([stored, course.scale, axis_unit]),
            parameters=stored,
            parts=tuple(sorted(set(hashes.values()))),
            findings=writer.put_json(held_out),
            software=writer.software(),
            **course.pins(records, where),
        )
        record = writer.add_version(record)
    return batch_model_summary(workspace, record)


def _refuse_unsound(verdict: Verdict, rows: int, exclude_rejected: bool) -> None:
    passing = rows - len(verdict.rejected)
    violations = verdict.violations
    if violations and (faults := faults_to_mend(violations, passing, exclude_rejected)):
        raise CheckFailedError(f"Only {passing:,} of {rows:,} spectra pass the shapes.{faults}")


def _refuse_copies(course: Course) -> None:
    first: dict[str, tuple[str, str]] = {}
    for batch, spectrum in zip(course.batches, course.spectra, strict=True):
        other, twin = first.setdefault(spectrum.values, (batch, spectrum.id))
        if other != batch:
            raise InputError(
                f"Spectrum {spectrum.id} of batch {batch} is a copy of {twin} of batch {other}, so "
                "neither batch can be held out. Withdraw the copy, or leave it out with "
                f"{option('where')}."
            )


def _fit(
    workspace: Session, course: Course, settings: dict[str, Any]
) -> tuple[BatchMonitor, list[HeldOut]]:
    return fit_monitor(
        *course.arrays(workspace.records),
        course.times,
        course.batches,
        row_names=[spectrum.id for spectrum in course.spectra],
        progress=lambda done, total: workspace.progress("Holding out batches", done, total),
        **settings,
    )


def read_monitor(records: Records, model: BatchModel) -> BatchMonitor:
    """Rebuild a batch model, checking its hash, its arrays and its check spectra's results."""
    if content_hash([model.parameters, model.time, model.axis_unit]) != model.model_hash:
        raise IntegrityError(f"{model.label} does not match its hash. Run {call('verify')}.")
    stored = records.json(model.parameters, Parameters)
    arrays = {key: records.array(stored.arrays[key]).reshape(s) for key, s in stored.shapes.items()}
    return BatchMonitor.from_parts(stored.description, arrays)


def batch_model_summary(workspace: Session, model: BatchModel) -> BatchModelSummary:
    held_out = workspace.records.json(model.findings, list[HeldOut])
    alarmed = [outcome.batch for outcome in held_out if outcome.alarm]
    notes = []
    if alarmed:
        notes.append(
            f"Held out, {some(alarmed)} would raise an alarm. An unusual batch widens the limits "
            "and hides faults: unless it was good, train with "
            f"{option('where', 'batch!=' + alarmed[0])}."
        )
    return BatchModelSummary(
        name=model.id,
        version=model.revision,
        iri=workspace.records.iri(model.key),
        time=model.time,
        time_unit=time_unit(model.time),
        rows=len(model.spectra),
        preprocess=model.preprocess,
        components=model.components,
        hold=model.hold,
        alarm_rate=model.alarm_rate,
        batches_alarmed=alarmed,
        held_out=Results(held_out),
        excluded=[id_of(key) for key in model.excluded],
        exclusion_reason=model.exclusion_reason,
        model_hash=model.model_hash,
        notes=notes,
        **standing_of(Standing(workspace.records), model),
    )


def replay_batch_model(workspace: Session, model: BatchModel) -> Iterator[tuple[str, Any, Any]]:
    records = workspace.records
    course = course_of(records, model)
    offered = [*course.spectra, *(records.get(key, Spectrum) for key in model.excluded)]
    shapes = [records.get(key, Shapes) for key in model.shapes]
    verdict = judge_spectra(records.seen_by(model), offered, shapes)
    yield "excluded", sorted(model.excluded), sorted(verdict.rejected)
    now, held_out = _fit(workspace, course, model.settings)
    stored = read_monitor(records, model)
    yield "components", model.components, now.components
    yield "held-out batches", records.json(model.findings, list[HeldOut]), held_out
    yield "mean course", stored.trajectory.means, now.trajectory.means
    yield "loadings", stored.trajectory.domain.loadings, now.trajectory.domain.loadings
    yield "limits", asdict(stored.limits), asdict(now.limits)
