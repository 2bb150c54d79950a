"""Galactic (Thermo GRAMS) SPC: a header, subfiles of one trace each, and an optional log."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import numpy as np

from spectrail.readers.axes import unit_in
from spectrail.readers.instruments.clock import acquired_on
from spectrail.readers.instruments.file import TRANSFORM_FIRST, Floats, InstrumentFile, text_of
from spectrail.readers.instruments.techniques import infrared_technique
from spectrail.readers.rows import Technique

FORMAT = "SPC"

_BIG_ENDIAN, _OLD = 0x4C, 0x4D
_SHORT_Y, _CHROMATOGRAM, _MULTIPLE, _OWN_LABELS, _X_PER_TRACE, _X_LISTED = 1, 2, 4, 32, 64, 128
_UNEVEN_Z = 8 | 16
_FLOAT_EXPONENT = -128
_TRACE_HEADER_BYTES = 32
_RAMAN_SHIFT = 13
_X_UNITS = {1: "cm-1", 2: "um", 3: "nm", 4: "s", 5: "min", _RAMAN_SHIFT: "cm-1"}
_Z_SECONDS = {4: 1, 5: 60, 11: 86_400, 23: 0.001, 30: 3600}
_OTHER_AXES = {9: "mass scans", 10: "an NMR spectrum", 14: "a spectrum in electronvolts"} | (
    dict.fromkeys((6, 7, 8, 26), "a spectrum on a frequency axis, such as NMR")
)
_OTHER_EXPERIMENTS = {8: "an X-ray diffraction pattern", 9: "mass scans", 10: "an NMR spectrum"}
_TECHNIQUES: dict[int, Technique] = {5: "nir", 7: "uvvis", 11: "raman", 14: "uvvis"}
_SIGNALS = {
    2: "absorbance",
    3: "Kubelka-Munk",
    4: "counts",
    5: "V",
    9: "mV",
    10: "log(1/R)",
    11: "percent",
    12: "intensity",
    13: "relative intensity",
    14: "energy",
    128: "transmittance",
    129: "reflectance",
    130: "single beam",
    131: "emission",
}
_LOG_ATTRIBUTES = {
    "operator": "operator",
    "accumulations": "scans",
    "scans": "scans",
    "exposure_length": "exposure",
    "exposure_time": "exposure",
    "laser": "laser",
    "laser_power": "laser_power",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class _Header:
    """What the old and the new header have in common."""

    size: int
    flags: int
    exponent: int
    points: int  # or, where each trace has its own x, the position of their directory
    first_x: float
    last_x: float
    traces: int
    x_type: int
    y_type: int
    z_type: int
    date: tuple[int, ...]
    resolution: bytes
    comment: bytes
    labels: bytes
    order: str = "<"
    experiment: int = 0
    source: bytes = b""
    z_step: float = 0
    log: dict[str, str] = field(default_factory=dict)


def recognises(data: bytes) -> bool:
    # The version byte is a letter, which text and the "PK" of a workbook can have there too.
    return (
        data[1:2] in (b"K", b"L", b"M")
        and b"\0" in data[:64]
        and not data.startswith(b"PK")
        and (data[1] == _OLD or data[2:3] < b" ")
    )


def read(file: InstrumentFile) -> None:
    header = _old_header(file) if file.data[1] == _OLD else _new_header(file)
    if header.y_type == 1 or header.x_type == 255:
        raise file.unusable("an interferogram", TRANSFORM_FIRST)
    unit = _X_UNITS.get(header.x_type)
    other = _OTHER_AXES.get(header.x_type)
    if other := other or (None if unit else _OTHER_EXPERIMENTS.get(header.experiment)):
        raise file.unusable(other)
    signal = _SIGNALS.get(header.y_type)
    if header.flags & _OWN_LABELS or header.z_type == 15:
        x_label, _, y_label = header.labels.partition(b"\0")
        unit, signal = unit_in(text_of(x_label)) or unit, text_of(y_label) or signal
    log = header.log
    attributes: dict[str, object] = {
        "title": text_of(header.comment),
        "signal": signal,
        "resolution": text_of(header.resolution),
        **{name: log[key] for key, name in _LOG_ATTRIBUTES.items() if key in log},
    }
    model = log.get("model") or text_of(header.source)
    start = acquired_on(file, header.date) if any(header.date) else None
    for axis, values, z in _traces(file, header):
        if not file.rows:
            technique = _technique(header, axis, unit)
        several = header.traces > 1
        file.add(
            axis,
            values,
            unit=unit,
            technique=technique,
            instrument=f"{model} {log.get('serial_number', '')}",
            time=_trace_time(file, header, start, z) if several else start,
            attributes=attributes | {"z": z} if several else attributes,
        )


def _new_header(file: InstrumentFile) -> _Header:
    order = ">" if file.data[1] == _BIG_ENDIAN else "<"
    flags, experiment, exponent, points, first, last, traces = file.unpack(order + "BxBbIddI", 0)
    x_type, y_type, z_type, date, resolution, source = file.unpack(order + "BBBxI9s9s", 28)
    comment, labels, log_start, z_step = file.unpack(order + "130s30sI60xf196x", 88)
    return _Header(
        size=512,
        flags=flags,
        exponent=exponent,
        points=points,
        first_x=first,
        last_x=last,
        traces=max(traces, 1),
        x_type=x_type,
        y_type=y_type,
        z_type=z_type,
        date=(date >> 20, date >> 16 & 15, date >> 11 & 31, date >> 6 & 31, date & 63),
        resolution=resolution,
        comment=comment,
        labels=labels,
        order=order,
        experiment=experiment,
        source=source,
        z_step=z_step,
        log=_log(file, order, log_start) if log_start else {},
    )


def _old_header(file: InstrumentFile) -> _Header:
    flags, exponent, points, first, last, x_type, y_type, year = file.unpack("<BxhfffBBH", 0)
    *day_and_time, resolution, comment, labels = file.unpack("<4B8s32x130s30s", 20)
    if not (math.isfinite(points) and points >= 1):
        raise file.damaged(f"it states {points} points")
    # This header has no count of traces, so a part of one at the end counts as a whole.
    trace_bytes = _TRACE_HEADER_BYTES + int(points) * (2 if flags & _SHORT_Y else 4)
    return _Header(
        size=224,
        flags=flags & ~(_X_LISTED | _X_PER_TRACE),
        exponent=exponent,
        points=int(points),
        first_x=first,
        last_x=last,
        traces=max(math.ceil((len(file.data) - 224) / trace_bytes), 1) if flags & _MULTIPLE else 1,
        x_type=x_type,
        y_type=y_type,
        z_type=year >> 12,
        date=(year & 0xFFF, *day_and_time) if year & 0xFFF else (),
        resolution=resolution,
        comment=comment,
        labels=labels,
    )


def _log(file: InstrumentFile, order: str, start: int) -> dict[str, str]:
    size, text_start = file.unpack(order + "I4xI", start)
    file.require(start, size)
    text = text_of(file.data[start + text_start : start + size])
    pairs = (line.partition("=") for line in re.split("[\r\n]+", text))
    return {key.strip().lower(): value.rpartition(": ")[2].strip() for key, _, value in pairs}


def _traces(file: InstrumentFile, header: _Header) -> Iterator[tuple[Floats, Floats, float]]:
    """Yield each trace's x and y values, and its place on the z axis."""
    order, position, points = header.order, header.size, header.points
    own_x = header.flags & _X_PER_TRACE
    directory = header.points if own_x and header.flags & _MULTIPLE else 0
    file.require(position, header.traces * _TRACE_HEADER_BYTES)
    if directory:
        file.require(directory, 12 * header.traces)
    if not own_x:
        file.reserve(header.traces, points)
        if header.flags & _X_LISTED:
            axis = file.floats(order + "f4", points, position)
            position += 4 * points
        else:
            axis = np.linspace(header.first_x, header.last_x, points)
    for index in range(header.traces):
        if directory:
            (position,) = file.unpack(order + "I", directory + 12 * index)
        exponent, z, next_z, own_points = file.unpack(order + "xbxxff4xI12x", position)
        position += _TRACE_HEADER_BYTES
        if own_x:
            points = own_points
            file.reserve(1, points)
            axis = file.floats(order + "f4", points, position)
            position += 4 * points
        # Some programs mark floating-point values in the main header alone.
        if not header.flags & _MULTIPLE or (exponent, header.exponent) == (0, _FLOAT_EXPONENT):
            exponent = header.exponent
        values, width = _values(file, header, exponent, points, position)
        position += width * points
        if index == 0:
            first_z, z_step = z, header.z_step or next_z - z
        yield axis, values, z if header.flags & _UNEVEN_Z else first_z + index * z_step


