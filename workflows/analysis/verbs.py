"""What this subject adds to `Workspace`, `show` and `replay`."""

from collections.abc import Callable, Iterator
from typing import Any

from spectrail.kg.analysis import MethodComparison, ModelAssessment
from spectrail.kg.record import Record
from spectrail.workflows.analysis import assessing, comparing, explaining, exploring
from spectrail.workflows.session import Session


class AnalysisVerbs(Session):
    """Looking at data and models: exploration, comparison, explanation and resampling."""

    explore = exploring.explore
    compare = comparing.compare
    explain = explaining.explain
    assess = assessing.assess


VIEWS: dict[type[Record], Callable[[Session, Any], object]] = {
    MethodComparison: comparing.comparison_result,
    ModelAssessment: assessing.assessment_result,
}
REPLAYS: dict[type[Record], Callable[[Session, Any], Iterator[tuple[str, Any, Any]]]] = {
    MethodComparison: comparing.replay_comparison,
    ModelAssessment: assessing.replay_assessment,
}
