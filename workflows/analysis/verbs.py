"""What this subject adds to `Workspace`, `show` and `replay`."""

from collections.abc import Callable, Iterator
from typing import Any

from spectrail.kg.record import Record
from spectrail.workflows.session import Session


class AnalysisVerbs(Session):
    """Looking at data and models: exploration, comparison, explanation and resampling."""


VIEWS: dict[type[Record], Callable[[Session, Any], object]] = {}
REPLAYS: dict[type[Record], Callable[[Session, Any], Iterator[tuple[str, Any, Any]]]] = {}
