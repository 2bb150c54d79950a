"""Records: batch monitoring, end points and designed calibration."""

from datetime import datetime
from typing import Annotated, Any

import msgspec

from spectrail.kg.records.base import Blob, Key, Link, UnitSymbol, Value, register
from spectrail.kg.records.derived import Derived, ModelState


class Timed(Derived, frozen=True, kw_only=True):
    """A result from spectra along process time."""

    reads_lineage = True

    time: Annotated[str, Value("st:timeScale")]  # hours, clock, or an attribute's name
    spectra: Annotated[tuple[Key, ...], Link("prov:wasDerivedFrom")]  # by batch, then by time
    starts: Annotated[tuple[Key, ...], Link("prov:wasDerivedFrom", "st:clockStart")] = ()
    where: Annotated[tuple[str, ...], Value("st:selection")] = ()
    seen: datetime  # the time of the last record that the computation saw
    findings: Annotated[str, Blob()]  # every figure, in JSON


@register
class BatchModel(Timed, frozen=True, kw_only=True, tag="batch_model"):
    classes = ("st:BatchModel",)
    versioned = True

    batches: Annotated[tuple[Key, ...], Link("prov:wasDerivedFrom", "st:goodBatch")]
    shapes: Annotated[tuple[Key, ...], Link("st:shapes")]
    excluded: Annotated[tuple[Key, ...], Link("st:excluded")] = ()
    exclusion_reason: Annotated[str | None, Value("st:exclusionReason")] = None
    axis_unit: Annotated[str | None, UnitSymbol("st:axisUnit")] = None
    technique: Annotated[str | None, Value("st:technique")] = None
    settings: dict[str, Any] = {}
    preprocess: Annotated[str, Value("st:preprocessing")]
    components: Annotated[int, Value("st:components")]
    hold: Annotated[int, Value("st:hold")]
    alarm_rate: Annotated[float, Value("st:heldOutAlarmRate")]
    model_hash: Annotated[str, Value("st:modelHash")]
    parameters: Annotated[str, Blob()]  # `Parameters`, in JSON
    parts: Annotated[tuple[str, ...], Blob()]  # every blob that the parameters name


@register
class BatchCheck(Timed, frozen=True, kw_only=True, tag="batch_check"):
    classes = ("st:BatchCheck",)

    batch: Annotated[Key, Link("prov:wasDerivedFrom", "st:about")]
    batch_model: Annotated[Key, Link("prov:wasDerivedFrom", "st:batchModel")]
    alarm: Annotated[bool, Value("st:inAlarm")]
    decided_at: Annotated[Key | None, Link("st:decidedAt")] = None


class Criterion(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What an end point asks. Values are in the model's unit."""

    hold: int
    below: float | None = None
    above: float | None = None
    block: int | None = None
    limit: float | None = None  # of the moving-block deviation
    preprocess: str | None = None
    range: tuple[float, float] | None = None  # of a block's mean
    max_rsd: float | None = None  # in %


@register
class EndPoint(Timed, frozen=True, kw_only=True, tag="end_point"):
    classes = ("st:EndPoint",)

    batch: Annotated[Key, Link("prov:wasDerivedFrom", "st:about")]
    rule: Annotated[str, Value("st:endPointRule")]
    criteria: Criterion
    model: Annotated[Key | None, Link("prov:wasDerivedFrom", "st:model")] = None
    model_status: Annotated[ModelState | None, Value("st:modelStatus")] = None
    predictions: Annotated[tuple[Key, ...], Link("prov:wasDerivedFrom")] = ()
    reached: Annotated[bool, Value("st:reached")]
    decided_at: Annotated[Key | None, Link("st:decidedAt")] = None


class Factor(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    low: float
    high: float
    unit: str | None = None


@register
class Design(Derived, frozen=True, kw_only=True, tag="design"):
    """Planned mixtures. Their nominal references derive from it."""

    classes = ("st:Design",)

    samples: Annotated[tuple[Key, ...], Link("st:plannedSample")]  # one for each run, in order
    factors: tuple[Factor, ...]
    levels: tuple[tuple[int, ...], ...]
    seed: int
    discrepancy: Annotated[float, Value("st:discrepancy")]
