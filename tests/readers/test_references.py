import pytest

from spectrail.errors import InputError
from spectrail.readers import ReadOptions, read_lineage, read_references

SAME_RESULTS = {
    "brackets": "sample,glucose [g/L]\n007,1.25\n7,0.5\n",
    "parentheses": "Sample ID;glucose (g/L);Analyst (initials)\n007;1,25;AB\n7;0,5;CD\n",
    "full-width brackets": "sample,glucose（g/L）\n007,1.25\n7,0.5\n",
    "spectrum ids": "id\tglucose [g/L]\n007\t1.25\n7\t0.5\n8\tNA\n9\t\n",
    "export details": "Batch,B1\nDate,2026-03-01\n\nsample,glucose (g/L)\n007,1.25\n7,0.5\n",
    "units row": "sample,glucose\n,g/L\n007,1.25\n7,0.5\n",
    "unit column": "sample,glucose,unit\n007,1.25,g/L\n7,0.5,g/L\n",
    "unit in the cell": "sample,glucose [g/L]\n007,1.25 g/L\n7,0.5g/L\n",
    "long": "SAMPLE,Parameter,Result,Units\n007,glucose,1.25,g/L\n7,glucose,0.5,g/L\n",
    "long, unit in header": "sample,analyte,value [g/L]\n007,glucose,1.25\n7,glucose,0.5\n",
}


@pytest.mark.parametrize("content", SAME_RESULTS.values(), ids=SAME_RESULTS)
def test_every_way_of_saving_gives_the_same_results(saved, content):
    rows = read_references(saved(content)).rows
    assert [(r.sample, r.analyte, r.value, r.unit) for r in rows] == [
        ("007", "glucose", 1.25, "g/L"),
        ("7", "glucose", 0.5, "g/L"),
    ]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("0.30", (0.3, None, None)),
        ("<0.05", (None, "<", 0.05)),
        ("< 0,05", (None, "<", 0.05)),
        ("≤0.05 g/L", (None, "<", 0.05)),
        ("<LOQ", (None, "<", None)),
        ("<LOQ (0.1)", (None, "<", 0.1)),
        ("n.d.", (None, "<", None)),
        (">100", (None, ">", 100)),
    ],
)
def test_censored_results_are_neither_zero_nor_missing(saved, cell, expected):
    (row,) = read_references(saved(f"sample\tglucose [g/L]\na\t{cell}\n")).rows
    assert (row.value, row.qualifier, row.limit) == expected
    assert row.reported == (cell if row.qualifier else None)


def test_a_long_table_keeps_every_detail(saved):
    (row,) = read_references(
        saved(
            "reference id,run,date,time,analyte,qualifier,value,unit,method,uncertainty,basis,"
            "replicate,measured at,month\n"
            "R1,B1,14.03.2026,09:30,glucose,<,2,mM,HPLC,0.1,Nominal,2,2026-03-15T08:00Z,3\n"
        ),
        ReadOptions(timezone="Europe/Berlin"),
    ).rows
    assert (row.id, row.batch, row.replicate, row.method) == ("R1", "B1", "2", "HPLC")
    assert (row.value, row.limit, row.uncertainty, row.basis) == (None, 2, 0.1, "nominal")
    assert row.drawn_at.isoformat() == "2026-03-14T09:30:00+01:00"
    assert (row.measured_at.day, row.attributes) == (15, {"month": "3"})


def test_a_wide_table_gives_each_analyte_its_own_details(saved):
    text = "time [min],method,glucose [g/L],glucose SD [g/L],titer,titer_unit,pH\n"
    text += "90,kit,1,0.2,3,mg/L,7\n"
    reading = read_references(saved(text))
    assert [(r.analyte, r.unit, r.uncertainty, r.method) for r in reading.rows] == [
        ("glucose", "g/L", 0.2, "kit"),
        ("titer", "mg/L", None, "kit"),
    ]
    assert reading.rows[0].process_hours == 1.5
    assert "'pH'" in reading.notes[0]
    assert "--reference" in reading.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("sample,glucose\na,1\n", "yields no reference: no unit is given for 'glucose'"),
        ("sample,glucose [g/L]\na,\n", "every result cell is empty"),
        ("sample,glucose [g/L]\na,about 3\n", r"line 2, column glucose \[g/L\]: 'about 3'"),
        ("sample,glucose [g/L]\na,inf\n", "'inf' is neither a finite number"),
        ("sample,glucose [g/L]\na,1e999\n", "not a finite number"),
        ("sample,glucose [g/L]\na,1,5\nb,2,5\n", "line 2 has 3 cells"),
        ('sample,glucose [g/L]\na,"1,234"\n', "ambiguous"),
        ("sample,glucose [g/L]\na,1\n,2\n", "line 3 has a result but no sample"),
        ("vial,glucose [g/L]\na,1\n", "--column sample=HEADER"),
        ("batch,date,glucose [g/L]\na,2026-03-01,1\n", "no time of day"),
        ("sample,a [g/L],b [g/L],sd\ns,1,2,3\n", "could belong to any of 2"),
        ("sample,a [g/L],a sd [%]\ns,1,2\n", "not in the unit of its results"),
        ("sample,analyte,value,unit\na,glucose,1", "truncated"),
    ],
)
def test_a_refusal_names_its_cause(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_references(saved(content))


def test_an_option_cannot_contradict_a_headers_unit(saved):
    with pytest.raises(InputError, match="contradicts"):
        read_references(saved("sample,a [g/L]\ns,1\n"), ReadOptions(references={"a": "mM"}))


def test_lineage(saved):
    text = "Materials\nID;Kind;Parent;Site\nWCB;cell bank\n007;batch;WCB;Basel\n007;batch;NA;\n"
    rows = read_lineage(saved(text)).rows
    assert [(r.id, r.kind, r.parent) for r in rows] == [
        ("WCB", "cell bank", None),
        ("007", "batch", "WCB"),
        ("007", "batch", "NA"),
    ]
    assert rows[1].attributes == {"Site": "Basel"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,kind\na,batch\n", "no parent column"),
        ("id,kind,parent\na,,b\n", "line 2 has no kind"),
        ("id,kind,parent\na,batch,b\nb,ba", "truncated"),
    ],
)
def test_bad_lineage_is_refused(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_lineage(saved(content))
