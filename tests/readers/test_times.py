from datetime import timedelta

import pytest

from spectrail.errors import InputError
from spectrail.readers import ReadOptions, parse_time, read_spectra

BERLIN = ReadOptions(timezone="Europe/Berlin")


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-14T15:30:00",
        "2026/03/14 15:30",
        "14.03.2026 15:30",
        "14/3/26 15:30",
        "3/14/2026 3:30 PM",
        "14-Mar-2026 15:30",
        "March 14, 2026 3:30 pm",
        "Sat Mar 14 15:30:00 CET 2026",
        "2026-03-14 15:30 GMT+1",
    ],
)
def test_spellings_of_one_time(text):
    assert parse_time(text, BERLIN, "here").isoformat() == "2026-03-14T15:30:00+01:00"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("01/02/2026", "ambiguous.*`date_order='dmy'`"),
        ("26-03-14 10:00", "ambiguous"),
        ("26/03/14 10:00", "ambiguous"),
        ("2026-10-25 02:30", "occurs twice in Europe/Berlin"),
        ("2026-03-29 02:30", "does not exist in Europe/Berlin"),
        ("09:30", "not a full date"),
        ("March 2026", "not a full date"),
        ("14 Mar 10:00", "not a full date"),
        ("30.02.2026", "not a full date"),
        ("46095.5", "serial number"),
        ("2026-03-14 10:00 IST", "several meanings"),
    ],
)
def test_a_time_is_never_guessed(text, message):
    with pytest.raises(InputError, match=f"here: .*{message}"):
        parse_time(text, BERLIN, "here")


def test_an_unknown_zone_is_refused():
    with pytest.raises(InputError, match="not a time zone"):
        parse_time("2026-03-14", ReadOptions(timezone="Berlin"), "here")


def test_times_subtract_truly_across_a_clock_change():
    before, after = (parse_time(f"2026-03-29 0{hour}:00", BERLIN, "") for hour in (1, 3))
    assert after - before == timedelta(hours=1)


def test_one_date_settles_the_order_of_its_column(saved):
    rows = read_spectra(saved("time,1,2\n01/02/2026,0,0\n01/13/2026,0,0\n")).rows
    assert rows[0].time.month == 1
    assert parse_time("01/02/2026", ReadOptions(date_order="dmy"), "").month == 2


def test_a_utc_header_wins_over_the_zone(saved):
    (row,) = read_spectra(saved("Time (UTC),1,2\n2026-03-14 10:00,0,0\n"), BERLIN).rows
    assert row.time.isoformat() == "2026-03-14T10:00:00+00:00"
