"""The number tables of JCAMP-DX: plain (AFFN, PAC) and compressed (SQZ, DIF, DUP).

In the compressed forms a letter stands for a number's sign and first digit, and says whether the
number is a value, a difference from the value before, or a count of repeats.
"""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spectrail.readers.instruments.file import Floats

_GAP, _DIGIT, _SIGN, _VALUE, _DIFFERENCE, _REPEAT, _FOREIGN = range(7)


class TableError(ValueError):
    """A table breaks the format's rules. The message is a clause that says how."""


@dataclass(frozen=True, slots=True)
class Ordinates:
    """A decoded `(X++(Y..Y))` table, before any factor is applied."""

    values: Floats
    line_x: Floats  # the x that opens each line
    line_index: NDArray[np.intp]  # the position in `values` of each line's first y
    closing_check_failed: bool


def _character_tables() -> tuple[bytes, bytes, bytes]:
    """For each byte: its role, the sign that it implies, and the plain character it stands for."""
    roles, signs, plain = bytearray([_FOREIGN] * 256), bytearray(256), bytearray(b" " * 256)
    for characters, role, sign, meanings in (
        (b" \t\n,;", _GAP, 0, b"     "),
        (b"0123456789.", _DIGIT, 0, b"0123456789."),
        (b"+-", _SIGN, 0, b"+-"),
        (b"@ABCDEFGHI?", _VALUE, 0, b"0123456789?"),
        (b"abcdefghi", _VALUE, ord("-"), b"123456789"),
        (b"%JKLMNOPQR", _DIFFERENCE, 0, b"0123456789"),
        (b"jklmnopqr", _DIFFERENCE, ord("-"), b"123456789"),
        (b"STUVWXYZs", _REPEAT, 0, b"123456789"),
    ):
        for character, meaning in zip(characters, meanings, strict=True):
            roles[character], signs[character], plain[character] = role, sign, meaning
    return bytes(roles), bytes(signs), bytes(plain)


_ROLES, _SIGNS, _PLAIN = _character_tables()
_PLAIN_CHARACTERS = b" \t\n,;0123456789.+-?Ee"


def _parse(text: bytes) -> Floats:
    """Parse numbers with spaces between them. Most tables hold integers, which parse faster."""
    if text.strip() and not any(mark in text for mark in (b".", b"e", b"?", b"- ", b"+ ")):
        integers = np.fromstring(text, np.int64, sep=" ").astype(np.float64)
        if np.abs(integers).max() < 1e18:  # longer ones are clipped
            return integers
    try:
        return np.fromiter(map(float, text.replace(b"?", b"nan").split()), np.float64)
    except ValueError:
        raise TableError("its table holds a malformed number") from None


def _scan(table: bytes, *, compressed: bool) -> tuple[Floats, NDArray[np.uint8], NDArray[np.intp]]:
    """Return a table's numbers, the role of each, and the index of each line's first number."""
    table = b"\n" + table + b"\n"
    characters = np.frombuffer(table, np.uint8)
    roles = np.frombuffer(table.translate(_ROLES), np.uint8).copy()
    if roles.max() == _FOREIGN:
        raise TableError(f"its table holds the character {chr(table[roles.argmax()])!r}")
    # Three output bytes for each input byte: a gap, a sign and a digit. Zeros are dropped.
    spelled = np.zeros((len(table), 3), np.uint8)
    spelled[:, 1] = np.frombuffer(table.translate(_SIGNS), np.uint8)
    spelled[:, 2] = np.frombuffer(table.translate(_PLAIN), np.uint8)
    if b"E" in table or b"e" in table:
        # E is also the compressed digit 5. Among compressed numbers, an exponent has a sign.
        marks = np.flatnonzero(characters | 0x20 == ord("e"))
        marks = marks[roles[marks - 1] == _DIGIT]
        signed = marks[roles[marks + 1] == _SIGN]
        marks = signed if compressed else marks
        roles[marks] = roles[signed + 1] = _DIGIT
        spelled[marks, 1:] = 0, ord("e")
    opens = roles > _DIGIT
    opens[1:] |= (roles[1:] == _DIGIT) & (roles[:-1] == _GAP)
    spelled[:, 0] = opens * np.uint8(ord(" "))
    starts = np.flatnonzero(opens)
    numbers = _parse(spelled.tobytes().translate(None, b"\0"))
    lines = np.searchsorted(starts, np.flatnonzero(characters == ord("\n")))
    return numbers, roles[starts], lines[:-1][lines[:-1] != lines[1:]]


