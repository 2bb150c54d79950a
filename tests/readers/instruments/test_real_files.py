"""Public instrument files, against values that independent readers agreed on."""

import json
from pathlib import Path

import numpy as np
import pytest

from spectrail.errors import InputError
from spectrail.readers.instruments import read_instrument
from spectrail.readers.rows import ReadOptions

EXPECTED = Path(__file__).resolve().parents[4] / "shared/formats/expected.json"
FILES = json.loads(EXPECTED.read_text())["files"] if EXPECTED.exists() else {}
TEXT = [name for name in FILES if name.startswith("text_")]
REFUSED = {
    "jcamp/BRUKSQZ.DX": "NMR",
    "spc/BARBITUATES.SPC": "mass scans",
    "omnic/interfero.SPA": "interferogram",
    "matlab/als2004dataset.MAT": "bare matrices",
}
READABLE = [name for name in FILES if name not in REFUSED and name not in TEXT]


@pytest.fixture
def content(shared):
    return lambda name: (shared / "formats" / name).read_bytes()


def read(data, name="file", **options):
    return read_instrument(data, name, ReadOptions(**options))


def assert_as_expected(rows, expected):
    first, middle = rows[0], len(rows[0].axis) // 2
    found = {
        "n_spectra": len(rows),
        "first_x": first.axis[0],
        "mid_x": first.axis[middle],
        "last_x": first.axis[-1],
        "first_y": first.values[0],
        "mid_y": first.values[middle],
        "last_y": rows[-1].values[-1],
        "sum_y": sum(row.values.sum() for row in rows),
    }
    assert found == pytest.approx({key: expected[key] for key in found}, rel=1e-5, abs=0)
    lengths = [len(row.values) for row in rows]
    if isinstance(expected["points"], dict):
        assert sum(lengths) == expected["points"]["total"]
    else:
        assert np.array_equal(lengths, np.broadcast_to(expected["points"], len(rows)))


@pytest.mark.parametrize("name", READABLE)
def test_reads_to_the_expected_values(content, name):
    rows, _ = read(content(name))
    assert_as_expected(rows, FILES[name])
    assert {(row.axis_unit, row.id) for row in rows} == {(FILES[name]["x_unit"], None)}
    for choice in ("block", "variable"):
        assert rows[0].attributes.get(choice) == FILES[name].get(choice)
    assert len({id(row.axis) for row in rows}) == len({row.axis.tobytes() for row in rows})


@pytest.mark.parametrize(("name", "holds"), REFUSED.items())
def test_a_file_without_a_spectrum_is_refused_by_name(content, name, holds):
    with pytest.raises(InputError, match=f"{name} holds .*{holds}"):
        read(content(name), name)


@pytest.mark.parametrize("name", TEXT)
def test_tables_are_left_to_other_readers(content, name):
    assert read(content(name)) is None


def test_squeezed_numbers_of_a_relabelled_nmr_file(content):
    data = content("jcamp/BRUKSQZ.DX").replace(b"NMR Spectrum", b"").replace(b"= HZ", b"= 1/CM")
    assert_as_expected(read(data)[0], FILES["jcamp/BRUKSQZ.DX"])


def test_own_axes_of_a_relabelled_mass_file(content):
    data = bytearray(content("spc/BARBITUATES.SPC"))
    data[28] = 1
    assert_as_expected(read(bytes(data))[0], FILES["spc/BARBITUATES.SPC"])


def test_a_bare_matrix_is_read_when_it_is_named(content):
    name = "matlab/als2004dataset.MAT"
    rows, _ = read(content(name), sheet="MATRIX")
    assert_as_expected(rows, FILES[name])
    assert rows[0].axis_unit is None


@pytest.mark.parametrize("name", READABLE)
def test_a_cut_file_is_refused_or_has_lost_no_spectrum(content, name):
    data = content(name)
    whole, _ = read(data)
    lengths = {*np.linspace(64, len(data), 24, endpoint=False, dtype=int), 256, 512, 544}
    for length in lengths | {len(data) - lost for lost in (1, 2, 4, 9, 30)}:
        try:
            rows, _ = read(data[:length], "cut")
        except InputError as error:
            assert str(error).startswith("cut is an incomplete or damaged")
            continue
        assert length > len(data) - 32
        assert len(rows) == len(whole)
        for row, original in zip(rows, whole, strict=True):
            assert np.array_equal(row.axis, original.axis)
            assert np.array_equal(row.values, original.values, equal_nan=True)


@pytest.mark.parametrize(
    ("name", "technique", "instrument", "time"),
    [
        ("jcamp/BRUKER2.JCM", "ftir", "BRUKER IFS-113V", "1981-01-03T10:40:41+09:00"),
        ("jcamp/tannic_acid.jdx", "raman", "Ocean Optics R2000", "2000-10-04T14:47:00+09:00"),
        ("spc/ebroAVII.spc", None, None, "2009-09-22T03:41:00+09:00"),
        ("opus/issue82_Opus_test.0", "nir", "MPA 2593", "2014-04-24T08:44:51+02:00"),
        ("opus/test_opus.0", "raman", "VERTEX 70 0776", "2023-07-04T16:59:10+01:00"),
        ("omnic/7_CZ0-100_Pd_101.SPA", "ftir", "ALK1100494", "2018-11-30T07:10:57+00:00"),
        (
            "perkinelmer/1106.Sample.Raw.sp",
            "uvvis",
            "Lambda 1050+ 1060L2011032",
            "2026-06-02T09:40:36+00:00",
        ),
        ("wdf/interrupted_acquisition.wdf", "raman", "InVia 20QJ07", "2025-07-01T14:00:52+00:00"),
        ("andi/VARIAN1.CDF", "chromatogram", None, "1988-08-20T08:19:44-08:00"),
    ],
)
def test_technique_instrument_and_time(content, name, technique, instrument, time):
    row = read(content(name), timezone="Asia/Tokyo")[0][0]
    assert (row.technique, row.instrument) == (technique, instrument)
    assert row.time.isoformat(timespec="seconds") == time


def test_an_impossible_date_gets_a_note(content):
    (row,), notes = read(content("wdf/nCal_Qontor785_z005H12_100_1x3s.spc"))
    assert row.time is None
    assert "25:08 is not valid" in notes[0]


def test_an_opus_block_can_be_chosen(content):
    data = content("opus/BF_lo_01_soil_cal.1")
    assert "absorbance_2, sample, reference" in read(data)[1][0]
    assert read(data, sheet="Absorbance_2")[0][0].values.sum() == pytest.approx(1036.2921)
    with pytest.raises(InputError, match="no block 'Raman'. Choose one of: absorbance"):
        read(data, sheet="Raman")


def test_a_data_set_of_properties_gives_references(content):
    rows, _ = read(
        content("matlab/eigenvector_corn.mat"), sheet="mp5spec", references={"oil": "% w/w"}
    )
    (reference,) = rows[1].references
    assert (reference.analyte, reference.value, reference.unit) == ("Oil", 3.72, "% w/w")
    assert rows[1].attributes["Moisture"] == "10.409"


@pytest.mark.parametrize("name", ["wdf/sp.wdf", "opus/test_spectra.0", "matlab/dso.mat"])
def test_a_copy_that_ends_in_zeros_is_refused(content, name):
    data = content(name)
    with pytest.raises(InputError, match="incomplete or damaged"):
        read(data[: len(data) // 2].ljust(len(data), b"\0"))
