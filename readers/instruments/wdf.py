"""Renishaw WiRE (WDF): a chain of named blocks, parsed by renishaw-wdf."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from io import BytesIO
from typing import Any

import numpy as np

from spectrail.readers.instruments.clock import acquired
from spectrail.readers.instruments.file import InstrumentFile

FORMAT = "WDF"

_BLOCK_HEADER_BYTES = 16
_LARGEST_SETTINGS = 1 << 20  # they can hold compressed text, which the library unpacks unchecked
_X_UNITS = {"RamanShift": "cm-1", "Wavenumber": "cm-1", "Nanometre": "nm", "Micron": "um"}
_POSITIONS = {"Spatial_X": "stage_x", "Spatial_Y": "stage_y", "Spatial_Z": "stage_z"}
_SATURATED = 1


def recognises(data: bytes) -> bool:
    return data.startswith(b"WDF1") and b"\0" in data[:_BLOCK_HEADER_BYTES]


def read(file: InstrumentFile) -> None:
    from wdf.wdf import Wdf
    from wdf.wdfenums import WdfFlags

    blocks = _blocks(file)
    document: Any = Wdf()  # type: ignore[no-untyped-call]
    document.open_fd(BytesIO(file.data))
    header = document.hdr
    count, points = header.ncollected, header.npoints
    if header.xlistcount != points or header.flags & (WdfFlags.XYXY | WdfFlags.Multitrack):
        raise file.unusable(
            "a detector image or spectra on several axes", "Export single spectra from WiRE."
        )
    file.reserve(count, points)
    if len(blocks[b"DATA"]) < 4 * count * points or len(blocks[b"XLST"]) < 8 + 4 * points:
        raise file.damaged(f"it has no room for {count:,} spectra of {points:,} points")
    if count < header.nspectra:
        file.note(f"the measurement stopped after {count} of {header.nspectra} spectra.")
    x_list = document.xlist()
    axis, unit = np.array(x_list, np.float64), _X_UNITS.get(x_list.units.name)
    matrix = file.floats("<f4", count * points, blocks[b"DATA"].start).reshape(count, points)

    attributes = {
        "title": header.title,
        "operator": header.user,
        "scans": header.naccum,
        "laser_nm": round(1e7 / header.laser_wavenumber, 2) if header.laser_wavenumber else None,
    }
    origins: dict[str, Sequence[Any]] = {}
    instrument = ""
    with _optional(file, "signal unit"):
        attributes["signal"] = header.units.name.lower()
    with _optional(file, "times and positions"):
        origins = {kind.name: origin[:count] for kind, origin in document.origins.items()}
    with _optional(file, "exposure"):
        scan = _settings(file, blocks, b"WXDM")["NamedItems"]["Scan"]
        attributes["exposure_s"] = scan["Exposure Time"].value / 1000
    with _optional(file, "instrument"):
        state = _settings(file, blocks, b"WXIS")
        model = state["Instrument type"].value if "Instrument type" in state.items else ""
        instrument = f"{model} {state['Serial Numbers']['Instrument'].value}"
    times: Sequence[Any] = [None] * count
    with _optional(file, "start time"):
        times = [header.time_start] * count
    times = origins.get("Time", times)
    for index, (values, time) in enumerate(zip(matrix, times, strict=True)):
        own = {name: origins[kind][index] for kind, name in _POSITIONS.items() if kind in origins}
        if "Flags" in origins and origins["Flags"][index] & _SATURATED:
            own["saturated"] = "yes"
        file.add(
            axis,
            values,
            unit=unit,
            technique="raman" if x_list.units.name == "RamanShift" else None,
            instrument=instrument,
            time=acquired(file, time) if isinstance(time, datetime) else None,
            attributes=attributes | own,
        )


def _blocks(file: InstrumentFile) -> dict[bytes, range]:
    """Check the whole chain, which the library would follow for ever at a length of zero."""
    blocks: dict[bytes, range] = {}
    position = 0
    while position < len(file.data):
        name, size = file.unpack("<4s4xQ", position)
        if size < _BLOCK_HEADER_BYTES:
            raise file.damaged(f"the block at byte {position:,} is empty")
        file.require(position, size)
        blocks.setdefault(name, range(position + _BLOCK_HEADER_BYTES, position + size))
        position += size
    if not {b"DATA", b"XLST"} <= blocks.keys():
        raise file.damaged("it lacks its axis or its values")
    return blocks


def _settings(file: InstrumentFile, blocks: dict[bytes, range], name: bytes) -> Any:
    from wdf.pset import Pset

    span = blocks[name][:_LARGEST_SETTINGS]
    return Pset.fromstream(BytesIO(file.data[span.start : span.stop]))


@contextmanager
def _optional(file: InstrumentFile, what: str) -> Iterator[None]:
    """Go on without a detail that this version of WiRE stores elsewhere, or not at all."""
    try:
        yield
    except Exception:
        file.note(f"the {what} could not be read.")
