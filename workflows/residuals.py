"""A model's residuals against the references that have come in."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from statistics import fmean

from spectrail.kg.derived import Model, Prediction
from spectrail.kg.facts import Analyte, Reference, Spectrum
from spectrail.kg.record import Key, id_of, make_key
from spectrail.kg.records import Records
from spectrail.workflows.analytes import assays_of, combine
from spectrail.workflows.models import spectra_behind


@dataclass(frozen=True, slots=True)
class Residual:
    """One sample: its replicate scans are averaged, since they share one assay's error."""

    sample: str
    time: datetime  # of the spectrum, or else of the prediction
    known_at: datetime  # when both its prediction and its reference were in
    predicted: float
    reference: float
    records: list[Key]  # the predictions and assays

    @property
    def value(self) -> float:
        return self.predicted - self.reference


def predictions_on(records: Records, sample: Key) -> list[tuple[Spectrum, Prediction]]:
    """Return the predictions with a value on a sample's spectra that are still in force."""
    return [
        (spectrum, prediction)
        for spectrum in records.linking(sample, Spectrum)
        # A corrected label leaves the scan, and so its predictions, as they were.
        for revision in range(1, spectrum.revision + 1)
        for prediction in records.ever_linking(
            make_key(Spectrum.kind, spectrum.id, revision), Prediction
        )
        if prediction.value is not None
    ]


def residuals(records: Records, model: Model) -> list[Residual]:
    """Return residuals in time order. Samples that trained the model are left out."""
    # References are few and predictions many, so the search starts from the references.
    referenced = {r.material: None for r in records.all(Reference) if r.analyte == model.analyte}
    trained = set(map(id_of, spectra_behind(records, model)))
    analyte = records.current(Analyte, model.analyte)
    scans: dict[Key, dict[Key, tuple[Spectrum, Prediction]]] = defaultdict(dict)
    for sample in referenced:
        for spectrum, prediction in predictions_on(records, sample):
            if prediction.model == model.key:
                scans[sample].setdefault(spectrum.key, (spectrum, prediction))
    found = []
    for sample, pairs in scans.items():
        assays = assays_of(records, sample, model.analyte)
        reference = combine(assays, model.unit, analyte.molar_mass if analyte else None)
        siblings = (spectrum.id for spectrum in records.ever_linking(sample, Spectrum))
        if reference is None or trained.intersection(siblings):
            continue
        predictions = [prediction for _, prediction in pairs.values()]
        first = min(prediction.at for prediction in predictions)
        found.append(
            Residual(
                id_of(sample),
                min(spectrum.acquired_at or first for spectrum, _ in pairs.values()),
                max(first, min(assay.at for assay in assays)),
                fmean(prediction.value or 0.0 for prediction in predictions),
                reference.value,
                [record.key for record in (*predictions, *assays)],
            )
        )
    return sorted(found, key=lambda residual: residual.time)
