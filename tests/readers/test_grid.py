import numpy as np
import pytest
from hypothesis import example, given, strategies as st

from spectrail.errors import InputError
from spectrail.readers.containers.grid import CellGrid

NUMBERS = st.from_regex(
    r"[-+]?([0-9]{1,25}(\.[0-9]{0,25})?|\.[0-9]{1,25})([eE][-+]?[0-9]{1,3})?", fullmatch=True
)
MISSING = ["", "NA", "NaN", "nan", "null"]


def read(cells, separator=",", mark="."):
    grid = CellGrid("a.csv", [separator.join(cells).replace(".", mark)], [2], separator)
    return grid.numbers(range(len(cells)), cells, grid.notation(stated=mark))[0]


@given(st.lists(NUMBERS | st.sampled_from(MISSING), min_size=1), st.sampled_from([",.", ";,"]))
@example(["-0", " -0 ", "0", "-0.0", "-0e0", "-0E0"], ",.")
@example(["", "", "+1.5E+00", "NA", "-.5", "+.5", ""], ";,")
@example(["9007199254740993", "2.2250738585072011e-308", "5e-324", "1e-400"], ",.")
@example(["1e400", "1e-0"], ",.")
def test_each_number_has_the_bits_that_float_gives(cells, dialect):
    expected = np.array([np.nan if cell in MISSING else float(cell) for cell in cells])
    assert read(cells, *dialect).tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    "cell", ["true", "[1]", '"1"', "{}", "1]", "+", "+-1", "++1", "+ 1", "+NA", "1+2", ".", "-."]
)
def test_a_cell_that_is_nearly_json_is_refused(cell):
    with pytest.raises(InputError, match="line 2.* is not a number"):
        read(["1", cell, "2"])
