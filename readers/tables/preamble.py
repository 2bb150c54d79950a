"""The settings that instrument software writes above the points of a text export."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from spectrail.errors import InputError
from spectrail.readers.axes import unit_in
from spectrail.readers.containers.grid import CellGrid
from spectrail.readers.rows import ReadOptions, Technique
from spectrail.readers.tables.headers import key_of
from spectrail.readers.times import check_zone, parse_time

_INSTRUMENT = ("serial_number", "instrument_id", "spectrometer", "instrument", "c_code")
_TIME = ("acquired", "timestamp", "date_time", "date")
_AXIS = ("xunits", "x_units", "x_unit", "xaxis_mode", "x_axis")
_SETTING = re.compile(
    r"int[ei]gration_time|acq_time|exposure_time|accumulations|averag|^laser($|_wavelength|_power)"
    r"|grating|objective|^(detector|model|title|label|operator|user|resolution|slit_width)$"
)
_VALUE_MARK = re.compile(r"\s*[=:]\s*")


@dataclass(frozen=True, slots=True)
class Preamble:
    instrument: str | None
    time: datetime | None
    axis_unit: str | None
    technique: Technique | None
    settings: Mapping[str, str]


def read_preamble(grid: CellGrid, options: ReadOptions, notes: list[str]) -> Preamble:
    """Read lines such as `#Laser=532`, `Model,WP-785` and `Date: ...`."""
    written: dict[str, str] = {}
    for row in range(len(grid)):
        label, *rest = grid.texts(row) or [""]
        label, *inline = _VALUE_MARK.split(label.lstrip("# "), maxsplit=1)
        if value := " ".join(filter(None, inline + rest)):
            written.setdefault(label, value)
    by_key = {key_of(label): value for label, value in written.items()}

    def first(keys: tuple[str, ...]) -> str | None:
        return next((by_key[key] for key in keys if key in by_key), None)

    unit = unit_in(first(_AXIS) or "")
    if by_key.get("xaxis_mode") == "Wavelengths" or "enlighten_version" in by_key:
        unit = "nm"  # OceanView's and ENLIGHTEN's, where the header names no other
    is_labspec = {"acq_time_s", "accumulations"} <= by_key.keys()
    if is_labspec:  # it states the grating's position in the unit of the axis
        unit = unit or next((unit_in(k) for k in by_key if k.startswith("spectro_")), None)
    is_raman = is_labspec and unit == "cm-1" or by_key.get("file_version", "").startswith("BWRam")
    return Preamble(
        instrument=first(_INSTRUMENT),
        time=_time(grid.name, first(_TIME), by_key.get("time"), options, notes),
        axis_unit=unit,
        technique="raman" if is_raman else None,
        settings={k: value for k, value in written.items() if _SETTING.search(key_of(k))},
    )


def _time(
    name: str, date: str | None, clock: str | None, options: ReadOptions, notes: list[str]
) -> datetime | None:
    text = date if date is None or ":" in date else f"{date} {clock or ''}"
    if text is None or ":" not in text:
        return None
    check_zone(options.timezone)
    try:
        return parse_time(text, options, f"{name}: the acquisition time was left out")
    except InputError as error:  # a spectrum is still of use without it
        notes.append(str(error))
        return None
