"""Spectral axes: their units, the headers that name them, and the check that all must pass."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spectrail.errors import InputError
from spectrail.readers.containers.cells import Cell, Notation, quoted, readings, text_of
from spectrail.readers.tables.headers import key_of

_UNITS = {
    "cm-1": r"cm ?\^?[({]?-1[)}]?|cm[_.]?1|1 ?/ ?cm|/cm|per[ _-]?cm|rcm|(reciprocal|inverse)[ _]cm",
    "nm": r"nm|nanomet(er|re)s?",
    "um": r"[uμ]m|microns?|micromet(er|re)s?",
    "min": r"mins?|minutes?",
    "s": r"s|secs?|seconds?",
}
_WAVENUMBER = r"wave_?numbers?|wn"
# In order of preference, for a file that gives one spectrum on several axes.
_AXIS_NAMES = (
    r"raman_?shift|shift",
    rf"{_WAVENUMBER}|wave|(1_)?cm(_?1)?",
    r"wave_?lengths?|wl|lambda|λ|nm|[uμ]m",
    r"retention_?time|r_?time|ret_time|rt|time|min|minutes",
    r"x|x_?axis|axis",
    r"pixels?|px|channel|index",
)
PIXEL_RANK = len(_AXIS_NAMES) - 1
_CHANNEL = re.compile(r"(\D*?(?:cm.?1[ _]+)?)([0-9]+(?:[.,][0-9]+)*)(\D.*)?")


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("−", "-").replace("–", "-")


def canonical_unit(spelling: str) -> str | None:
    """Return `cm-1`, `nm`, `um`, `s` or `min` for any usual spelling, else None."""
    text = _folded(spelling).strip()
    if re.fullmatch(_WAVENUMBER, text):
        return "cm-1"
    return next((unit for unit, pattern in _UNITS.items() if re.fullmatch(pattern, text)), None)


def unit_in(label: str) -> str | None:
    """Return the axis unit that a label such as `Raman shift` or `Wavelength (nm)` states."""
    text = _folded(label)
    for unit, pattern in _UNITS.items():
        if re.search(rf"(?<![a-z])({pattern})(?![a-z])", text) and text.strip("_ ") != "s":
            return unit
    return "cm-1" if re.search(rf"(^|_)({_WAVENUMBER}|raman_?shift)($|_)", key_of(text)) else None


def axis_rank(header: str) -> int | None:
    """Return None unless the header names an axis. The better axis has the lower rank."""
    unit = r"(_(in_)?(rel_)?((1_)?cm(_?1)?|nm|[uμ]m|mins?|minutes|s|sec|seconds))?"
    key = key_of(_folded(header[:80]))
    return next((i for i, n in enumerate(_AXIS_NAMES) if re.fullmatch(f"({n}){unit}", key)), None)


def names_spectral_axis(header: str) -> bool:
    """Tell whether a header can mean nothing but an axis, unlike `time` or `x`."""
    return axis_rank(header) in (0, 1, 2)


@dataclass(frozen=True, slots=True)
class Channels:
    """The headers of a wide table that are axis values."""

    columns: list[int]
    numbers: list[Cell]
    label: str  # what surrounds the number, as in wn_400 or 1100 nm

    def roughly(self) -> NDArray[np.float64]:
        """Return the values under the more likely decimal mark, to judge a layout by."""
        return rough_numbers(self.numbers)

    def axis(self, body: Notation, place: str) -> NDArray[np.float64]:
        """Return the values. Headers are text, so their mark can differ from the body's."""
        notation = Notation(lambda: self.numbers, stated=None, usual=".")
        if notation.mark is None and any(
            isinstance(n, str) and not n.isdigit() for n in self.numbers
        ):
            mark = "," if body.is_decimal(",") else body.mark
            largest = max(readings(number).get(mark or ".", np.inf) for number in self.numbers)
            if largest < 100_000:  # no axis runs higher
                notation = Notation(stated=mark, usual=".")
        axis = np.array([notation.read(number, lambda: place) for number in self.numbers])
        check_axis(axis, lambda i: f"{place}, column {self.columns[i] + 1}")
        return axis


def rough_numbers(cells: Sequence[Cell]) -> NDArray[np.float64]:
    found = [readings(cell) for cell in cells]
    marks = Counter(mark for values in found if len(values) == 1 for mark in values)
    mark = "," if marks[","] > marks["."] else "."
    return np.array([values.get(mark, next(iter(values.values()), np.nan)) for values in found])


def find_channels(cells: Sequence[Cell]) -> Channels | None:
    """Return the largest family of headers that differ in their number alone."""
    families: dict[tuple[str, str], tuple[list[int], list[Cell]]] = {}
    for column, cell in enumerate(cells):
        number, affixes = cell, ("", "")
        if not readings(cell):
            match = _CHANNEL.fullmatch(text_of(cell)[:80])
            if match is None or not readings(match[2]):
                continue
            prefix, number = match[1].casefold(), match[2]
            if re.fullmatch(r"(.*[ _])?-", prefix):
                prefix, number = prefix[:-1], f"-{number}"
            affixes = (prefix.strip(), (match[3] or "").strip().casefold())
        columns, numbers = families.setdefault(affixes, ([], []))
        columns.append(column)
        numbers.append(number)
    found = [
        Channels(columns, numbers, label)
        for affixes, (columns, numbers) in families.items()
        for label in [" ".join(affixes).strip()]
        if len(columns) >= (2 if not label or unit_in(label) or axis_rank(label) is not None else 8)
    ]
    return max(found, key=lambda family: len(family.columns), default=None)


def is_monotonic(values: NDArray[np.float64]) -> bool:
    if len(values) < 2 or not np.isfinite(values).all():
        return False
    return bool((values[1:] > values[:-1]).all() or (values[1:] < values[:-1]).all())


def check_axis(axis: NDArray[np.float64], place: Callable[[int], str]) -> None:
    """Refuse an axis that is not finite and strictly monotonic. `place` names a point."""
    if is_monotonic(axis):
        return
    if len(axis) < 2:
        raise InputError(f"{place(0)}: a spectrum needs at least two points, not {len(axis)}.")
    if not (finite := np.isfinite(axis)).all():
        raise InputError(f"{place(int(finite.argmin()))}: an axis value is missing or infinite.")
    rising, falling = axis[1:] > axis[:-1], axis[1:] < axis[:-1]
    point = int((rising if rising.sum() >= falling.sum() else falling).argmin()) + 1
    raise InputError(
        f"{place(point)}: the axis value {quoted(float(axis[point]))} follows "
        f"{quoted(float(axis[point - 1]))}, but an axis must rise or fall throughout. "
        "Remove or correct the repeated or misplaced channel."
    )
