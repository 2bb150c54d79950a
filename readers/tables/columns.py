"""Tables with one spectrum in each column, which include instruments' text exports."""

import re
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from spectrail.errors import InputError
from spectrail.readers.axes import (
    PIXEL_RANK,
    axis_rank,
    canonical_unit,
    check_axis,
    names_spectral_axis,
    unit_in,
)
from spectrail.readers.containers.cells import Cell, is_missing, is_number, text_of
from spectrail.readers.containers.grid import CellGrid
from spectrail.readers.limits import check_size
from spectrail.readers.rows import ReadOptions, SpectrumRow, column_option
from spectrail.readers.tables.column_table import HEADER_SEARCH_ROWS, is_summary
from spectrail.readers.tables.headers import (
    SPECTRUM_ROLES,
    find_header,
    is_id,
    is_role,
    is_signal,
    key_of,
    signal_in,
    split_unit,
)
from spectrail.readers.tables.preamble import read_preamble
from spectrail.readers.tables.wide import described_spectra, describing_table

# Instruments that export several stages of one spectrum: the finished stage, best first.
_FINISHED = (r"dark_subtracted(_\d+)?", "processed", r"raw(_data)?(_\d+)?")


def spectra_in_columns(
    grid: CellGrid, header: int | None, axis: int, options: ReadOptions, notes: list[str]
) -> list[SpectrumRow]:
    """Read the columns beside column `axis`. Row `header`, if given, names that column."""
    start = _first_point(grid, header, axis)
    body = _without_footer(grid[start:], axis, notes)
    width = max(body.width(row) for row in range(min(len(body), 20)))
    first = _first_label_row(grid, start if header is None else header, width)
    labels = [grid.texts(row) for row in range(first, start)]
    names = grid.texts(header) if header is not None else labels[0] if labels else []
    width = max(width, len(names))
    body.check_width(width)
    names = names + [""] * (width - len(names))
    pairs = _pairs(body, names, axis, options, notes)
    check_size(grid.name, rows=len(pairs), channels=len(body))

    used = sorted({*pairs, *pairs.values()})
    notation = body.notation(sorted(pairs), sorted(set(pairs.values())), stated=options.decimal)
    shown = [name or str(column + 1) for column, name in enumerate(names)]
    block = dict(zip(used, body.numbers(used, shown, notation).T, strict=True))
    is_export = any(axis_rank(name) == PIXEL_RANK for name in names[:axis])
    kept = {x: ~np.isnan(block[x]) for x in set(pairs.values())}
    for y, x in pairs.items():
        if not is_export:  # pixels outside the calibrated range have no axis value
            _check_no_orphans(body, block[y], kept[x])
    axes = {x: _axis(body, block[x], keep) for x, keep in kept.items()}

    preamble = read_preamble(grid[:first], options, notes)
    corners = [row[axis] for row in labels if len(row) > axis and not _describes(row[0])]
    unit = next(filter(None, map(unit_in, [names[axis], *corners])), None)
    if unit is None and axis_rank(names[axis]) != PIXEL_RANK:
        unit = preamble.axis_unit
    headers, cells = _descriptions(labels, pairs, axis)
    places = [f"{grid.name}, column {shown[y]}" if len(pairs) > 1 else grid.name for y in pairs]
    table = describing_table(grid.name, headers, cells, places, options)
    rows = described_spectra(
        table,
        notation,
        [axes[x] for x in pairs.values()],
        [block[y][kept[x]] for y, x in pairs.items()],
        unit,
        notes,
    )
    return [
        replace(
            row,
            technique=preamble.technique,
            instrument=row.instrument or preamble.instrument,
            time=row.time or preamble.time,
            attributes={**preamble.settings, **signal_in(names[y]), **row.attributes},
        )
        for row, y in zip(rows, pairs, strict=True)
    ]


def _first_point(grid: CellGrid, header: int | None, axis: int) -> int:
    for row in range(0 if header is None else header + 1, min(len(grid), HEADER_SEARCH_ROWS)):
        cells = grid.cells(row)
        if len(cells) > max(axis, 1) and is_number(cells[axis]):
            if is_number(cells[1]) or is_missing(cells[1]) or header is not None:
                return row
            if row + 1 < len(grid) and is_number(grid.cells(row + 1)[0]):
                return row
        elif header is not None and axis and is_number(cells[0]):
            return row
    raise InputError(f"{grid.name} has no axis values in column {axis + 1}.")


