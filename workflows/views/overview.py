"""What needs attention, and a model's latest predictions."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from spectrail.kg.derived import Model, Prediction
from spectrail.kg.facts import Spectrum
from spectrail.kg.lineage import Lineage
from spectrail.kg.record import Key
from spectrail.kg.records import Records
from spectrail.workflows.analytes import assays_of
from spectrail.workflows.charts import RECENT_PREDICTIONS
from spectrail.workflows.states import Standing, standing

LOOKED_BACK = 500


@dataclass(frozen=True, slots=True)
class ModelNow:
    model: Model
    standing: Standing
    latest: Prediction | None


@dataclass(frozen=True, slots=True)
class Awaited:
    """Predicted samples of one batch that have no reference for an analyte."""

    analyte: str
    batch: str | None
    samples: int
    latest: Prediction


@dataclass(frozen=True, slots=True)
class Timed:
    time: datetime  # of the spectrum, or else of the prediction
    spectrum: str
    batch: str | None
    prediction: Prediction


def models_now(records: Records) -> list[ModelNow]:
    """Return every version that is not retired, newest first."""
    found = (
        ModelNow(
            model,
            standing(records, model),
            next(iter(records.ever_linking(model.key, Prediction, last=1)), None),
        )
        for model in reversed(records.every(Model))
    )
    return [now for now in found if now.standing.state != "retired"]


def references_awaited(records: Records) -> list[Awaited]:
    """Look through the last `LOOKED_BACK` predictions."""
    lineage, analytes = Lineage(records), {m.key: m.analyte for m in records.every(Model)}
    waiting: dict[tuple[str, str | None], dict[Key, Prediction]] = defaultdict(dict)
    for _, prediction in records.page(Prediction, limit=LOOKED_BACK):
        spectrum, analyte = (
            records.latest(prediction.spectrum, Spectrum),
            analytes[prediction.model],
        )
        if prediction.value is None or spectrum.withdrawn:
            continue
        if not assays_of(records, spectrum.sample, analyte):
            waiting[analyte, lineage.batch(spectrum.sample)].setdefault(spectrum.sample, prediction)
    return [
        Awaited(analyte, batch, len(samples), next(iter(samples.values())))
        for (analyte, batch), samples in waiting.items()
    ]


def latest_predictions(records: Records, model: Model) -> list[Timed]:
    """Return a model's last predictions, in time order."""
    found, lineage = [], Lineage(records)
    for prediction in records.ever_linking(model.key, Prediction, last=RECENT_PREDICTIONS):
        spectrum = records.latest(prediction.spectrum, Spectrum)
        time = spectrum.acquired_at or prediction.at
        found.append(Timed(time, spectrum.id, lineage.batch(spectrum.sample), prediction))
    return sorted(found, key=lambda timed: timed.time)
