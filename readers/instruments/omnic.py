"""Thermo OMNIC SPA and SPG: a directory of numbered parts, which repeats for each spectrum."""

import re
from datetime import UTC, datetime, timedelta

import numpy as np

from spectrail.readers.instruments.clock import acquired
from spectrail.readers.instruments.file import TRANSFORM_FIRST, InstrumentFile, text_of
from spectrail.readers.instruments.techniques import infrared_technique

FORMAT = "OMNIC"

_SPECTRA, _SERIES = b"Spectral Data File", b"Spectral Exte File"
_DIRECTORY = 304
_HEADER, _VALUES, _HISTORY, _TITLE = 2, 3, 27, 107
# Entries of other kinds do not all point into the file.
_STORED_PARTS = {_HEADER, _VALUES, 4, _HISTORY, *range(100, 108), 128, 130, 146}
_POINT_NUMBERS, _RAMAN_SHIFT, _RAMAN_INTENSITY = 2, 32, 31
_X_UNITS = {1: "cm-1", 3: "nm", 4: "um", _RAMAN_SHIFT: "cm-1"}
_SIGNALS = {
    11: "% reflectance",
    12: "log(1/R)",
    15: "single beam",
    16: "% transmittance",
    17: "absorbance",
    20: "Kubelka-Munk",
    21: "reflectance",
    22: "V",
    26: "photoacoustic",
    _RAMAN_INTENSITY: "Raman intensity",
}
_EPOCH = datetime(1899, 12, 31, tzinfo=UTC)
_SERIAL = re.compile(rb"(?:Serial Number|du banc|Seriennummer)[ \t]?:[ \t]?(\w+)", re.I)


def recognises(data: bytes) -> bool:
    return data.startswith((_SPECTRA, _SERIES))


def read(file: InstrumentFile) -> None:
    if file.data.startswith(_SERIES):
        raise file.unusable("an OMNIC series (SRS)", "Split it into SPA files in OMNIC.")
    (entries,) = file.unpack("<H8x", 294)
    spectra: list[dict[int, range]] = []
    for index in range(entries):
        kind, start, size = file.unpack("<BxII6x", _DIRECTORY + 16 * index)
        if kind == _HEADER:
            spectra.append({})
        if kind in _STORED_PARTS and spectra:
            file.require(start, size)
            spectra[-1].setdefault(kind, range(start, start + size))
    for parts in spectra:
        _read_spectrum(file, parts)


def _read_spectrum(file: InstrumentFile, parts: dict[int, range]) -> None:
    points, x_type, y_type, first, last, scans, background_scans, hundredths = file.unpack(
        "<4xIB3xB3xff12xI12xI12xI", parts[_HEADER].start
    )
    if x_type == _POINT_NUMBERS:
        raise file.unusable("an interferogram", TRANSFORM_FIRST)
    file.reserve(1, points)
    stored = len(parts.get(_VALUES, ())) // 4
    if stored != points:
        raise file.damaged(f"a spectrum has {stored:,} values where it states {points:,}")
    if _TITLE in parts:
        title, seconds = file.unpack("<256sI", parts[_TITLE].start)
    else:
        title, seconds = file.unpack("<256s10xI", 30)
    history = parts.get(_HISTORY, range(0))
    serial = _SERIAL.search(file.data, history.start, min(history.stop, history.start + 65536))
    axis, unit = np.linspace(first, last, points), _X_UNITS.get(x_type)
    is_raman = x_type == _RAMAN_SHIFT or y_type == _RAMAN_INTENSITY
    file.add(
        axis,
        file.floats("<f4", points, parts[_VALUES].start),
        unit=unit,
        technique="raman" if is_raman else infrared_technique(axis, unit),
        instrument=serial[1].decode() if serial else None,
        time=acquired(file, _EPOCH + timedelta(seconds=seconds)) if seconds else None,
        attributes={
            "title": text_of(title),
            "signal": _SIGNALS.get(y_type),
            "scans": scans or None,
            "background_scans": background_scans or None,
            "duration_s": hundredths / 100 or None,
        },
    )
