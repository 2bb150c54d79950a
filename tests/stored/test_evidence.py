import math

import msgspec

from spectrail.kg.records.derived import Model
from spectrail.workflows.models.storing import Evidence


def test_details_are_read_as_they_were_written(trained):
    records = trained.records
    stored = records.json(records.find("glucose", Model).evidence, dict)
    stored["details"] |= {"of_another_release": [1], "error_by_components": [1, math.nan]}
    written = msgspec.json.encode(stored, order="sorted")
    read = msgspec.json.decode(written, type=Evidence)
    assert read.details["error_by_components"] == [1, None]
    assert msgspec.json.encode(read, order="sorted") == written
