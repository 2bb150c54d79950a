"""The filled rows of a text file, worksheet or data frame, before any has a meaning."""

import math
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from spectrail.errors import InputError
from spectrail.readers.containers.cells import Cell, Notation, text_of
from spectrail.readers.limits import MAX_VALUES, check_count

Record = str | Sequence[Cell]  # a line with no quotes stays whole until its cells are needed

_BULK_VALUES = 300_000  # below this, loading pyarrow costs more than it saves
_CHUNK_VALUES = 100_000
_THREADS = 3  # pyarrow parses while Python prepares the next chunks


@dataclass(frozen=True, slots=True)
class CellGrid:
    """Rows of cells, each with its line or row number."""

    name: str
    records: Sequence[Record]
    lines: Sequence[int]
    separator: str = ""  # empty unless the rows came from text
    headed: bool = False  # the first row is known to be the header
    complete: bool = True  # False if the last line has no line end
    uncalculated: Mapping[int, str] = field(default_factory=dict)  # row number -> a cell's address
    index: Sequence[Cell] = ()  # a data frame's own integer labels, from row number 1

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, rows: slice) -> Self:
        return replace(self, records=self.records[rows], lines=self.lines[rows])

    def take(self, rows: Sequence[int]) -> Self:
        records = [self.records[row] for row in rows]
        return replace(self, records=records, lines=[self.lines[row] for row in rows])

    def place(self, row: int) -> str:
        if self.headed and not self.lines[row]:
            return f"{self.name}, header"
        return f"{self.name}, {'line' if self.separator else 'row'} {self.lines[row]}"

    def cells(self, row: int) -> Sequence[Cell]:
        record = self.records[row]
        return record.split(self.separator) if isinstance(record, str) else record

    def texts(self, row: int) -> list[str]:
        """Return a row as text, without the empty cells at its end."""
        return [text_of(cell) for cell in self.cells(row)[: self.width(row)]]

    def width(self, row: int) -> int:
        """Return the position of a row's last filled cell."""
        cells = self.cells(row)
        return next((i for i in range(len(cells), 0, -1) if text_of(cells[i - 1])), 0)

    def columns(self, indices: Sequence[int]) -> dict[int, list[Cell]]:
        """Return some columns. A row that is too short gives empty cells."""
        reach = max(indices, default=-1) + 1
        columns: dict[int, list[Cell]] = {i: [] for i in indices}
        for record in self.records:
            row = record.split(self.separator, reach) if isinstance(record, str) else record
            for i, column in columns.items():
                column.append(row[i] if i < len(row) else "")
        return columns

    def check_width(self, width: int, *, allow_short: bool = False) -> None:
        """Refuse a row that has fewer than `width` cells, or something beyond them."""
        if not (self.complete or allow_short) and len(self) > 1:
            ends = [self.width(row) for row in (-2, -1)]
            if ends == [width, width - 1] and len(self.cells(-1)) == width and width > 8:
                raise InputError(
                    f"{self.place(-1)} stops after a separator, so the file is truncated. "
                    "Export it again, or end the line."
                )
        for row, record in enumerate(self.records):
            count = record.count(self.separator) + 1 if isinstance(record, str) else len(record)
            if count < width and not allow_short:
                raise InputError(
                    f"{self.place(row)} has {count} of {width} cells, so the file is truncated or "
                    "this line is not part of the table. Export it again, or remove the line."
                )
            if count > width and any(map(text_of, self.cells(row)[width:])):
                raise InputError(
                    f"{self.place(row)} has {self.width(row)} cells, but the table has "
                    f"{width} columns. Give each column a header, and put quotes around a cell "
                    "that holds the separator, such as a number with a decimal comma."
                )

    def notation(self, *groups: Sequence[int], stated: str | None) -> Notation:
        """Return the reader of the numbers in some groups of columns, each of which has a say."""

        def cells(indices: Sequence[int]) -> Iterator[Cell]:
            reach = max(indices) + 1
            for record in self.records:
                row = record.split(self.separator, reach) if isinstance(record, str) else record
                yield from (row[i] for i in indices if i < len(row))

        sources = [partial(cells, group) for group in groups if group]
        return Notation(*sources, stated=stated, usual="," if self.separator == ";" else ".")

    def numbers(
        self, indices: Sequence[int], labels: Sequence[str], notation: Notation
    ) -> NDArray[np.float64]:
        """Return ascending columns as an array of shape (rows, columns), NaN where missing."""
        check_count(self.name, len(self) * len(indices), MAX_VALUES, "values")
        block = np.empty((len(self), len(indices)))
        step = math.ceil(_CHUNK_VALUES / len(indices))
        bulk = block.size > _BULK_VALUES and bool(self.separator)

        def fill(start: int) -> None:
            chunk = self[start : start + step]
            try:
                values = chunk._plain_numbers(indices, notation, bulk)
                block[start : start + step] = values.reshape(len(chunk), len(indices))
            except ValueError:
                for row in range(start, start + len(chunk)):
                    block[row] = self._row_numbers(row, indices, labels, notation)

        with ThreadPoolExecutor(_THREADS) as pool:
            list((pool.map if bulk else map)(fill, range(0, len(self), step)))
        return block

    def _row_numbers(
        self, row: int, indices: Sequence[int], labels: Sequence[str], notation: Notation
    ) -> NDArray[np.float64] | list[float]:
        try:
            return self[row : row + 1]._plain_numbers(indices, notation, bulk=False)
        except ValueError:
            cells = self.cells(row)
        return [
            notation.read(cells[i], lambda: f"{self.place(row)}, column {labels[i]}")  # noqa: B023
            for i in indices
        ]

    def _plain_numbers(
        self, indices: Sequence[int], notation: Notation, bulk: bool
    ) -> NDArray[np.float64]:
        """Read the columns at once, or raise ValueError if a cell needs a closer look."""
        if not self.separator:
            first, stop = indices[0], indices[-1] + 1
            picked: list[Cell] = []
            for record in self.records:
                is_run = stop - first == len(indices)
                picked += record[first:stop] if is_run else [record[i] for i in indices]
            if str in set(map(type, picked)):
                raise ValueError
            return np.array(picked, dtype=np.float64)
        text = self.separator.join(self._excerpt(record, indices) for record in self.records)
        if self.separator != "," and "," in text:
            if "." in text or not notation.is_decimal(","):
                raise ValueError
            text = text.replace(",", ".")
        elif "_" in text or ("." in text and not notation.is_decimal(".")):
            raise ValueError
        if bulk and " " not in text:
            return _parse_in_bulk(text, self.separator)
        return np.array([cell or "nan" for cell in text.split(self.separator)], dtype=np.float64)

    def _excerpt(self, record: Record, indices: Sequence[int]) -> str:
        """Return the part of a line that holds the given columns."""
        separator = self.separator
        if isinstance(record, str):
            if indices[-1] - indices[0] + 1 == len(indices):
                rest = record.split(separator, indices[0])[-1]
                surplus = rest.count(separator) + 1 - len(indices)
                return rest.rsplit(separator, surplus)[0] if surplus else rest
            record = record.split(separator)
        text = separator.join(str(record[i]) for i in indices)
        if text.count(separator) >= len(indices):
            raise ValueError
        return text


def _parse_in_bulk(text: str, separator: str) -> NDArray[np.float64]:
    import pyarrow as pa
    from pyarrow import csv

    # As one long column, a wide table costs no more than a narrow one.
    table = csv.read_csv(
        pa.py_buffer(text.encode().replace(separator.encode(), b"\n") + b"\n"),
        csv.ReadOptions(column_names=["value"], use_threads=False, block_size=1 << 26),
        csv.ParseOptions(quote_char=False, ignore_empty_lines=False),
        csv.ConvertOptions(column_types={"value": pa.float64()}, null_values=["", "NA"]),
    )
    return np.asarray(table.combine_chunks().to_batches()[0].to_tensor(null_to_nan=True))
