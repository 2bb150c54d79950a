"""Acquisition times. One that cannot be trusted is left out, with a note."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from spectrail.errors import InputError
from spectrail.messages import option
from spectrail.readers.instruments.file import InstrumentFile
from spectrail.readers.times import DateOrderError, parse_time

_FIRST_YEAR = 1970  # a clock that was never set gives an earlier one
_ANY_TIME = datetime.fromisoformat("2001-01-15T12:00")


def acquired(
    file: InstrumentFile, written: str | datetime, *, day_first: bool = False
) -> datetime | None:
    """Return the zoned time that a file states, if it is a real date with a time of day."""
    if isinstance(written, str):
        written = " ".join(written[:100].split())
        if ":" not in written:
            if written:
                file.note(f"the date {written!r} has no time of day, and was left out.")
            return None
        written = re.sub(r" ?\(?(?:GMT|UTC) ?([+-]\d{1,2})(:\d\d)?\)?$", _as_offset, written)
    options = replace(file.options, date_order="dmy") if day_first else file.options
    try:
        time = parse_time(written, options, file.name)
    except InputError as error:
        parse_time(_ANY_TIME, options, file.name)  # an unknown zone is the user's to correct
        is_order = isinstance(error, DateOrderError)
        remedy = f" {option('date_order')} can settle it." if is_order else ""
        file.note(f"the time {written} is not valid or is ambiguous, and was left out.{remedy}")
        return None
    if time.year < _FIRST_YEAR:
        file.note(f"the acquisition time {time:%Y-%m-%d} is not plausible, and was left out.")
        return None
    return time


def acquired_on(file: InstrumentFile, fields: Sequence[int]) -> datetime | None:
    """Do the same for a year, month, day, hour and minute."""
    return acquired(file, "{:04}-{:02}-{:02} {:02}:{:02}".format(*fields))


def _as_offset(match: re.Match[str]) -> str:
    return f" {match[1][0]}{match[1][1:]:0>2}{match[2] or ':00'}"
