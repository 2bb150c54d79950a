"""Oversized and mistyped requests are refused, and no unreadable record is ever stored."""

import math

import pytest

from spectrail.errors import InputError
from spectrail.kg.records.process import Design, Factor
from spectrail.workflows.spreadsheets import csv_text


def test_a_large_body_needs_a_caller(refusal):
    assert "over 1 MB" in refusal("/sessions", json={"user": "x" * 2**20, "password": "x"})


def test_long_runs_of_one_character_are_read_in_one_pass(refusal):
    gap = f"a{' ' * 500_000}b"
    assert csv_text([["-" + "9" * 500_000 + "x"]]).startswith("'-9")
    change = {"id": "B0-1:moisture", "changes": {"value": f"<{gap}"}, "reason": "Long"}
    assert "not a number" in refusal("/corrections", json=change)


@pytest.mark.parametrize(
    ("id", "field"),
    [("B0-1:moisture", "unit"), ("B0-1-probe", "time"), ("B0-1-probe", "axis_unit")],
)
def test_a_number_in_place_of_text(refusal, id, field):
    assert id in refusal("/corrections", json={"id": id, "changes": {field: 5}, "reason": "Typo"})


def test_a_record_that_could_not_be_read_again_is_not_stored(lab):
    (design,) = lab.records.all(Design)
    with pytest.raises(InputError, match="not finite"), lab.writing() as writer:
        writer.revise(design, "Overflow", factors=(Factor("water", 0, math.inf, "%"),))
    assert lab.records.all(Design) == [design]
