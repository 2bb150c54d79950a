"""Bruker OPUS: a directory of data blocks and parameter blocks, parsed by brukeropus."""

from collections import Counter
from typing import Any

import numpy as np

from spectrail.readers.instruments.clock import acquired
from spectrail.readers.instruments.file import TRANSFORM_FIRST, Floats, InstrumentFile, text_of
from spectrail.readers.instruments.techniques import infrared_technique

FORMAT = "OPUS"

# Positions in a block's type, and their values.
_ROLE, _KIND, _DERIVATIVE, _FORM = 1, 3, 4, 5
_CURVE_FORMS = (0, 2, 4)  # plain, series and compact; the others are reports
_SINGLE_CHANNEL, _INTERFEROGRAM, _RAMAN = 1, 2, 10
_ROLES = {1: "sample", 2: "reference"}
# The kinds of block that are spectra, in order of preference.
_SIGNALS = {
    4: "absorbance",
    _RAMAN: "Raman",
    16: "ATR",
    15: "log_reflectance",
    6: "Kubelka-Munk",
    12: "reflectance",
    5: "transmittance",
    17: "photoacoustic",
    11: "emission",
    18: "arithmetic_transmittance",
    19: "arithmetic_absorbance",
    14: "power",
    _SINGLE_CHANNEL: "single_channel",
}
_X_UNITS = {"WN": "cm-1", "MI": "um", "NM": "nm", "MIN": "min", "SEC": "s"}
_ATTRIBUTES = {
    "snm": "title",
    "cnm": "operator",
    "exp": "method",
    "res": "resolution",
    "nss": "scans",
    "dtc": "detector",
    "src": "source",
    "apf": "apodisation",
    "rlw": "laser_cm-1",
    "rlp": "laser_power",
}
Parameters = dict[str, Any]


def recognises(data: bytes) -> bool:
    return data.startswith(b"\n\n\xfe\xfe")


def read(file: InstrumentFile) -> None:
    blocks = _blocks(file)
    spectra = _named_spectra(blocks)
    if not spectra:
        if any(_is_curve(block) and block.type[_KIND] % 32 == _INTERFEROGRAM for block in blocks):
            raise file.unusable("only an interferogram", TRANSFORM_FIRST)
        raise file.unusable("no spectrum block")
    name = file.choose(list(spectra), "block")
    block = spectra[name]
    settings: Parameters = {}
    # The background has settings of its own, which override the sample's only for that block.
    for other in blocks:
        if other.is_sm_param():
            settings |= _parameters(file, other)
    for other in blocks:
        if other.is_rf_param() and block.type[_ROLE] == 2:
            settings |= _parameters(file, other)
    status = _status(file, block, blocks)
    series = block.is_data_series()
    curves = _series(file, block, status) if series else [(_values(file, block, status), None)]
    axis = np.linspace(status["fxv"], status["lxv"], status["npt"])
    unit = _X_UNITS.get(status.get("dxu", ""))
    if status.get("dxu") == "LGW":
        axis, unit = np.exp(axis), "cm-1"
    kind = block.type[_KIND] % 32
    is_raman = kind == _RAMAN or settings.get("plf") == "RAM"
    technique = infrared_technique(axis, unit)
    time = acquired(file, f"{status.get('dat', '')} {status.get('tim', '')}", day_first=True)
    attributes = {label: settings.get(key) for key, label in _ATTRIBUTES.items()}
    attributes |= {"signal": _SIGNALS[kind].replace("_", " "), "block": name}
    if series:
        file.note("the spectra of a series have no clock time; series_time holds their own.")
    for values, series_time in curves:
        file.add(
            axis,
            values,
            unit=unit,
            technique="raman" if is_raman else technique,
            instrument=f"{settings.get('ins', '')} {settings.get('srn', '')}",
            time=None if series else time,
            attributes=attributes | {"series_time": series_time},
        )


def _blocks(file: InstrumentFile) -> list[Any]:
    from brukeropus.file.block import FileBlock
    from brukeropus.file.parse import parse_directory

    start, capacity = file.unpack("<ii", 12)
    file.require(start, 12 * capacity)
    if capacity > 10_000:
        raise file.damaged(f"it states {capacity:,} blocks")
    entries = parse_directory(file.data[start : start + 12 * capacity])
    for _, size, position in entries:
        file.require(position, size)
    return [FileBlock(memoryview(file.data), *entry) for entry in entries]