def _without_footer(body: CellGrid, axis: int, notes: list[str]) -> CellGrid:
    """Leave out the text that some instruments write below the last point."""

    def is_text(row: int) -> bool:
        cells = body.cells(row)
        return not (is_number(cells[0]) or (len(cells) > axis and is_number(cells[axis])))

    end = len(body)
    while end > 1 and is_text(end - 1) and len(body) - end < HEADER_SEARCH_ROWS:
        end -= 1
    if end == len(body):
        return body
    texts = body.texts(end)
    if any(map(is_number, texts)) and not is_summary(texts[0]):
        return body  # a point with a damaged axis value, which is refused by name later
    notes.append(f"{body.place(end)} and what follows were passed over as a footer.")
    return body[:end]


def _describes(label: str) -> bool:
    """Tell whether a row with this first cell says something about each spectrum."""
    has_role = is_role(label, SPECTRUM_ROLES) or split_unit(label)[1] is not None
    return has_role and not names_spectral_axis(label)


def _first_label_row(grid: CellGrid, row: int, width: int) -> int:
    """Return the first of the rows above `row` that label the columns."""
    if width == 2:  # where a line of settings is as wide as the table
        if row and is_id(grid.texts(0)[0]):
            return 0
        above = grid.texts(row - 1) if row else []
        return row - (len(above) == 2 and is_signal(above[1]))
    while row and (
        len(texts := grid.texts(row - 1)) > 2 or len(texts) == 2 and _names_row(texts[0])
    ):
        row -= 1
    return row


def _names_row(label: str) -> bool:
    return is_id(label) or label.endswith("]")


def _pairs(
    body: CellGrid, names: list[str], axis: int, options: ReadOptions, notes: list[str]
) -> dict[int, int]:
    """Return the axis column of each column that holds a spectrum."""
    if chosen := options.columns.get("value"):
        return {find_header(chosen, dict(enumerate(names)), body.name): axis}
    if axis_rank(names[axis]) is not None and names[axis + 2 :][:1] == [names[axis]]:
        return {x + 1: x for x in range(axis, len(names) - 1, 2)}
    others = [
        column
        for column, name in enumerate(names)
        if column != axis and not _is_other_axis(name, before=column < axis)
    ]
    if unnamed := [column for column in others if not names[column] and any(names)]:
        cells = body.columns(unnamed)
        blank = {i for i in unnamed if i < axis or not any(map(text_of, cells[i]))}
        others = [column for column in others if column not in blank]
    for pattern in _FINISHED if len(others) < len(names) - 1 else ():
        if stage := [i for i in others if re.fullmatch(pattern, key_of(names[i]))]:
            if len(stage) < len(others):
                notes.append(
                    f"{body.name}: read {names[stage[0]]!r} against {names[axis]!r}. "
                    f"Choose others with {column_option('value')} and {column_option('axis')}."
                )
            others = stage
            break
    if not others:
        raise InputError(f"{body.name} has an axis but no column of values.")
    return dict.fromkeys(others, axis)


def _is_other_axis(name: str, *, before: bool) -> bool:
    if names_spectral_axis(name) or key_of(name) == "step_s":  # Chromeleon's time step
        return True
    return before and axis_rank(name) is not None


def _check_no_orphans(body: CellGrid, values: NDArray[np.float64], kept: NDArray[np.bool_]) -> None:
    if (orphans := ~kept & ~np.isnan(values)).any():
        raise InputError(
            f"{body.place(int(orphans.argmax()))} has a value but no axis value. "
            "Fill it in, or remove the row."
        )


def _axis(
    body: CellGrid, column: NDArray[np.float64], kept: NDArray[np.bool_]
) -> NDArray[np.float64]:
    rows = np.flatnonzero(kept)
    axis = column[rows]
    check_axis(axis, lambda point: body.place(rows[point]) if len(rows) else body.name)
    return axis


def _descriptions(
    labels: list[list[str]], pairs: dict[int, int], axis: int
) -> tuple[dict[int, str], dict[int, list[Cell]]]:
    """Turn the rows above the data into columns, as a table with spectra in rows has them."""
    headers: dict[int, str] = {}
    columns: dict[int, list[Cell]] = {}
    is_paired = len(set(pairs.values())) > 1
    has_id = any(is_id(row[0]) for row in labels if row)
    for i, row in enumerate(labels):
        cells = dict(enumerate(row))
        texts = [cells.get(y) or (cells.get(x, "") if is_paired else "") for y, x in pairs.items()]
        label = cells.get(axis, "")
        is_corner = not label or axis_rank(label) is not None or canonical_unit(label)
        if (
            is_paired
            or (is_corner and not (i and _describes(label)))
            or not (i or _describes(label))
        ):
            # One column named "Intensity" says less than its file's name.
            is_generic = all(not text or (len(text) > 1 and is_signal(text)) for text in texts)
            if has_id or len(pairs) == 1 or is_generic:
                continue
            label, has_id = "id", True
        headers[i], columns[i] = label, list(texts)
    return headers, columns
