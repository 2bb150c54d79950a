"""A model's name stands for one analyte, since whoever predicts by that name expects it."""

from spectrail.errors import ConflictError
from spectrail.kg.ledger.reader import Records
from spectrail.kg.records.derived import Model


def check_next_version(records: Records, name: str, analyte: str) -> None:
    earlier = records.history(Model, name)
    if earlier and analyte not in {model.analyte for model in earlier}:
        raise ConflictError(
            f"{earlier[-1].label} predicts {earlier[-1].analyte}, so a model of {analyte} cannot "
            "be its next version. Give the new model another name."
        )
