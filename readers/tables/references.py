"""Tables of assay results, wide or long."""

import re
from dataclasses import replace
from typing import Any

from spectrail.errors import InputError
from spectrail.messages import option
from spectrail.readers.containers.cells import is_missing, text_of
from spectrail.readers.containers.grid import CellGrid
from spectrail.readers.rows import ReadOptions, ReferenceRow, column_option
from spectrail.readers.tables.assay_results import (
    DETAILS,
    ResultColumn,
    declared_columns,
    is_result,
    numeric_columns,
    read_results,
    used_columns,
    with_signs,
)
from spectrail.readers.tables.column_table import (
    ColumnTable,
    OtherTableError,
    body_below,
    find_header_row,
    table_of,
)
from spectrail.readers.tables.headers import (
    REFERENCE_ROLES,
    analyte_key,
    assign_roles,
    find_header,
    is_role,
    key_of,
    listed,
    split_unit,
)

# The status of a batch is its disposition, and the results of a rejected batch stand.
_STATUS = re.compile(r"((result|sample|test|assay|analysis|review|approval)_)?(status|state)")
_VOID = re.compile(r"invalid(ated)?|rejected|cancell?ed|void(ed)?")


def only_some() -> str:
    return f"To take only some analytes, name each with {option('analytes')}."


def _how_to_declare() -> str:
    stated = option("references", {"HEADER": "UNIT"})
    return f"Write the unit in the header, as in glucose [g/L], or give {stated}."


def references_in(grid: CellGrid, options: ReadOptions, notes: list[str]) -> list[ReferenceRow]:
    """Read a grid's results, row by row."""
    top = find_header_row(grid, REFERENCE_ROLES, options)
    headers = dict(enumerate(grid.texts(top)))
    body = _with_units_row(body_below(grid, top, notes), headers)
    roles = assign_roles(headers, REFERENCE_ROLES, options.columns, grid.name)
    if not roles.keys() & {"sample", "batch", "time", "date", "hours"}:
        raise OtherTableError(
            f"{grid.name} has no column for the sample, batch, time or process hour; its headers "
            f"are {listed(headers.values())}. Name one with {column_option('sample')}."
        )
    body.check_width(len(headers))
    if not {"analyte", "value"} <= roles.keys():
        roles = {role: i for role, i in roles.items() if role not in ("analyte", "value")}
    body = _without_void_rows(body, headers, notes)
    known = set()
    if "value" in roles:
        names = list(map(text_of, body.columns([roles["analyte"]])[roles["analyte"]]))
        known = set(map(analyte_key, names))
        body = body.take(_chosen(names, options, grid.name, notes))
    table = table_of(body, headers, roles, options)
    results = [_long_column(table, known)] if "value" in roles else _wide_columns(table, notes)
    results = with_signs(table, results)
    used = used_columns(table, results)
    has_several = len(results) > 1
    if "value" not in roles:
        names = [result.analyte or "" for result in results]
        results = [results[at] for at in _chosen(names, options, grid.name, notes)]
    notation = body.notation(numeric_columns(table, results), stated=options.decimal)
    fields: dict[str, list[Any]] = {
        "id": table.role("reference"),
        "replicate": table.role("replicate"),
        "sample": table.role("sample"),
        "batch": table.role("batch"),
        "drawn_at": table.times(),
        "process_hours": table.hours(notation),
        "measured_at": table.times("measured"),
        "attributes": table.attributes(used),
    }
    shared = [dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True)]
    try:
        found = [pair for each in results for pair in read_results(table, each, notation, shared)]
    except InputError as error:
        if has_several or len(known) > 1:
            raise InputError(f"{error} {only_some()}") from None
        raise
    rows = [row for _, row in sorted(found, key=lambda pair: pair[0])]
    if not rows:
        raise InputError(f"{grid.name} yields no reference: every result cell is empty.")
    _check_origins(rows, table)
    if has_several:  # one id on a row of several results
        rows = [replace(row, id=f"{row.id}/{row.analyte}") if row.id else row for row in rows]
    return rows


def _without_void_rows(body: CellGrid, headers: dict[int, str], notes: list[str]) -> CellGrid:
    columns = body.columns([i for i, text in headers.items() if _STATUS.fullmatch(key_of(text))])
    void = {
        row
        for cells in columns.values()
        for row, cell in enumerate(cells)
        if _VOID.fullmatch(key_of(text_of(cell)))
    }
    if len(void) == len(body):
        raise InputError(f"{body.name} yields no reference: the status of every row voids it.")
    if void:
        notes.append(
            f"{body.place(min(void))}{f' and {len(void) - 1} more' * (len(void) > 1)}: passed over "
            "as invalidated, rejected or cancelled. Withdraw any that an earlier import stored."
        )
    return body.take([row for row in range(len(body)) if row not in void])


