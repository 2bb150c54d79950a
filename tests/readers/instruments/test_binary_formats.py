"""Simulated SPC, PerkinElmer, OMNIC and OPUS files, written from the formats' layouts."""

import struct

import numpy as np
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import arrays

from spectrail.errors import InputError, LimitError
from spectrail.readers.instruments import read_instrument
from spectrail.readers.rows import ReadOptions

shapes = st.tuples(st.integers(1, 4), st.integers(2, 12))
integers = arrays(np.int64, shapes, elements=st.integers(-(2**15), 2**15 - 1))
floats = arrays(np.float32, shapes, elements=st.floats(-1e6, 1e6, width=32))


def read(data):
    return read_instrument(bytes(data), "file", ReadOptions())[0]


def assert_round_trip(data, axes, matrix):
    rows = read(data)
    np.testing.assert_array_equal([row.values for row in rows], matrix)
    np.testing.assert_allclose([row.axis for row in rows], np.broadcast_to(axes, matrix.shape))
    with pytest.raises(InputError, match="incomplete or damaged"):
        read(data[:-1])
    return rows


def new_spc(matrix, axes, order="<", kind="i4", layout="even"):
    """Trace `i` holds its integers times 2**i."""
    count, points = matrix.shape
    flags = (kind == "i2") | 4 * (count > 1) | {"even": 0, "listed": 128}.get(layout, 192)
    bits = 8 * int(kind[1])
    traces = []
    for index, values in enumerate(matrix):
        exponent = -128 if kind == "f4" else bits + index
        head = struct.pack(order + "xbHff4xI12x", exponent, index, 0, 30, points)
        own = axes[index].astype(order + "f4").tobytes() if flags & 64 else b""
        stored = values * 2**index if kind == "f4" else values
        traces.append(head + own + stored.astype(order + kind).tobytes())
    body = axes[0].astype(order + "f4").tobytes() if layout == "listed" else b""
    if layout == "directory" and count > 1:  # stored last first
        size, points = len(traces[0]), 512 + len(traces[0]) * count
        body = b"".join(traces[::-1])
        for index in range(count):
            body += struct.pack(order + "IIf", points - size * (index + 1), size, 0)
    else:
        body += b"".join(traces)
        points = 0 if flags & 64 else points
    version = 0x4B if order == "<" else 0x4C
    date = 2024 << 20 | 5 << 16 | 6 << 11 | 7 << 6 | 8
    header = struct.pack(order + "BBBb", flags, version, 11, -128 if kind == "f4" else bits)
    header += struct.pack(order + "IddI4BI", points, *axes[0][[0, -1]], count, 13, 4, 4, 0, date)
    header = header.ljust(248, b"\0") + struct.pack(order + "I", 512 + len(body))
    text = b"MODEL = Rxn2\r\nSerial_number=7\r\n\0"
    log = struct.pack(order + "III52x", 64 + len(text), 4096, 64) + text
    return header.ljust(512, b"\0") + body + log


@pytest.mark.parametrize("layout", ["even", "listed", "own", "directory"])
@given(matrix=integers, order=st.sampled_from("<>"), kind=st.sampled_from(["i2", "i4", "f4"]))
def test_new_spc_round_trips(layout, matrix, order, kind):
    index, point = np.indices(matrix.shape)
    axes = 900.0 - {"even": point, "listed": point**2}.get(layout, point**2 + index)
    data = new_spc(matrix, axes, order, kind, layout)
    rows = assert_round_trip(data, axes, matrix * 2**index)
    assert (rows[0].instrument, rows[0].technique) == ("Rxn2 7", "raman")
    assert rows[0].time.isoformat() == "2024-05-06T07:08:00+00:00"
    assert (rows[-1].time - rows[0].time).total_seconds() == 30 * (len(rows) - 1)


@given(matrix=integers, short=st.booleans())
def test_old_spc_round_trips(matrix, short):
    count, points = matrix.shape
    matrix, bits = (matrix, 16) if short else (matrix * 40_503, 32)
    data = struct.pack(
        "<BBhfffBB", short | 4 * (count > 1), 0x4D, bits - 3, points, 4000, 400, 1, 2
    )
    data = data.ljust(224, b"\0")
    for values in matrix.tolist():
        data += struct.pack("<xb30x", bits - 3)
        for value in values:
            data += struct.pack("<h", value) if short else struct.pack("<hH", *divmod(value, 65536))
    assert_round_trip(data, np.linspace(4000, 400, points), matrix / 8)


