"""CSV that a spreadsheet opens without running any of it."""

import csv
import io
import re
from collections.abc import Iterable

_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?")


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Return rows as CSV. Text that would be read as a formula gets a leading apostrophe."""
    output = io.StringIO()
    csv.writer(output).writerows(map(_as_text, row) for row in rows)
    return output.getvalue()


def _as_text(cell: object) -> object:
    formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if formula and not _NUMBER.fullmatch(str(cell)) else cell
