"""Backing up a live workspace, and restoring it."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from spectrail.errors import ConflictError, IntegrityError, NotFoundError, StorageError
from spectrail.kg.ledger.chain import Ledger
from spectrail.workflows.audit.verifying import Verification, verify
from spectrail.workflows.outputs import new_file
from spectrail.workflows.session import LEDGER_FILE, PathLike, Session, is_workspace


@dataclass(frozen=True, slots=True)
class Backup:
    file: str
    entries: int
    head: str


def backup(workspace: Session, output: PathLike) -> Backup:
    """Copy the ledger to one SQLite file while others go on writing. The index is not needed."""
    with new_file(output, "sqlite") as draft:
        workspace.records.ledger.copy_to(draft)
        copy = Ledger(draft)
        head = copy.head()
        copy.close()
    return Backup(str(output), head.seq, str(head))


def restore(backup: PathLike, directory: PathLike) -> Verification:
    folder = Path(directory)
    if not Path(backup).is_file():
        raise NotFoundError(f"There is no file {backup}. Name one that `spectrail backup` wrote.")
    if is_workspace(folder) or any(folder.glob(f"{LEDGER_FILE}*")):
        raise ConflictError(f"{folder} holds a ledger already. Restore into a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as trial:
        shutil.copyfile(backup, Path(trial, LEDGER_FILE))
        try:
            restored = Session.open(trial)
            result = verify(restored)
        except (IntegrityError, StorageError):
            raise IntegrityError(f"{backup} is cut short, or is no backup. Use another.") from None
        restored.records.ledger.close()
        if not result.ok:
            raise IntegrityError(f"{backup} is not intact, so use another. {result.problems[0]}")
        Path(trial, LEDGER_FILE).rename(folder / LEDGER_FILE)
    return result
