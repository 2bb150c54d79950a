"""Writing a file whole or not at all, and never over another."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from spectrail.errors import ConflictError, StorageError
from spectrail.workflows.session import PathLike


@contextmanager
def new_file(output: PathLike, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a path to write. It takes the name `output` only once it is complete."""
    target = Path(output)
    if target.exists() and not (overwrite and target.is_file()):
        raise ConflictError(f"{target} exists already. Name another file, or remove it.")
    draft = target.with_name(f".{secrets.token_hex(4)}.partial")
    try:
        draft.touch()
        yield draft
        draft.replace(target)
    except OSError as error:
        raise StorageError(f"Cannot write {target} ({error.strerror}). Check the folder.") from None
    finally:
        if draft.exists():
            draft.unlink()
