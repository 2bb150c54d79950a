"""The refusal for a library that comes with an extra."""

from collections.abc import Iterator
from contextlib import contextmanager

from spectrail.errors import InputError


@contextmanager
def needing(extra: str, what: str = "This workspace") -> Iterator[None]:
    """Enclose the imports of an extra's libraries."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"{what} needs {error.name}. Install Spectrail with its `{extra}` extra."
        ) from None