def decode_pairs(table: bytes) -> tuple[Floats, Floats]:
    """Decode an `(XY..XY)` table."""
    table = table.translate(None, b"()")
    if foreign := table.translate(None, _PLAIN_CHARACTERS):
        raise TableError(f"its table holds the character {chr(foreign[0])!r}")
    try:
        words = table.translate(bytes.maketrans(b",;", b"  ")).replace(b"?", b"nan").split()
        numbers = np.fromiter(map(float, words), np.float64, len(words))
    except ValueError:
        numbers = _scan(table, compressed=False)[0]
    if len(numbers) % 2:
        raise TableError("its table has an x without a y")
    return numbers[0::2], numbers[1::2]


def _is_compressed(table: bytes) -> bool:
    if table.translate(None, _PLAIN_CHARACTERS):
        return True
    # With E and e as its only letters, a compressed table still has one straight after a line's x.
    return (b"E" in table or b"e" in table) and bool(
        re.search(rb"\n[ \t]*+[+-]?[\d.]++[ \t]*+[Ee](?![+-]|\d++[ \t,+-]++[\d.?])", b"\n" + table)
    )


def decode_ordinates(table: bytes, count: int) -> Ordinates:
    """Decode an `(X++(Y..Y))` table that must hold exactly `count` values."""
    numbers, roles, lines = _scan(table, compressed=_is_compressed(table))
    is_x = np.zeros(len(numbers) + 1, bool)
    is_x[lines] = True
    lines = lines[~is_x[lines + 1] & (lines + 1 < len(numbers))]  # an x alone says nothing
    is_x = is_x[:-1]

    repeats = np.ones(len(numbers))
    runs = np.flatnonzero(roles == _REPEAT)
    counts = numbers[runs]
    if (is_x[runs] | is_x[runs - 1] | (roles[runs - 1] == _REPEAT) | (counts % 1 != 0)).any():
        raise TableError("a repeat count in its table follows no value or is not whole")
    repeats[runs - 1] = counts
    repeats[runs] = repeats[is_x] = 0
    roles[runs] = roles[runs - 1]
    is_difference = roles == _DIFFERENCE

    # After a line that ends in a difference, the next line repeats the last value as a check.
    firsts = lines + 1
    is_check = is_difference[lines - 1] & ~is_difference[firsts] & ~np.isnan(numbers[firsts])
    is_check[:1] = False
    found = repeats.sum() - is_check.sum()
    if found != count:
        raise TableError(f"its table has {found:,.0f} points where its header states {count:,}")
    if is_difference[firsts[0]]:
        raise TableError("its table starts with a difference")

    lengths = repeats.astype(np.intp)
    values = np.repeat(numbers, lengths)
    if is_difference.any():
        stepped = np.repeat(is_difference, lengths)
        climb = np.cumsum(np.where(stepped, values, 0))
        anchors = np.maximum.accumulate(np.where(stepped, 0, np.arange(len(values))))
        values = values[anchors] + (climb - climb[anchors])

    positions = (np.cumsum(lengths) - lengths)[firsts]
    checks = positions[is_check]
    stated, reached = values[checks], values[checks - 1]
    failed = checks[np.abs(stated - reached) > 1e-6 + 1e-12 * np.abs(stated)]
    if len(failed) and failed[0] != len(values) - 1:
        line = np.searchsorted(positions, failed[0]) + 1
        raise TableError(f"the check value on line {line} of its table is wrong")
    return Ordinates(
        values=np.delete(values, checks) if len(checks) else values,
        line_x=numbers[lines],
        line_index=positions - np.cumsum(is_check),
        closing_check_failed=bool(len(failed)),
    )