def _chosen(analytes: list[str], options: ReadOptions, name: str, notes: list[str]) -> list[int]:
    """Return the positions of the analytes that the user wants."""
    named = [options.analytes] if isinstance(options.analytes, str) else options.analytes
    wanted, keys = set(map(analyte_key, named)), list(map(analyte_key, analytes))
    if absent := wanted.difference(keys):
        text = f"{name} has no {listed(sorted(absent))}, only {listed(dict.fromkeys(analytes))}."
        if absent == wanted:
            raise OtherTableError(f"{text} Correct {option('analytes')}.")
        notes.append(text)
    return [at for at, key in enumerate(keys) if key in wanted or not wanted]


def _with_units_row(body: CellGrid, headers: dict[int, str]) -> CellGrid:
    """Move a row of units under the header into the headers, and return the other rows."""
    units = body.texts(0)
    if len(body) < 2 or len(units) > len(headers) or key_of(units[0]) not in ("", "unit", "units"):
        return body
    if any(map(is_result, units)) or "value" in map(key_of, headers.values()):
        return body
    below = body[1:].columns(range(len(units)))
    filled = [i for i, unit in enumerate(units) if i and not is_missing(unit)]
    if not filled or not all(any(map(is_result, below[i])) for i in filled):
        return body
    if any(is_role(headers[i], REFERENCE_ROLES) and key_of(headers[i]) != "time" for i in filled):
        return body
    for i in filled:
        headers[i] = f"{headers[i]} [{units[i].strip('[]()')}]"
    return body[1:]


def _long_column(table: ColumnTable, analytes: set[str]) -> ResultColumn:
    column = table.roles["value"]
    unit = split_unit(table.headers[column], parentheses=True)[1]
    units = {}
    for header, stated in table.options.references.items():
        if analyte_key(header) in analytes and unit in (None, stated):
            units[analyte_key(header)] = stated
            continue
        if find_header(header, table.headers, table.name) != column or unit not in (None, stated):
            raise InputError(
                f"{table.name} is a long table, whose results are in {table.headers[column]!r}. "
                f"Leave out {option('references', {header: stated})}."
            )
        unit = stated
    if unit is None and not units and "unit" not in table.roles:
        remedy = option("references", {"ANALYTE": "UNIT"})
        raise InputError(f"{table.name} has no unit column. Add one, or {remedy}.")
    details = {role: table.roles[role] for role in DETAILS if role in table.roles}
    return ResultColumn(column, None, unit, details, units=units)


def _wide_columns(table: ColumnTable, notes: list[str]) -> list[ResultColumn]:
    results = declared_columns(table, parentheses=True)
    used = used_columns(table, results)
    undeclared = [
        column
        for column, cells in table.columns.items()
        if column not in used
        and table.headers[column]
        and 0 < sum(map(is_result, cells)) >= sum(not is_missing(cell) for cell in cells) / 2
    ]
    if not results and len(undeclared) == 1 and "unit" in table.roles:
        results = [ResultColumn(undeclared[0], table.headers[undeclared.pop()], None, {})]
    names = listed(table.headers[column] for column in undeclared)
    if not results:
        cause = f"no unit is given for {names}" if names else "no column holds results"
        raise OtherTableError(f"{table.name} yields no reference: {cause}. {_how_to_declare()}")
    if names:
        notes.append(f"{table.name}: passed over {names}, for want of a unit. {_how_to_declare()}")
    common = {role: table.roles[role] for role in DETAILS if role in table.roles}
    for role in ("uncertainty", "qualifier") if len(results) > 1 else ():
        if role in common:
            raise InputError(
                f"{table.name}: {table.headers[common[role]]!r} could belong to any of "
                f"{len(results)} analytes. Name it like '{results[0].analyte} {role}'."
            )
    return [replace(result, details={**common, **result.details}) for result in results]


def _check_origins(rows: list[ReferenceRow], table: ColumnTable) -> None:
    by_clock = [row for row in rows if not row.sample and row.process_hours is None]
    written = filter(None, table.role("time") + table.role("date"))
    if any(row.drawn_at for row in by_clock) and not any(":" in text for text in written):
        raise InputError(
            f"{table.name} gives dates with no time of day, so its results cannot be matched to "
            "spectra by time. Add the times or a sample column; or, if each result holds for its "
            "whole batch, rename the column of dates."
        )
    # Beside rows that say more, a batch alone is more likely a slip than a result of the batch.
    said = "sample" if any(row.sample for row in rows) else "time"
    is_finer = len(by_clock) < len(rows) or any(row.drawn_at for row in rows)
    for row in by_clock:
        if is_finer and row.batch and not row.drawn_at:
            raise InputError(
                f"{row.place} has no {said}, though other rows have one. Fill it in, or put "
                "results of a whole batch in a file of their own."
            )
        if not (row.batch or row.drawn_at):
            raise InputError(
                f"{row.place} has a result but no sample, batch, time or process hour. "
                "Fill one in, or remove the row."
            )
