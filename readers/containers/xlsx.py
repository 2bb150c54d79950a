"""What an .xlsx file says beyond its values: percent formats, and formulas never calculated."""

import re
from collections.abc import Iterator
from functools import cached_property, reduce
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

_BUILT_IN_PERCENT = {"9", "10"}
_LITERALS = re.compile(r'"[^"]*"|[\\_*].')
_CELL = rb'<c (?=[^>]*?\br="([A-Z]+)([0-9]+)")'
# A formula that gave empty text has the type str.
_UNCALCULATED = _CELL + rb'(?![^>]*t="str")[^>]*><f(?:[^>]*/>|[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'


def column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)


class Markup:
    """The XML of a workbook. Other kinds of workbook give no cells."""

    def __init__(self, archive: ZipFile | None) -> None:
        self._archive = archive
        self.has_formats = bool(archive and "xl/workbook.xml" in archive.NameToInfo)

    def percentages(self, title: str) -> Iterator[tuple[int, int]]:
        """Yield the row and column, from 0, of each cell with a percent format."""
        if styles := "|".join(self._percent_styles).encode():
            pattern = _CELL + rb'[^>]*?\bs="(?:' + styles + rb')"'
            for letters, row in re.findall(pattern, self._sheet(title)):
                yield int(row) - 1, column_number(letters) - 1

    def uncalculated(self, title: str) -> dict[int, str]:
        """Return the address of a formula with no saved value, for each row that has one."""
        sheet = self._sheet(title)
        found = re.findall(_UNCALCULATED, sheet) if b"><f" in sheet else []
        return {int(row): (letters + row).decode() for letters, row in found}

    @cached_property
    def _percent_styles(self) -> list[str]:
        styles = self._tree("xl/styles.xml")
        formats = _BUILT_IN_PERCENT | {
            own.get("numFmtId")
            for own in styles.iterfind("{*}numFmts/*")
            if "%" in _LITERALS.sub("", own.get("formatCode", ""))
        }
        used = enumerate(styles.iterfind("{*}cellXfs/*"))
        return [str(number) for number, style in used if style.get("numFmtId") in formats]

    @cached_property
    def _paths(self) -> dict[str | None, str]:
        relations = self._tree("xl/_rels/workbook.xml.rels").iterfind("*")
        targets = {relation.get("Id"): relation.get("Target", "") for relation in relations}
        return {
            sheet.get("name"): "xl/" + targets.get(value, "").removeprefix("/xl/")
            for sheet in self._tree("xl/workbook.xml").iterfind("{*}sheets/*")
            for name, value in sheet.items()
            if name.endswith("}id")
        }

    def _sheet(self, title: str) -> bytes:
        return self._read(self._paths.get(title, ""))

    def _tree(self, path: str) -> Element:
        return fromstring(self._read(path) or b"<absent/>")

    def _read(self, path: str) -> bytes:
        archive = self._archive
        return archive.read(path) if archive and path in archive.NameToInfo else b""
