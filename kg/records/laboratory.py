"""Records: chromatograms, glycans and stability: where reference values come from."""

from dataclasses import dataclass
from typing import Annotated, Any

import msgspec

from spectrail.kg.records.base import Blob, Key, Link, Record, UnitSymbol, Value, register
from spectrail.kg.records.derived import Derived

_FROM = "prov:wasDerivedFrom"


class RetentionWindow(msgspec.Struct, frozen=True):
    name: str
    start: float
    end: float


@dataclass(frozen=True, slots=True)
class StoredHump:
    time: float
    width: float
    area: float


@register
class IntegrationMethod(Record, frozen=True, kw_only=True, tag="integration_method"):
    classes = ("st:IntegrationMethod",)
    versioned = True

    time_unit: Annotated[str | None, UnitSymbol("st:axisUnit")] = None
    settings: dict[str, Any]
    windows: tuple[RetentionWindow, ...] = ()


@register
class PeakTable(Derived, frozen=True, kw_only=True, tag="peak_table"):
    """One integration of a chromatogram. Its settings and windows are in the trace's time unit."""

    classes = ("st:PeakTable",)

    spectrum: Annotated[Key, Link(_FROM, "st:chromatogram")]
    method: Annotated[Key | None, Link(_FROM, "st:integrationMethod")] = None
    settings: dict[str, Any]
    windows: tuple[RetentionWindow, ...] = ()
    noise: Annotated[float, Value("st:baselineNoise")]
    findings: Annotated[str, Blob()]  # the peaks before any manual change, in JSON
    humps: tuple[StoredHump, ...] = ()  # broad rises that were left to the baseline


@register
class Peak(Derived, frozen=True, kw_only=True, tag="peak"):
    """Its area percent and resolution depend on other peaks, and are composed on reading."""

    classes = ("st:Peak",)

    table: Annotated[Key, Link(_FROM, "st:peakTable")]
    retention_time: Annotated[float, Value("st:retentionTime")]
    area: Annotated[float, Value("st:peakArea")]
    height: Annotated[float, Value("st:peakHeight")]
    start: Annotated[float, Value("st:peakStart")]
    end: Annotated[float, Value("st:peakEnd")]
    baseline: tuple[float, float]
    width: Annotated[float | None, Value("st:halfHeightWidth")] = None
    tailing: Annotated[float | None, Value("st:tailingFactor")] = None
    signal_to_noise: Annotated[float, Value("st:peakSignalToNoise")]
    flags: Annotated[tuple[str, ...], Value("st:reviewFlag")] = ()
    riders: Annotated[tuple[Key, ...], Link("st:skimmedPeak")] = ()


class Standard(msgspec.Struct, frozen=True):
    table: Key
    amount: float


@register
class Curve(Derived, frozen=True, kw_only=True, tag="curve"):
    classes = ("st:CalibrationCurve",)

    analyte: Annotated[str, Value("st:quantifiedAnalyte")]
    unit: Annotated[str, UnitSymbol("qudt:hasUnit")]
    slope: Annotated[float, Value("st:curveSlope")]
    intercept: Annotated[float, Value("st:curveIntercept")]
    r2: Annotated[float, Value("st:curveR2")]
    method: Annotated[Key, Link(_FROM, "st:integrationMethod")]
    window: Annotated[str, Value("st:retentionWindow")]
    weight: str
    standards: tuple[Standard, ...]
    tables: Annotated[tuple[Key, ...], Link(_FROM)]
    peaks: Annotated[tuple[Key, ...], Link(_FROM, "st:standardPeak")]
    references: Annotated[tuple[Key, ...], Link(_FROM)] = ()


@register
class Amount(Derived, frozen=True, kw_only=True, tag="amount"):
    """What one injection holds: by a curve, or else as a window's share of the area."""

    classes = ("st:Amount",)

    analyte: Annotated[str, Value("st:quantifiedAnalyte")]
    value: Annotated[float | None, Value("st:amountFound")] = None
    unit: Annotated[str, UnitSymbol("qudt:hasUnit")]
    flags: Annotated[tuple[str, ...], Value("st:reviewFlag")] = ()
    uncertainty: float | None = None
    dilution: float = 1.0
    window: Annotated[str, Value("st:retentionWindow")]
    table: Annotated[Key, Link(_FROM, "st:peakTable")]
    curve: Annotated[Key | None, Link(_FROM, "st:calibrationCurve")] = None
    peaks: Annotated[tuple[Key, ...], Link(_FROM)] = ()


@register
class PeakComparison(Derived, frozen=True, kw_only=True, tag="peak_comparison"):
    classes = ("st:PeakComparison",)

    run: Annotated[str, Value("st:runName")]
    reference_run: Annotated[str, Value("st:referenceRunName")]
    new: Annotated[int, Value("st:newPeaks")]
    tolerances: dict[str, Any]
    time_unit: str | None = None
    inputs_used: Annotated[tuple[Key, ...], Link(_FROM)] = ()  # peak tables and peaks, or files
    features: Annotated[str, Blob()]  # of both runs, in JSON
    findings: Annotated[str, Blob()]


@register
class Glycosylation(Derived, frozen=True, kw_only=True, tag="glycosylation"):
    classes = ("st:Glycosylation",)

    material: Annotated[Key, Link(_FROM)]
    rate: Annotated[float, Value("st:glycosylationRate")]
    intact_mass: Annotated[float, Value("st:intactMass")]
    sequence_mass: Annotated[float, Value("st:sequenceMass")]


@register
class GlycanProfile(Derived, frozen=True, kw_only=True, tag="glycan_profile"):
    classes = ("st:GlycanProfile",)

    material: Annotated[Key, Link(_FROM)]
    molar: Annotated[bool, Value("st:molarShares")]
    shares: dict[str, float]
    fractions: dict[str, float]


class StabilityStudy(Derived, frozen=True, kw_only=True):
    months: Annotated[float | None, Value("st:shelfLifeMonths")] = None
    lower: Annotated[float | None, Value("st:lowerStabilityLimit")] = None
    upper: Annotated[float | None, Value("st:upperStabilityLimit")] = None
    confidence: float
    where: tuple[str, ...] = ()
    batches: Annotated[tuple[Key, ...], Link(_FROM)] = ()
    results: Annotated[str, Blob()]  # the rows that were fitted, in JSON
    findings: Annotated[str, Blob()]


@register
class ShelfLife(StabilityStudy, frozen=True, kw_only=True, tag="shelf_life"):
    classes = ("st:ShelfLife",)

    pooling: Annotated[str, Value("st:poolingModel")]
    pooled_error: bool = False  # without it, separate fits took each batch's own error


@register
class ArrheniusFit(StabilityStudy, frozen=True, kw_only=True, tag="arrhenius_fit"):
    classes = ("st:ArrheniusFit",)

    activation_energy: Annotated[float, Value("st:activationEnergy")]
    storage: Annotated[float, Value("st:storageTemperature")]
    order: int
