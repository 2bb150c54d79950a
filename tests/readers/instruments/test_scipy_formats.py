"""Simulated MATLAB and ANDI files."""

import struct
import zlib
from io import BytesIO

import numpy as np
import pytest
from scipy.io import netcdf_file, savemat

from spectrail.errors import InputError, LimitError
from spectrail.readers.instruments import read_instrument
from spectrail.readers.rows import ReadOptions

SPECTRA = np.arange(15.0).reshape(3, 5) ** 2
AXIS = np.array([1100.0, 1102, 1106, 1110, 1120])


def saved(variables, **how):
    stream = BytesIO()
    savemat(stream, variables, **how)
    return stream.getvalue()


def read(data):
    return read_instrument(bytes(data), "file", ReadOptions())[0]


@pytest.mark.parametrize("how", [{}, {"do_compression": True}, {"format": "4"}])
@pytest.mark.parametrize("matrix", [SPECTRA, SPECTRA.T])
def test_a_matrix_is_paired_with_its_axis(how, matrix):
    data = saved({"y": [1.0, 2, 3], "X": matrix, "wavelength_nm": AXIS}, **how)
    rows = read(data)
    np.testing.assert_array_equal([row.values for row in rows], SPECTRA)
    assert (rows[0].axis.tolist(), rows[0].axis_unit) == (AXIS.tolist(), "nm")
    with pytest.raises(InputError, match="incomplete or damaged"):
        read(data[:-3])


def test_a_struct_uses_its_own_axis():
    rows = read(saved({"wn": AXIS * 2, "run": {"wn": AXIS, "spectra": SPECTRA, "z": 1j}}))
    assert (rows[0].axis.tolist(), rows[0].axis_unit) == (AXIS.tolist(), "cm-1")


@pytest.mark.parametrize(
    ("variables", "holds"),
    [
        ({"X": SPECTRA, "x": [1.0, 2, 3]}, "only bare matrices"),
        ({"X": SPECTRA, "wl1": AXIS, "wl2": AXIS + 1}, r"several axes that fit X \(wl1, wl2\)"),
        ({"remark": "text"}, "no matrix"),
    ],
)
def test_no_axis_is_guessed(variables, holds):
    with pytest.raises(InputError, match=f"file holds {holds}"):
        read(saved(variables))


def test_matlab_7_3_names_the_remedy():
    with pytest.raises(InputError, match="'-v7'"):
        read(b"MATLAB 7.3 MAT-file".ljust(512))


def test_a_compressed_variable_past_the_limit_is_not_unpacked():
    packed = zlib.compress(struct.pack("<II", 14, 2**31) + bytes(1000))
    with pytest.raises(LimitError):
        read(saved({}) + struct.pack("<II", 15, len(packed)) + packed)


def test_numbers_of_an_unknown_type_do_not_reach_scipy():
    data = bytearray(saved({"X": SPECTRA}))
    data[-SPECTRA.nbytes - 8] = 99
    with pytest.raises(InputError, match="do not match its header"):
        read(data)


def netcdf(**variables):
    stream = BytesIO()
    document = netcdf_file(stream, "w")
    document.retention_unit = "Minutes"
    document.createDimension("point_number", 3)
    for name, values in variables.items():
        dimensions = ("point_number",) * np.ndim(values)
        document.createVariable(name, "f", dimensions).data[...] = values
    document.flush()
    return stream.getvalue()


def test_andi_minutes_and_unwritten_points():
    (row,) = read(netcdf(ordinate_values=[1, 9.96921e36, 3], actual_sampling_interval=0.5))
    np.testing.assert_array_equal([row.axis, row.values], [[0, 0.5, 1], [1, np.nan, 3]])
    assert row.axis_unit == "min"


def test_an_andi_peak_table_is_refused():
    with pytest.raises(InputError, match="without a detector trace"):
        read(netcdf(peak_area=[1, 2, 3]))
