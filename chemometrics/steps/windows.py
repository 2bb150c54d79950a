"""Averaging along time: which neighbours a spectrum is averaged with before any other step."""

import re
from dataclasses import dataclass

from spectrail.errors import InputError, LimitError

MAX_SIZE = 1001
MAX_WINDOWS = 12
SEARCHED_SIZES = (1, 3, 7, 15, 31, 63)

_NAME = r"\b(trailing|cent(?:red|ered))\b"
_LEADING = re.compile(rf"\s*{_NAME}\s*(?:\(([^()]*)\))?\s*(?:,|$)", re.IGNORECASE)
_SIZE = re.compile(r"\s*[0-9]{1,9}\s*")


@dataclass(frozen=True)
class Window:
    """A trailing window ends at its spectrum. A centred one has it in the middle."""

    size: int
    centred: bool = False

    def __post_init__(self) -> None:
        if self.size > MAX_SIZE:
            raise LimitError(f"A window may hold {MAX_SIZE} spectra, not {self.size}.")
        if self.size < 1 or (self.centred and self.size % 2 == 0):
            raise InputError(
                f"{self} is no window. Give the number of spectra: at least 1, and odd if centred."
            )

    @classmethod
    def parse(cls, text: str) -> "Window":
        return split_windows(text)[0][0]

    @property
    def delay(self) -> int:
        """The number of later spectra that a value has to wait for."""
        return self.size // 2 if self.centred else 0

    @property
    def behind(self) -> int:
        return self.size - 1 - self.delay

    def __str__(self) -> str:
        return f"{'centred' if self.centred else 'trailing'}({self.size})"


def split_windows(steps: str | None, search: bool = False) -> tuple[list[Window], str | None]:
    """Part ``trailing(15), snv`` into the windows to try, shortest first, and the other steps.

    Several sizes are tried against each other, and no size means the usual ones. A search also
    tries the usual sizes under a single given one, so the lag never passes what was asked for.
    """
    if steps is None:
        return [], None
    leading = _LEADING.match(steps)
    rest = steps[leading.end() :] if leading else steps
    written = leading[2].split(",") if leading and (leading[2] or "").strip() else []
    if re.search(_NAME, rest, re.IGNORECASE) or not all(map(_SIZE.fullmatch, written)):
        raise InputError(
            f"Cannot read the window in {steps!r}. Write one, before the other steps and in whole "
            "numbers of spectra, as in 'trailing(15), snv' or 'centred(5,15,31)'."
        )
    if not leading:
        return [], steps
    if len(written) > MAX_WINDOWS:
        raise LimitError(f"Up to {MAX_WINDOWS} windows can be tried, not {len(written)}.")
    sizes = set(map(int, written)) or set(SEARCHED_SIZES)
    if search and len(sizes) == 1:
        sizes |= {size for size in SEARCHED_SIZES if size < max(sizes)}
    centred = leading[1].casefold() != "trailing"
    return [Window(size, centred) for size in sorted(sizes)], rest.strip() or "none"


def joined(*steps: str | None) -> str:
    """Write steps one after the other."""
    return ", ".join(text for text in steps if text and text != "none") or "none"
