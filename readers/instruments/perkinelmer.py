"""PerkinElmer .sp: nested blocks, each with a number, a length and a typed value."""

import re
from collections.abc import Iterator

import numpy as np

from spectrail.readers.axes import unit_in
from spectrail.readers.instruments.clock import acquired
from spectrail.readers.instruments.file import TRANSFORM_FIRST, InstrumentFile, text_of
from spectrail.readers.instruments.techniques import infrared_technique
from spectrail.readers.rows import Technique

FORMAT = "PerkinElmer"

_FIRST_BLOCK = 44
_DATA_SET, _RECORD, _INFRARED_HEADER, _UV_HEADER, _FLUORESCENCE_HEADER = 120, 121, 124, 125, 126
# Members of the data set. The members of a history record reuse some of these numbers.
_X_RANGE, _POINTS, _X_LABEL, _Y_LABEL = 35698, 35701, 35703, 35704
_FILE_TYPE, _VALUES, _NAME, _HISTORY, _ALIAS = 35707, 35708, 35709, 35711, 35713
_OPERATOR, _DATE, _DESCRIPTION, _EARLIER_RECORD = 35698, 35700, 35702, 35703
_MODEL, _SERIAL = 35837, 35838
_TEXT_TYPE = b"#u"
# The zone's name in "Thu Mar 09 09:19:21 2006 GMT Standard Time (GMT+0:00)", before its offset.
_ZONE_NAME = re.compile(r"(?<=:\d\d \d{4}) [^(]*(?=\()")


def recognises(data: bytes) -> bool:
    return data.startswith(b"PEPE") and (data[5:7] == b"D " or b"\0" in data[:_FIRST_BLOCK])


def read(file: InstrumentFile) -> None:
    outer = dict(_blocks(file, range(_FIRST_BLOCK, len(file.data))))
    if not outer:
        raise file.damaged("it stops after its header")
    if _DATA_SET not in outer:
        raise file.unusable("a PerkinElmer image or series", "Export its spectra as .sp files.")
    members = dict(_blocks(file, outer[_DATA_SET]))
    if not {_X_RANGE, _POINTS, _VALUES} <= members.keys():
        raise file.damaged("it lacks its axis or its values")
    texts = {number: _text(file, span) for number, span in members.items()}
    if "interferogram" in texts.get(_FILE_TYPE, "").lower():
        raise file.unusable("an interferogram", TRANSFORM_FIRST)
    first, last = file.unpack("<2xdd", members[_X_RANGE].start)
    (points,) = file.unpack("<2xi", members[_POINTS].start)
    (size,) = file.unpack("<2xi", members[_VALUES].start)
    file.reserve(1, points)
    if size != 8 * points or size + 6 > len(members[_VALUES]):
        raise file.damaged(f"it has {size // 8:,} values where it states {points:,}")
    axis = np.linspace(first, last, points)
    unit = unit_in(texts.get(_X_LABEL, ""))
    history = _history(file, members.get(_HISTORY, range(0)))
    technique: Technique | None = None
    if "raman" in texts.get(_X_LABEL, "").lower():
        technique = "raman"
    elif _UV_HEADER in history:
        technique = "uvvis" if unit == "nm" else None
    elif _FLUORESCENCE_HEADER not in history and (unit == "cm-1" or _INFRARED_HEADER in history):
        technique = infrared_technique(axis, unit)
    file.add(
        axis,
        file.floats("<f8", points, members[_VALUES].start + 6),
        unit=unit,
        technique=technique,
        instrument=f"{history.get(_MODEL, '')} {history.get(_SERIAL, '')}",
        time=acquired(file, _ZONE_NAME.sub(" ", history.get(_DATE, "")[:100])),
        attributes={
            "title": texts.get(_ALIAS) or texts.get(_NAME),
            "signal": texts.get(_Y_LABEL),
            "operator": history.get(_OPERATOR),
            "description": history.get(_DESCRIPTION),
        },
    )


def _blocks(file: InstrumentFile, span: range) -> Iterator[tuple[int, range]]:
    position = span.start
    while position < span.stop:
        number, size = file.unpack("<Hi", position)
        position += 6
        file.require(position, size)
        if position + size > span.stop:
            raise file.damaged("a block is longer than the block that holds it")
        yield number, range(position, position + size)
        position += size


def _text(file: InstrumentFile, span: range) -> str:
    if not file.data.startswith(_TEXT_TYPE, span.start):
        return ""
    return text_of(file.data[span.start + 4 : span.stop])


def _history(file: InstrumentFile, span: range) -> dict[int, str]:
    """Collect the history's texts. Each record holds the one before, so the measurement wins."""
    found: dict[int, str] = {}
    pending = [(_HISTORY, span)]
    for parent, content in pending:
        for number, inner in _blocks(file, content):
            found[number] = _text(file, inner)
            is_earlier = (parent, number) == (_RECORD, _EARLIER_RECORD)
            opens_with_record = file.data[inner.start : inner.start + 2] in (b"y\0", b"z\0")
            if _RECORD <= number <= _FLUORESCENCE_HEADER or (is_earlier and opens_with_record):
                pending.append((number, inner))
    return found