def _values(
    file: InstrumentFile, header: _Header, exponent: int, points: int, start: int
) -> tuple[Floats, int]:
    """Return a trace's y values, and the bytes that each takes."""
    if exponent in (_FLOAT_EXPONENT, -_FLOAT_EXPONENT):  # the old header holds 0x80 in two bytes
        return file.floats(header.order + "f4", points, start), 4
    if abs(exponent) > 127:
        raise file.damaged(f"it states the exponent {exponent}")
    width = 2 if header.flags & _SHORT_Y else 4
    if width == 4 and file.data[1] == _OLD:  # the high half of each integer comes first
        halves = file.floats("<i2", 2 * points, start)
        integers = halves[0::2] * 65536 + halves[1::2] % 65536
    else:
        integers = file.floats(f"{header.order}i{width}", points, start)
    return integers * 2.0 ** (exponent - 8 * width), width


def _trace_time(
    file: InstrumentFile, header: _Header, start: datetime | None, z: float
) -> datetime | None:
    seconds = z * _Z_SECONDS.get(header.z_type, 0)
    if start is None or not 0 < seconds < 1e8:
        return start
    file.note("each spectrum's time is the file's time plus its z value.")
    return start + timedelta(seconds=seconds)


def _technique(header: _Header, axis: Floats, unit: str | None) -> Technique | None:
    if header.x_type == _RAMAN_SHIFT:
        return "raman"
    if unit in ("s", "min"):
        separated = header.experiment in (1, 2, 3) or header.flags & _CHROMATOGRAM
        return "chromatogram" if separated else None
    if header.experiment in _TECHNIQUES:
        return _TECHNIQUES[header.experiment]
    absorbs = header.y_type in (2, 3, 10, 128, 129)
    return infrared_technique(axis, unit) if unit == "cm-1" and absorbs else None
