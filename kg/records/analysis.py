"""Records of comparing methods, and of testing a model by resampling."""

from typing import Annotated, Any

from spectrail.kg.records.base import Blob, Input, Key, Link, Value, register
from spectrail.kg.records.derived import Derived


class AnalysisRecord(Derived, frozen=True, kw_only=True):
    """Figures from fitting a set's admitted rows again and again, in lineage groups."""

    set: Annotated[Key, Link("prov:wasDerivedFrom", "st:studiedSet")]
    gate: Annotated[Key, Input("st:gateReport")]
    group_by: Annotated[str, Value("st:groupBy")]
    group_query: Annotated[str | None, Value("st:groupQuery")] = None
    findings: Annotated[str, Blob()]  # every figure, in JSON


@register
class MethodComparison(AnalysisRecord, frozen=True, kw_only=True, tag="comparison"):
    classes = ("st:MethodComparison",)

    exclusion_reason: Annotated[str | None, Value("st:exclusionReason")] = None
    contenders: tuple[dict[str, Any], ...]  # the settings of each; the first is the baseline
    lowest: Annotated[str, Value("st:lowestError")]


@register
class ModelAssessment(AnalysisRecord, frozen=True, kw_only=True, tag="assessment"):
    classes = ("st:ModelAssessment",)

    model: Annotated[Key, Link("prov:wasDerivedFrom", "st:model")]
    resamples: Annotated[int | None, Value("st:resamples")] = None
    permutations: Annotated[int | None, Value("st:permutations")] = None
    held_out: Annotated[str | None, Value("st:heldOutSource")] = None
    p_value: Annotated[float | None, Value("st:permutationP")] = None
