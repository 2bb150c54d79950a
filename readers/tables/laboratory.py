"""Tables of stability results, LC-MS features, protein masses and glycan shares."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

from spectrail.errors import InputError
from spectrail.readers.containers.cells import Notation, is_missing, quoted, text_of
from spectrail.readers.containers.grid import CellGrid
from spectrail.readers.containers.opening import Source
from spectrail.readers.files import read_table
from spectrail.readers.rows import Reading, ReadOptions
from spectrail.readers.tables.column_table import ColumnTable, ragged_table
from spectrail.readers.tables.headers import ID, Roles, key_of, split_unit

_MONTHS_IN = {"months?|mo|m": 1, "weeks?|wk|w": 7 / 30.4375, "days?|d": 1 / 30.4375, "years?|y": 12}
_MINUTES_IN = {"min|minutes": 1, "s|sec|seconds": 1 / 60}
_DALTONS_IN = {"da": 1, "kda": 1000}
_AGE = "(storage_)?(time(_?point)?|age|interval|pull)"
_SAMPLE = [f"sample{ID}", f"(glyco)?proteins?{ID}", "id|name"]

STABILITY: Roles = {
    "batch": [f"batch{ID}", f"lot{ID}"],
    "month": [f"({_AGE}_)?months?", f"({_AGE}_)?(weeks?|days?|years?)|{_AGE}(_\\w+)?"],
    "value": ["value", "result", "(assay|potency|purity|content|response)(_.+)?"],
    "temperature": ["(storage_)?temp(erature)?(_(deg_?)?c)?"],
}
FEATURES: Roles = {
    "mass": ["((monoisotopic|neutral|observed)_)?mass(_da)?", "m_?z"],
    "time": [f"(rt|retention_?time|time)(_({'|'.join(_MINUTES_IN)}))?"],
    "intensity": ["intensity(_.+)?", "abundance|(peak_)?area", "height|response"],
}
MASSES: Roles = {
    "sample": _SAMPLE,
    "sequence_mass": [".*sequence.*mass.*|.*mass.*sequence.*", "theoretical_mass(_k?da)?"],
    "intact_mass": ["intact(_mass)?(_k?da)?", "(total|measured|observed)_mass(_k?da)?"],
}
GLYCANS: Roles = {
    "sample": _SAMPLE,
    "glycan": [f"(n_)?glycan{ID}", "structure|glycoform"],
    "share": [
        "share|(area_|mass_)?percent(age)?",
        "(relative_)?(peak_)?(area|abundance)|rpa|value",
    ],
}


@dataclass(frozen=True, slots=True)
class StabilityRow:
    place: str
    batch: str
    month: float
    value: float
    temperature: float | None  # °C
    attributes: dict[str, str]


@dataclass(frozen=True, slots=True)
class FeatureRow:
    time: float  # minutes
    intensity: float
    mass: float


@dataclass(frozen=True, slots=True)
class MassRow:
    place: str
    sample: str
    sequence_mass: float  # Da
    intact_mass: float


@dataclass(frozen=True, slots=True)
class GlycanRow:
    place: str
    sample: str
    glycan: str
    share: float


@dataclass(frozen=True, slots=True)
class _Sheet:
    table: ColumnTable
    notation: Notation

    @classmethod
    def of(
        cls,
        grid: CellGrid,
        options: ReadOptions,
        notes: list[str],
        roles: Roles,
        needed: Collection[str],
    ) -> "_Sheet":
        table, body = ragged_table(grid, roles, needed, options, notes)
        labels = [table.roles.get(role) for role in ("batch", "sample", "glycan")]
        numeric = [i for i in table.headers if i not in labels]
        return cls(table, body.notation(numeric, stated=options.decimal))

    def texts(self, role: str) -> list[str]:
        texts = self.table.role(role)
        if None in texts:
            raise InputError(f"{self.table.places[texts.index(None)]} has no {role}. Fill it in.")
        return [text or "" for text in texts]

    def numbers(self, role: str, units: Mapping[str, float] | None = None) -> list[float]:
        """Return a column that has no gaps, converted from the unit that ends its header."""
        column = self.table.roles[role]
        numbers = self.table.numbers(column, self.notation)
        if None in numbers:
            raise InputError(f"{self.table.places[numbers.index(None)]} has no {role}. Fill it in.")
        header = self.table.headers[column]
        last = key_of(header).rpartition("_")[2]
        factor = next((f for unit, f in (units or {}).items() if re.fullmatch(unit, last)), None)
        if units and not factor and split_unit(header, parentheses=True)[1]:
            names = ", ".join(unit.split("|")[0].rstrip("?") for unit in units)
            raise InputError(
                f"{self.table.name}: the unit of {quoted(header)} is not one of {names}."
            )
        return [(number or 0.0) * (factor or 1) for number in numbers]

    def only(self, rows: list[int]) -> "_Sheet":
        columns = {i: [cells[row] for row in rows] for i, cells in self.table.columns.items()}
        places = [self.table.places[row] for row in rows]
        return replace(self, table=replace(self.table, columns=columns, places=places))


# Given each row's cells by header, it returns the numbers of the rows to read.
Chooser = Callable[[list[dict[str, str]]], list[int]]


def _stability(
    choose: Chooser, accelerated: bool, grid: CellGrid, options: ReadOptions, notes: list[str]
) -> list[StabilityRow]:
    roles = {
        role: names for role, names in STABILITY.items() if accelerated or role != "temperature"
    }
    sheet = _Sheet.of(grid, options, notes, roles, [role for role in roles if role != "batch"])
    table = sheet.table
    facts = table.attributes(())
    for role in table.roles:
        for row, text in zip(facts, table.role(role), strict=True):
            row[role] = text or ""
    chosen, values = choose(facts), table.columns[table.roles["value"]]
    filled = [row for row in chosen if not is_missing(values[row])]
    if len(filled) < len(chosen):
        notes.append(f"Rows with no value were passed over: {len(chosen) - len(filled)}.")
    sheet = sheet.only(filled)
    table, none = sheet.table, [None] * len(filled)
    if "batch" not in table.roles:
        notes.append(f"{grid.name} has no batch column, so its results were taken as one batch.")
    columns = (
        table.places,
        sheet.texts("batch") if "batch" in table.roles else [""] * len(filled),
        sheet.numbers("month", _MONTHS_IN),
        sheet.numbers("value"),
        sheet.numbers("temperature") if accelerated else none,
        table.attributes(table.roles.values()),
    )
    return list(map(StabilityRow, *columns))


def _features(grid: CellGrid, options: ReadOptions, notes: list[str]) -> list[FeatureRow]:
    sheet = _Sheet.of(grid, options, notes, FEATURES, FEATURES)
    columns = sheet.numbers("time", _MINUTES_IN), sheet.numbers("intensity"), sheet.numbers("mass")
    rows = list(map(FeatureRow, *columns))
    for place, row in zip(sheet.table.places, rows, strict=True):
        if row.mass <= 0 or row.intensity < 0:
            raise InputError(f"{place} needs a mass above 0, and an intensity of 0 or more.")
    return rows


def _masses(grid: CellGrid, options: ReadOptions, notes: list[str]) -> list[MassRow]:
    sheet = _Sheet.of(grid, options, notes, MASSES, MASSES)
    masses = (sheet.numbers(role, _DALTONS_IN) for role in ("sequence_mass", "intact_mass"))
    return list(map(MassRow, sheet.table.places, sheet.texts("sample"), *masses))


def _glycans(grid: CellGrid, options: ReadOptions, notes: list[str]) -> list[GlycanRow]:
    sheet = _Sheet.of(grid, options, notes, GLYCANS, ["sample"])
    table = sheet.table
    if "glycan" not in table.roles:
        return list(_glycan_columns(sheet))
    sheet = _Sheet.of(grid, options, [], GLYCANS, GLYCANS)
    columns = sheet.texts("sample"), sheet.texts("glycan"), sheet.numbers("share")
    return list(map(GlycanRow, table.places, *columns))


def _glycan_columns(sheet: _Sheet) -> Iterator[GlycanRow]:
    table, samples = sheet.table, sheet.texts("sample")
    for column, header in table.headers.items():
        if column != table.roles["sample"] and key_of(header) not in ("total", "sum"):
            name = text_of(header.removesuffix("[%]").removesuffix("(%)").removesuffix("%"))
            shares = table.numbers(column, sheet.notation)
            for place, sample, share in zip(table.places, samples, shares, strict=True):
                yield GlycanRow(place, sample, name, share or 0.0)


def read_stability(
    source: Source, options: ReadOptions, choose: Chooser, *, accelerated: bool = False
) -> Reading[StabilityRow]:
    """Read batch, month and value, and with `accelerated` the temperature."""
    return read_table(source, partial(_stability, choose, accelerated), options)


def read_features(source: Source, options: ReadOptions) -> Reading[FeatureRow]:
    return read_table(source, _features, options)


def read_masses(source: Source, options: ReadOptions) -> Reading[MassRow]:
    return read_table(source, _masses, options)


def read_glycans(source: Source, options: ReadOptions) -> Reading[GlycanRow]:
    """Read a row for each sample and glycan, or a row a sample with a column for each glycan."""
    return read_table(source, _glycans, options)
