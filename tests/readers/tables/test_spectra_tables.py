import numpy as np
import pytest

from spectrail.errors import InputError
from spectrail.readers import ReadOptions, read_spectra

AXIS = [400, 402.5, 405]
VALUES = [[1234.5, 0.25, -3], [7, 0.5, 9]]
CLEAN = "id,400,402.5,405\na,1234.5,0.25,-3\nb,7,0.5,9\n"

SAME_SPECTRA = {
    "clean": CLEAN,
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "titles": "Raman run 7\nExported,2026-03-01\nRange,400\n\n" + CLEAN,
    "numbers in the title": "Range,400,405\nWavelength,785,nm\n" + CLEAN,
    "padded title": "Run 7,,,\n,,,\n" + CLEAN + ",,,\n",
    "two-row header": ",Raman shift,,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "R's write.csv2": '"";"400";"402.5";"405"\n"a";1234,5;0,25;-3\n"b";7;0,5;9\n',
    "thousands": 'ID,400,402.5,405\na,"1,234.5",0.25,−3\nb,7,0.5,9\n',
    "thousands points": "id;400;402,5;405\na;1.234,5;0,25;-3\nb;7;0,5;9\n",
    "blanks": CLEAN.replace(",", " "),
    "prefix": CLEAN.replace(",40", ",wn_40"),
    "suffix": CLEAN.replace("400,402.5,405", "400 nm,402.5 nm,405 nm"),
    "row numbers": ",id,400,402.5,405\n0,a,1234.5,0.25,-3\n1,b,7,0.5,9\n",
    "id at the end": "400,402.5,405,Spectrum ID\n1234.5,0.25,-3,a\n7,0.5,9,b\n",
    "repeated header": CLEAN.replace("\nb", "\nid,400,402.5,405\nb"),
    "totals": CLEAN + "Total,1241.5,0.75,6\n",
    "columns": "Wavenumber,a,b\n400,1234.5,7\n402.5,0.25,0.5\n405,-3,9\n",
    "columns, other name": "Wellenzahl;a;b\n400;1234,5;7\n402,5;0,25;0,5\n405;-3;9\n",
    "columns, no name": ",a,b\n400,1234.5,7\n402.5,0.25,0.5\n405,-3,9\n",
    "transposed": "id,a,b\nsample,007,008\n400,1234.5,7\n402.5,0.25,0.5\n405,-3,9\n",
    "pairs": "a,,b,\nWavelength (nm),Abs,Wavelength (nm),Abs\n"
    "400,1234.5,400,7\n402.5,0.25,402.5,0.5\n405,-3,405,9\n\nScan settings\nRate 600\n",
    "long": "id,wavenumber,intensity\n"
    "a,400,1234.5\na,402.5,0.25\na,405,-3\nb,400,7\nb,402.5,0.5\nb,405,9\n",
    "melted": "id,wavelength,value\n"
    "a,402.5,0.25\nb,402.5,0.5\na,400,1234.5\nb,400,7\na,405,-3\nb,405,9\n",
}


@pytest.mark.parametrize("content", SAME_SPECTRA.values(), ids=SAME_SPECTRA)
def test_every_way_of_saving_gives_the_same_spectra(saved, content):
    rows = read_spectra(saved(content)).rows
    assert [row.id for row in rows] == ["a", "b"]
    assert [row.values.tolist() for row in rows] == VALUES
    assert [row.axis.tolist() for row in rows] == [AXIS, AXIS]


