from itertools import groupby, pairwise

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from spectrail.errors import InputError, LimitError
from spectrail.readers.instruments import read_instrument
from spectrail.readers.rows import ReadOptions


def block(table, count=4, first=100, last=103, form="XYDATA=(X++(Y..Y))", extra=""):
    return (
        f"##TITLE=t\n##JCAMP-DX=4.24\n##DATA TYPE=INFRARED SPECTRUM\n##XUNITS=1/CM\n{extra}"
        f"##FIRSTX={first}\n##LASTX={last}\n##NPOINTS={count}\n##{form}\n{table}\n##END=\n"
    )


def read(text, **options):
    return read_instrument(text.encode(), "a.jdx", ReadOptions(**options))


def lettered(number, positive, negative=""):
    digits = str(abs(number))
    return (negative if number < 0 else positive)[int(digits[0])] + digits[1:]


def squeezed(value):
    return lettered(value, "@ABCDEFGHI", " abcdefghi")


def with_repeats(words):
    runs = [(word, len(list(run))) for word, run in groupby(words)]
    return [word + (lettered(count, " STUVWXYZs") if count > 1 else "") for word, count in runs]


def encode(values, form, width):
    """Write values at x = 100, 101, ... in one of the standard's forms."""
    lines = []
    for start in range(0, len(values), width):
        chunk = values[start : start + width]
        if form.startswith("DIF"):
            chunk = values[start : start + width + 1]  # the next line repeats the last value
            steps = [lettered(b - a, "%JKLMNOPQR", " jklmnopqr") for a, b in pairwise(chunk)]
            words = [squeezed(chunk[0]), *steps]
        else:
            spell = {"AFFN": " {}".format, "EXP": " {:.9E}".format, "PAC": "{:+}".format}
            words = list(map(spell.get(form, squeezed), chunk))
        lines.append(f"{100 + start}" + "".join(with_repeats(words) if "DUP" in form else words))
    if form.startswith("DIF") and len(chunk) > 1:
        lines.append(f"{99 + len(values)}{squeezed(values[-1])}")
    return "\n".join(lines)


levels = st.integers(-(10**9), 10**9) | st.integers(-6, 6) | st.integers(50, 59)
runs = st.lists(st.tuples(levels, st.integers(1, 13), st.integers(-1, 1)), min_size=1, max_size=12)
series = runs.map(lambda parts: [y + i * slope for y, n, slope in parts for i in range(n)])
FORMS = ["AFFN", "EXP", "PAC", "SQZ", "SQZDUP", "DIF", "DIFDUP"]


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=80)
@given(values=series, width=st.integers(1, 30), ending=st.sampled_from(["\n", "\r\n", "\r"]))
def test_every_form_round_trips(form, values, width, ending):
    table = encode(values, form, width)
    text = block(table, len(values), last=99 + len(values), extra="##YFACTOR=0.25\n")
    (row,), notes = read(text.replace("\n", ending))
    assert (row.values * 4).tolist() == values
    assert row.axis.tolist() == list(range(100, 100 + len(values)))
    assert not notes


@given(
    values=st.lists(st.floats(-1e9, 1e9), min_size=2, max_size=20),
    style=st.sampled_from([(".", ",", ";"), (".", ", ", "\n"), (",", ", ", "\n"), (",", " ", " ")]),
)
def test_pairs_round_trip(values, style):
    mark, inside, between = style
    axis = [100.5 + i * i for i in range(len(values))]
    pairs = (f"{x!r}{inside}{y!r}".replace(".", mark) for x, y in zip(axis, values, strict=True))
    (row,), _ = read(block(between.join(pairs), len(values), form="XYPOINTS=(XY..XY)"))
    assert (row.axis.tolist(), row.values.tolist()) == (axis, values)


@pytest.mark.parametrize(
    ("table", "values"),
    [
        ("100 5 ? 7 8", [5, np.nan, 7, 8]),
        ("100E?GJ\n103H", [5, np.nan, 7, 8]),
        ("100 1 2 3 " + "9" * 25, [1, 2, 3, 1e25]),
        ("100 1,2,3,4", [1, 2, 3, 4]),
        ("100 1,5 2,5 3,5 4,5", [1.5, 2.5, 3.5, 4.5]),
        ("1.0E2 1E1 2e1 3.0E-1 4", [10, 20, 0.3, 4]),
        ("1.00E+02A1JU", [11, 12, 13, 14]),
        ("100E1E2e3E", [51, 52, -53, 5]),
        ("100A.5J.5 $$ remark\n\n101CU", [1.5, 3, 3, 3]),
    ],
)
def test_spellings(table, values):
    np.testing.assert_array_equal(read(block(table))[0][0].values, values)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("100 5 6 7", "3 points where its header states 4"),
        ("100 5 6 7 8 9", "5 points"),
        ("100As99999999999", "points where"),
        ("100AJ\n101CJJ", "check value on line 2"),
        ("100JJJJ", "starts with a difference"),
        ("100 5 6 7 -", "malformed number"),
        ("100V", "repeat count"),
        ("100 5 6 * 8", r"character '\*'"),
        ("100 5 6.1.2 7 8", "malformed number"),
        ("103 5\n102 6\n101 7\n100 8", "do not run evenly"),
        ("", "0 points"),
    ],
)
def test_a_faulty_table_is_refused(table, cause):
    with pytest.raises(InputError, match=f"a.jdx is an incomplete or damaged .*{cause}"):
        read(block(table))