def _is_curve(block: Any) -> bool:
    return block.type[_FORM] in _CURVE_FORMS and (block.is_data() or block.is_data_series())


def _named_spectra(blocks: list[Any]) -> dict[str, Any]:
    """Name the spectrum blocks, the preferred one first. OPUS appends each processed result."""
    ranks = {kind: rank for rank, kind in enumerate(_SIGNALS)}
    spectra = [block for block in blocks if _is_curve(block) and block.type[_KIND] % 32 in ranks]
    spectra.sort(
        key=lambda block: (
            block.type[_ROLE] == 2,
            block.type[_DERIVATIVE],
            ranks[block.type[_KIND] % 32],
            not block.is_data_series(),
            -block.start,
        )
    )
    named = {}
    seen: Counter[str] = Counter()
    for block in spectra:
        kind = block.type[_KIND] % 32
        name = _SIGNALS[kind]
        if kind == _SINGLE_CHANNEL or block.type[_ROLE] == 2:
            name = _ROLES.get(block.type[_ROLE], name)
        name += "_derivative" if block.type[_DERIVATIVE] else ""
        seen[name] += 1
        named[name if seen[name] == 1 else f"{name}_{seen[name]}"] = block
    return named


def _parameters(file: InstrumentFile, block: Any) -> Parameters:
    from brukeropus.file.parse import parse_params

    # The library never returns from an entry of negative length.
    position = block.start
    while position < block.start + block.size and not file.data.startswith(b"END", position):
        (words,) = file.unpack("<6xh", position)
        if words < 0:
            raise file.damaged("a parameter has a negative length")
        position += 8 + 2 * words
    return {
        key: text_of(value.encode("latin-1")) if isinstance(value, str) else value
        for key, value in parse_params(bytes(block.bytes)).items()
    }


def _status(file: InstrumentFile, block: Any, blocks: list[Any]) -> Parameters:
    """Find the parameter block that holds a data block's axis."""
    from brukeropus.file.block import is_data_status_type_match

    candidates = [
        _parameters(file, other)
        for other in blocks
        if other.is_data_status() and is_data_status_type_match(block, other)
    ]
    candidates = [status for status in candidates if {"npt", "fxv", "lxv"} <= status.keys()]
    if len(candidates) > 1 and block.is_data():
        # Blocks of one type are told apart by the extremes that each status block states.
        candidates = [status for status in candidates if _describes(file, block, status)]
    if len({(status["npt"], status["fxv"], status["lxv"]) for status in candidates}) != 1:
        raise file.damaged("the axis of its spectrum is missing or in doubt")
    if not block.is_data_series():
        file.reserve(1, candidates[-1]["npt"])
    return candidates[-1]


def _describes(file: InstrumentFile, block: Any, status: Parameters) -> bool:
    if not 0 < status["npt"] <= block.size // 4:
        return False
    values = _values(file, block, status)
    stated = status.get("mny", np.nan), status.get("mxy", np.nan)
    return bool(np.allclose((values.min(), values.max()), stated, rtol=1e-6, atol=0))


def _values(file: InstrumentFile, block: Any, status: Parameters) -> Floats:
    points = status["npt"]
    if points > block.size // 4:
        raise file.damaged(f"it has {block.size // 4:,} values where it states {points:,}")
    start = block.start + (block.size - 4 * points if block.is_compact_data() else 0)
    stored = file.floats("<i4" if status.get("dpf") == 2 else "<f4", points, start)
    return stored * float(status.get("csf", 1))


def _series(
    file: InstrumentFile, block: Any, status: Parameters
) -> list[tuple[Floats, float | None]]:
    from brukeropus.file.parse import parse_data_series

    count, start, size, trailer = file.unpack("<4x4i", block.start)
    if min(start, trailer) < 0 or not 4 * status["npt"] <= size <= block.size:
        raise file.damaged("the layout of its series is impossible")
    file.reserve(count, size // 4)
    series = parse_data_series(block.bytes, 2 if status.get("dpf") == 2 else 1)
    if len(series["y"]) < count:
        file.note(f"the series stopped after {len(series['y'])} of {count} spectra.")
    return [
        (values[: status["npt"]].astype(np.float64) * (factor or 1), float(began))
        for values, factor, began in zip(series["y"], series["csf"], series["srt"], strict=True)
    ]
