"""Whether the ledger and the index answer, and keeping an index on a server caught up."""

import logging
import threading

from spectrail.errors import SpectrailError
from spectrail.workflows.session import Session

FOLLOW_SECONDS = 5.0

_log = logging.getLogger("spectrail")


def ledger_position(workspace: Session) -> int | None:
    """Return the ledger's last entry, or None if it cannot be read."""
    try:
        return workspace.records.ledger.head().seq
    except SpectrailError as error:
        _log.error("%s", error)
        return None


def index_position(workspace: Session) -> int | None:
    """Return the last entry that the index holds, or None if it cannot be read."""
    try:
        return workspace.index.position(workspace.records)
    except SpectrailError:
        return None


def follow(workspace: Session, stop: threading.Event) -> None:
    """Feed a shared index until told to stop, so that a query finds little left to do."""
    failing = False
    while workspace.index.shared and not stop.wait(FOLLOW_SECONDS):
        try:
            workspace.index.catch_up(workspace.records)
        except SpectrailError as error:
            if not failing:
                _log.warning("The index is falling behind. %s", error)
            failing = True
        else:
            if failing:
                _log.warning("The index has caught up.")
            failing = False
