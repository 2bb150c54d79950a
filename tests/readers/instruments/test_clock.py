import pytest

from spectrail.messages import Spelling, spelt
from spectrail.readers.instruments.clock import acquired
from spectrail.readers.instruments.file import InstrumentFile
from spectrail.readers.rows import DEFAULTS


class Labels(Spelling):
    def option(self, name, value):
        return name.upper()


@pytest.mark.parametrize(("date", "settles"), [("01/02/2026", True), ("2026-02-30", False)])
def test_the_date_order_is_offered_where_it_would_help_in_any_spelling(date, settles):
    file = InstrumentFile(data=b"", name="a.jdx", format_name="JCAMP-DX", options=DEFAULTS)
    with spelt(Labels()):
        assert acquired(file, f"{date} 09:30") is None
    (note,) = file.notes
    assert note.endswith("DATE_ORDER can settle it." if settles else "was left out.")