REFUSED = [
    ("", "table.csv is empty"),
    (bytes(range(2, 256)) * 3, "neither text nor a format"),
    (CLEAN + "id,500,502,504\nc,1,2,3\n", "line 4 is a second header"),
    ("id,x,400,402\n,g/L,,\na,1,2,3\n", "line 2 holds no numbers. If it gives units"),
    ("id,400,402\n", "header but no rows"),
    (CLEAN[:-6], "line 3 has 3 of 4 cells, so the file is truncated"),
    (CLEAN + "c,1,2,3,4\n", "line 4 has 5 cells"),
    (CLEAN + "\0" * 100, "half copied"),
    (CLEAN.replace("b,", '"b,'), "line 3: a quote opens and never closes"),
    (CLEAN.replace("0.25", "#DIV/0!"), "line 2, column 402.5: '#DIV/0!' is not a number"),
    (CLEAN.replace("0.25", "1_0"), "'1_0' is not a number"),
    (CLEAN.replace("0.25", "10²"), "'10²' is not a number"),
    (CLEAN.replace("402.5", "400"), "column 3: the axis value '400' follows '400'"),
    (CLEAN.replace("402.5", "4O2"), "the header '4O2' is unlike"),
    (CLEAN.replace("400", "#REF!"), "the header '#REF!' is unlike"),
    (CLEAN.replace("400", "ca. 400"), "the header 'ca. 400' is unlike"),
    (CLEAN.replace("400", ""), "the header '' is unlike"),
    ("id;x [g/L];1;2\na;3.125;0,5;1\nb;2.5;0,5;1\n", "'3.125' is ambiguous"),
    (CLEAN.replace("b,", ","), "line 3 has no id"),
    ("id;400;402\na;1.234;987\n", "'1.234' is ambiguous.*`decimal=','`"),
    ("id,batch,Batch ID,400,402\na,1,2,3,4\n", "could each be the batch"),
    ("id,note,note,400,402\na,1,2,3,4\n", "two columns named 'note'"),
    ("id,time,400,402\na,1.5,3,4\n", "`columns={'hours': 'HEADER'}`"),
    ("sample,glucose,lactate\ns1,1,2\ns2,3,4\n", "no spectra with an axis"),
    ("sample,glucose,lactate\n1,5,2\n2,3,4\n3,1,1\n", "no spectra with an axis"),
    ("sample,glucose\n1,5\n2,3\n3,1\n", "no spectra with an axis"),
    ("0.3,0.1,0.2\n0.5,0.9,0.1\n0.2,0.1,0.7\n", "no spectra with an axis"),
    ("400,402,404\n500,3,1\n600,2,5\n", "`layout='rows'`"),
    ("wavenumber,a,b\n400,1,2\n,1,2\n404,1,2\n", "line 3 has a value but no axis value"),
    ("400 1\n402 2\n401 3\n403 3\n", "line 3: the axis value '401' follows '402'"),
    ("400\t1\n402\t2\n40", "line 3 has 1 of 2 cells"),
    ("id,nm,value\na,1,1\na,2,1\na,3,1\nb,1,1\nb,2,1\n", "ends after 2 of 3 points"),
    ("id,batch,nm,value\na,x,1,1\na,y,2,1\n", "batch is both 'x' and 'y'"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED)
def test_a_refusal_names_its_cause(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_spectra(saved(content))


def test_options_settle_what_is_ambiguous(saved):
    path = saved("id;400;402\na;1.234;987\n")
    assert read_spectra(path, ReadOptions(decimal=",")).rows[0].values[0] == 1234
    assert read_spectra(path, ReadOptions(decimal=".")).rows[0].values[0] == 1.234
    path = saved("400,402,404\n500,3,1\n600,2,5\n")
    assert read_spectra(path, ReadOptions(layout="rows")).rows[0].axis[1] == 402
    assert read_spectra(path, ReadOptions(layout="columns")).rows[0].axis[1] == 500


@pytest.mark.parametrize(
    ("content", "ids"),
    [
        ("sample,400,402,404\n101,5,3,4\n102,1,7,2\n103,1,7,2\n", [None] * 3),
        ("time_h,400,402,404\n0.5,5,3,4\n1,1,7,2\n1.5,1,7,2\n", [None] * 3),
        ("scan,400,402,404\n10,5,3,4\n20,1,7,2\n30,1,7,2\n", [None] * 3),
        (",400,402,404\n0,5,3,4\n1,1,7,2\n2,1,7,2\n", [None] * 3),
        ("400,402,404\n5,3,4\n1,7,2\n3,7,2\n", [None] * 3),
        ("wavelength,101,102\n400,5,1\n402,3,7\n404,4,2\n", ["101", "102"]),
        ("400,5,1\n402,3,7\n404,4,2\n", ["table_1", "table_2"]),
    ],
)
def test_numbered_spectra_are_not_taken_for_the_axis(saved, content, ids):
    rows = read_spectra(saved(content)).rows
    assert [row.id for row in rows] == ids
    assert (rows[0].axis.tolist(), rows[0].values.tolist()) == ([400, 402, 404], [5, 3, 4])


def test_ids_stay_text(saved):
    ids = ["007", "7", "1E3", "NA", "Lot 7/A#2"]
    rows = read_spectra(saved("id,batch,1,2\n" + "".join(f" {i} ,{i},1,2\n" for i in ids))).rows
    assert [row.id for row in rows] == [row.batch for row in rows] == ids


@pytest.mark.parametrize("step", [1, -1])
def test_an_uneven_axis_keeps_its_peak_in_either_direction(saved, step):
    points = [(100, 0), (101, 9), (104, 0), (110, 0)][::step]
    (row,) = read_spectra(saved("".join(f"{x}\t{y}\n" for x, y in points), "scan 1.txt")).rows
    assert list(zip(row.axis, row.values, strict=True)) == points
    assert row.id == "scan 1"


@pytest.mark.parametrize(
    "content",
    [
        "400,5 1,125\n401,5 2,125\n",
        "  400.5\t 1.125\n  401.5\t 2.125\n",
        "400.5, 1.125\n401.5, 2.125\n",
        "TIME,10:00:00\nNPOINTS,2\nXYDATA\n400.5,1.125\n401.5,2.125\n[Settings]\nScans,16\n",
        "Time (min),Step (s),Value (mAU)\n400.5,n.a.,1.125\n401.5,60,2.125\n",
        "#X\t\t#Y\t\t#Wave\t\t#Intensity\n0\t0\t400.5\t1.125\n0\t0\t401.5\t2.125\n",
    ],
)
def test_exports_of_one_spectrum(saved, content):
    (row,) = read_spectra(
        saved(content), ReadOptions(decimal="," if ",5" in content else None)
    ).rows
    assert (row.axis.tolist(), row.values.tolist()) == ([400.5, 401.5], [1.125, 2.125])


def test_missing_points_are_nan(saved):
    (row,) = read_spectra(saved("id,1,2,3,4\na,,NaN,n/a,4\n")).rows
    np.testing.assert_array_equal(row.values, [np.nan, np.nan, np.nan, 4])


def test_roles_attributes_and_references(saved):
    path = saved(
        "Spectrum ID,SAMPLE_ID,Lot,Timestamp,time [h],Glucose [g/L],titer,depth (cm),1,2\n"
        "a,s1,L1,2026-03-01 10:00,1.5,<0.05,3,4,0,0\nb,,L2,,0,NA,,5,0,0\n"
    )
    first, second = read_spectra(path, ReadOptions(references={"Titer": "mg/L"})).rows
    assert (first.sample, first.batch, first.process_hours) == ("s1", "L1", 1.5)
    assert first.time.isoformat() == "2026-03-01T10:00:00+00:00"
    assert first.attributes == {"Lot": "L1", "time [h]": "1.5", "depth (cm)": "4"}
    assert [(r.analyte, r.unit, r.value, r.limit) for r in first.references] == [
        ("Glucose", "g/L", None, 0.05),
        ("titer", "mg/L", 3, None),
    ]
    assert (second.references, second.time, second.process_hours) == ((), None, 0)
    assert first.axis is second.axis


def test_chosen_columns_override_headers(saved):
    path = saved("id,code,time,1,2\na,x,1.5,0,0\n")
    (row,) = read_spectra(path, ReadOptions(columns={"id": "Code", "hours": "time"})).rows
    assert (row.id, row.process_hours, row.time) == ("x", 1.5, None)
    with pytest.raises(InputError, match="no column 'cod'. The nearest is 'code'"):
        read_spectra(path, ReadOptions(references={"cod": "g/L"}, columns={"time": ""}))


def test_a_transposed_table_carries_its_descriptions(saved):
    text = "wavenumber,a,b\nbatch,B1,B2\ntime,2026-03-01,\nglucose [g/L],1,2\n400,1,2\n402,3,4\n"
    first, second = read_spectra(saved(text)).rows
    assert (second.id, second.batch, second.references[0].value) == ("b", "B2", 2)
    assert (first.axis_unit, first.time.day) == ("cm-1", 1)


@pytest.mark.parametrize(
    ("header", "options", "unit"),
    [
        ("400,402", {}, None),
        ("400,402", {"technique": "raman"}, "cm-1"),
        ("400,402", {"axis_unit": "cm⁻¹"}, "cm-1"),
        ("400,402", {"axis_unit": "1/cm"}, "cm-1"),
        ("2.5,3", {"axis_unit": "µm"}, "um"),
        ("400 cm-1,402 cm-1", {}, "cm-1"),
        ("800 nm,802 nm", {"technique": "raman"}, "nm"),
        ("1100,2500", {"technique": "nir"}, "nm"),
        ("10000,4000", {"technique": "nir"}, "cm-1"),
        ("2000,4000", {"technique": "nir"}, None),
        ("1,2", {"technique": "raman"}, None),
    ],
)
def test_axis_unit(saved, header, options, unit):
    (row,) = read_spectra(saved(f"id,{header}\na,1,2\n"), ReadOptions(**options)).rows
    assert row.axis_unit == unit


def test_an_option_cannot_contradict_the_files_unit(saved):
    with pytest.raises(InputError, match="in nm, but `axis_unit` says cm-1"):
        read_spectra(saved("id,400 nm,402 nm\na,1,2\n"), ReadOptions(axis_unit="cm-1"))


def test_a_large_table_is_read_exactly_with_gaps_and_errors_in_place(saved):
    values = np.random.default_rng(0).normal(size=(700, 500))
    values[3, 4] = values[-1, -1] = np.nan
    lines = [";".join(["id", *map(str, range(500))])]
    lines += [";".join([f"s{i}", *map(repr, row.tolist())]) for i, row in enumerate(values)]
    text = "\n".join(lines).replace(".", ",").replace("nan", "") + "\n"
    np.testing.assert_array_equal([row.values for row in read_spectra(saved(text)).rows], values)
    with pytest.raises(InputError, match="line 602, column 0"):
        read_spectra(saved(text.replace("s600;", "s600;x")))