def test_a_run_past_the_limit_is_refused_before_it_is_expanded():
    with pytest.raises(LimitError):
        read(block("100AS000000000000", 10**12))


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("form", ["XYDATA=(XY..XY)", "XYDATA=(X++(Y..Y))"])
def test_an_uneven_axis_keeps_its_peak(direction, form):
    points = [(100, 0), (101, 9), (102, 0), (140, 0), (141, 0), (142, 0), (143, 0)][::direction]
    table = "\n".join(f"{x} {y}" for x, y in points)
    (row,), _ = read(block(table, 7, points[0][0], points[-1][0], form))
    assert list(zip(row.axis, row.values, strict=True)) == points


def test_linked_blocks_must_all_be_there():
    link = "##TITLE=all\n##DATA TYPE=LINK\n##BLOCKS=3\n"
    spectrum, peaks = block("100 1 2 3 4"), block("100,1", 1, form="PEAK TABLE=(XY..XY)")
    for closing in ("##END=", ""):
        rows, notes = read(link + spectrum + peaks + spectrum + closing)
        assert len(rows) == 2
        assert "passed over INFRARED SPECTRUM without a full curve" in notes[0]
    with pytest.raises(InputError, match="stops before its closing"):
        read(link + spectrum + peaks)


def test_ntuples_pages_are_spectra():
    rows, _ = read(
        "##TITLE=run\n##JCAMP-DX=5.01\n##DATA TYPE=RAMAN SPECTRUM\n##NTUPLES=RAMAN SPECTRUM\n"
        "##SYMBOL=X, Y, T\n##VAR_DIM=3, 3, 2\n##UNITS=1/CM, COUNTS, SECONDS\n"
        "##FIRST=400, 1, 0\n##LAST=404, 3, 60\n##FACTOR=2, 0.5, 1\n"
        "##PAGE=T=0\n##DATA TABLE=(X++(Y..Y)), XYDATA\n200BKT\n202F\n"
        "##PAGE=T=60\n##NPOINTS=2\n##DATA TABLE=(XY..XY), XYPOINTS\n200,8;205,10\n"
        "##END NTUPLES=RAMAN SPECTRUM\n##END=\n"
    )
    assert [(row.axis.tolist(), row.values.tolist(), row.attributes["page"]) for row in rows] == [
        ([400, 402, 404], [1, 2, 3], "T=0"),
        ([400, 410], [4, 5], "T=60"),
    ]
    assert (rows[0].technique, rows[0].attributes["signal"]) == ("raman", "COUNTS")


@pytest.mark.parametrize(
    ("records", "order", "time"),
    [
        ("##DATE=05/06/07\n##TIME=08:09:10", None, "2005-06-07T08:09:10+02:00"),
        ("##DATE=05/06/07\n##TIME=08:09:10", "dmy", "2007-06-05T08:09:10+02:00"),
        ("##DATE=03/30/90\n##TIME=1:05 PM", None, "1990-03-30T13:05:00+02:00"),
        ("##LONG DATE=2024/01/02 03:04:05-0500", None, "2024-01-02T03:04:05-05:00"),
        ("##DATE=24/01/2024\n##TIME=10:00:00 (GMT+5:30)", None, "2024-01-24T10:00:00+05:30"),
        ("##DATE=05/06/2007\n##TIME=08:09", None, None),
        ("##DATE=24/10/27\n##TIME=02:30", None, None),
        ("##DATE=24/02/31\n##TIME=02:30", None, None),
        ("##DATE=24/02/01", None, None),
    ],
)
def test_times(records, order, time):
    text = block("100 1 2 3 4", extra=records + "\n")
    (row,), notes = read(text, timezone="Europe/Berlin", date_order=order)
    assert (row.time and row.time.isoformat()) == time
    assert ("left out" in "".join(notes)) == (time is None)


def test_an_unknown_zone_is_an_error():
    with pytest.raises(InputError, match="not a time zone"):
        read(block("100 1 2 3 4", extra="##LONGDATE=2024/01/02 03:04\n"), timezone="Mars")
