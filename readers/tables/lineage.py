"""Tables of materials and their parents."""

from spectrail.errors import InputError
from spectrail.readers.containers.grid import CellGrid
from spectrail.readers.rows import LineageRow, ReadOptions, column_option
from spectrail.readers.tables.column_table import (
    ColumnTable,
    OtherTableError,
    body_below,
    find_header_row,
    places_of,
)
from spectrail.readers.tables.headers import (
    FURTHER_PARENT,
    LINEAGE_ROLES,
    assign_roles,
    key_of,
    listed,
)


def lineage_in(grid: CellGrid, options: ReadOptions, notes: list[str]) -> list[LineageRow]:
    """Read a grid with the columns id, kind and parent."""
    top = find_header_row(grid, LINEAGE_ROLES, options)
    headers = dict(enumerate(grid.texts(top)))
    roles = assign_roles(headers, LINEAGE_ROLES, options.columns, grid.name)
    for role in LINEAGE_ROLES:
        if role not in roles:
            raise OtherTableError(
                f"{grid.name} has no {role} column; its headers are {listed(headers.values())}. "
                f"Add it, or name it with {column_option(role)}."
            )
    body = body_below(grid, top, notes)
    # People leave off the empty parent of a root, but a short last line may be a cut one.
    body.check_width(len(headers), allow_short=True)
    if not grid.complete:
        body[-1:].check_width(len(headers))
    table = ColumnTable(
        grid.name, headers, body.columns(list(headers)), places_of(body), roles, options
    )
    further = [
        column
        for column, header in headers.items()
        if column not in roles.values() and FURTHER_PARENT.fullmatch(key_of(header))
    ]
    parents = zip(*map(table.texts, (roles["parent"], *further)), strict=True)
    others = table.attributes([*roles.values(), *further])
    rows = []
    for place, id, kind, own, attributes in zip(
        table.places, table.role("id"), table.role("kind"), parents, others, strict=True
    ):
        if id is None or kind is None:
            raise InputError(f"{place} has no {'kind' if id else 'id'}. Fill it in.")
        rows += [
            LineageRow(place=place, id=id, kind=kind, parent=parent, attributes=attributes)
            for parent in [name for name in own if name] or own[:1]
        ]
    return rows
