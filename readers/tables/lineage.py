"""Tables of materials and their parents."""

from spectrail.errors import InputError
from spectrail.readers.containers.grid import CellGrid
from spectrail.readers.rows import LineageRow, ReadOptions
from spectrail.readers.tables.column_table import ragged_table
from spectrail.readers.tables.headers import FURTHER_PARENT, LINEAGE_ROLES, key_of


def lineage_in(grid: CellGrid, options: ReadOptions, notes: list[str]) -> list[LineageRow]:
    """Read a grid with the columns id, kind and parent."""
    table, body = ragged_table(grid, LINEAGE_ROLES, LINEAGE_ROLES, options, notes)
    headers, roles = table.headers, table.roles
    # People leave off the empty parent of a root, but a short last line may be a cut one.
    if not grid.complete:
        body[-1:].check_width(len(headers))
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
