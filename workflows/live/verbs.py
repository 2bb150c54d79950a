"""What this subject adds to `Workspace`, `show` and `replay`."""

from collections.abc import Callable, Iterator
from typing import Any

from spectrail.kg.record import Record
from spectrail.workflows.live import following, watching
from spectrail.workflows.session import Session


class LiveVerbs(Session):
    """Predicting the files that an instrument drops, and following a batch as it runs."""

    watch = watching.watch
    latest = following.latest
    set_aside = following.set_aside


VIEWS: dict[type[Record], Callable[[Session, Any], object]] = {}
REPLAYS: dict[type[Record], Callable[[Session, Any], Iterator[tuple[str, Any, Any]]]] = {}