def test_an_spc_count_past_the_limit_is_refused():
    data = bytearray(new_spc(np.ones((1, 2)), np.array([[1.0, 2.0]])))
    data[4:8] = b"\xff" * 4
    with pytest.raises(LimitError):
        read(data)


@pytest.mark.parametrize(
    "data", [b"", b"SKU,400\n", b"ML,1\n", b"PK\x03\x04\x14\0", b"PEPE,400\n", b"##NAMES=Quartz\n"]
)
def test_other_files_are_not_claimed(data):
    assert read_instrument(data, "file", ReadOptions()) is None


@given(matrix=floats)
def test_perkinelmer_round_trips(matrix):
    def part(number, content):
        return struct.pack("<Hi", number, len(content)) + content

    values = matrix[0].astype("<f8")
    members = (
        part(35698, struct.pack("<Hdd", 29981, 10_000, 4000))
        + part(35701, struct.pack("<Hi", 29995, len(values)))
        + part(35703, struct.pack("<HH4s", 29987, 4, b"cm-1"))
        + part(35708, struct.pack("<Hi", 29974, values.nbytes) + values.tobytes())
    )
    data = b"PEPE2D constant interval DataSet file".ljust(44, b"\0") + part(120, members)
    (row,) = assert_round_trip(data, np.linspace(10_000, 4000, len(values)), matrix[:1])
    assert (row.axis_unit, row.technique) == ("cm-1", "nir")


@given(matrix=floats)
def test_an_omnic_group_round_trips_with_an_axis_for_each_spectrum(matrix):
    count, points = matrix.shape
    directory, body = b"", b""
    for index, values in enumerate(matrix):
        header = struct.pack("<4xIIIff116x", points, 32, 31, 3000 + index, 200)
        title = struct.pack("<256sI", b"run %d" % index, 3_900_000_000)
        for kind, content in ((2, header), (107, title), (3, values.tobytes())):
            directory += struct.pack("<HII6x", kind, 304 + 48 * count + len(body), len(content))
            body += content
    data = b"Spectral Data File".ljust(294, b"\0") + struct.pack("<H8x", 3 * count)
    axes = [np.linspace(3000 + index, 200, points) for index in range(count)]
    rows = assert_round_trip(data + directory + body, axes, matrix)
    assert (rows[-1].attributes["title"], rows[-1].technique) == (f"run {count - 1}", "raman")


def opus(kind, content, points, point_format=1):
    status = b""
    for key, value in (("DPF", point_format), ("NPT", points)):
        status += struct.pack("<4shhi", key.encode(), 0, 2, value)
    for key, value in (("FXV", 4000), ("LXV", 400), ("CSF", 0.5)):
        status += struct.pack("<4shhd", key.encode(), 1, 4, value)
    status += struct.pack("<4shh4s8s", b"DXU", 3, 2, b"WN", b"END")
    entries = (kind, len(content) // 4, 48, kind | 16, len(status) // 4, 48 + len(content))
    return b"\n\n\xfe\xfe" + struct.pack("<d9i", 920622, 24, 2, 2, *entries) + content + status


def test_opus_integers_are_scaled():
    data = opus(0x100F, struct.pack("<3i", 2, -4, 6), 3, point_format=2)
    assert_round_trip(data, [4000, 2200, 400], np.array([[1, -2, 3]]))


def test_an_opus_series_gives_a_row_for_each_spectrum():
    content = struct.pack("<6i", 0, 2, 24, 12, 152, 0)
    for start in (1, 4):
        content += struct.pack("<3f104xd24xdd", start, start + 1, start + 2, 1, start, 0)
    rows = assert_round_trip(
        opus(0x10100F, content, 3), [4000, 2200, 400], np.arange(1, 7).reshape(2, 3)
    )
    assert [row.attributes["series_time"] for row in rows] == ["1", "4"]


def test_an_opus_interferogram_is_refused():
    with pytest.raises(InputError, match="file holds only an interferogram"):
        read(opus(0x807, bytes(12), 3))
