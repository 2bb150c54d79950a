"""Each model's present value, and how far a control system may rely on it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Literal

from spectrail.errors import InputError
from spectrail.kg.ledger.reader import Records, decode
from spectrail.kg.lineage import Lineage
from spectrail.kg.lineage.life import OUT_OF_USE, Life, find_model, life
from spectrail.kg.records.base import id_of
from spectrail.kg.records.derived import Model, Prediction
from spectrail.kg.records.facts import Batch, Instrument, Spectrum
from spectrail.kg.vocabulary.units import find_unit
from spectrail.workflows.live.following import arrival_of, measured_at
from spectrail.workflows.session import Session

STALE_SECONDS = 60.0

_LOOK_BACK = 1000  # predictions of each model, at the start

Quality = Literal[
    "good",
    "suspect",
    "unapproved",
    "stale",
    "rejected",
    "superseded",
    "out_of_use",
    "no_result",
    "no_ledger",
]


@dataclass(frozen=True, slots=True, kw_only=True)
class Signal:
    name: str
    model: str
    analyte: str
    unit: str
    unit_symbol: str
    quality: Quality
    revalidation_due: bool
    value: float | None = None
    interval: tuple[float, float] | None = None
    time: datetime | None = None
    record: str | None = None
    flags: tuple[str, ...] = ()
    batch: str | None = None
    instrument: str | None = None


@dataclass(frozen=True, slots=True)
class _Result:
    prediction: Prediction
    spectrum: Spectrum
    time: datetime
    batch: str | None
    instrument: str | None


class Signals:
    """Follows the ledger, whichever process writes the predictions.

    With no `models`, it follows every model. A bare name follows the version that the name means,
    so a draft never displaces an approved version. `folder` keeps to one watched folder's files.
    """

    def __init__(
        self,
        workspace: Session,
        models: Sequence[str] = (),
        *,
        stale_after: float = STALE_SECONDS,
        batch: str | None = None,
        instrument: str | None = None,
        folder: str | None = None,
    ) -> None:
        if not 0 < stale_after <= 1e9:
            raise InputError(f"A result cannot go stale after {stale_after:g} s. Give more than 0.")
        self._records = workspace.records
        self._lifetime = timedelta(seconds=stale_after)
        self._batch = batch and self._records.id_for(batch, Batch)
        self._instrument = instrument and self._records.id_for(instrument, Instrument)
        self._folder = folder
        self._every_model = not models
        records = self._records.frozen()
        self._seen = records.upto
        names = models or [model.id for model in records.all(Model)]
        self._results: dict[str, _Result | None] = dict.fromkeys(names)
        for name in self._results:
            model = find_model(records, name)
            for prediction in records.ever_linking(model.key, Prediction, last=_LOOK_BACK):
                self._offer(records, name, prediction)

    def poll(self) -> list[Signal]:
        """Return each new result in turn, and then every model's present signal."""
        records = self._records.frozen()
        signals = list(self._news(records))
        self._seen = records.upto
        return signals + [self._signal(records, name) for name in self._results]

    def _news(self, records: Records) -> Iterator[Signal]:
        meant = cache(lambda name: find_model(records, name).key)
        entries = records.ledger.entries(self._seen, records.upto)
        for record in (decode(e) for e in entries if e.kind in (Model.kind, Prediction.kind)):
            if isinstance(record, Model) and self._every_model:
                self._results.setdefault(record.id, None)
            if isinstance(record, Prediction):
                for name in self._results:
                    if meant(name) == record.model and self._offer(records, name, record):
                        yield self._signal(records, name)

    def _offer(self, records: Records, name: str, prediction: Prediction) -> bool:
        """Take a result, unless it is from elsewhere or is an old spectrum predicted again."""
        lineage = Lineage(records)
        spectrum = lineage.scan(prediction.spectrum)
        arrival = arrival_of(records, prediction.spectrum)
        result = _Result(
            prediction,
            spectrum,
            measured_at(spectrum, arrival),
            lineage.batch(spectrum.sample),
            spectrum.instrument and id_of(spectrum.instrument),
        )
        wanted = (
            self._batch in (None, result.batch)
            and self._instrument in (None, result.instrument)
            and self._folder in (None, arrival and arrival.folder)
        )
        present = self._results[name]
        if not wanted or (present and not self._follows(result, present)):
            return False
        self._results[name] = result
        return True

    def _follows(self, result: _Result, present: _Result) -> bool:
        """A copy can scramble the times of files, so of two fresh ones the later stored wins."""
        undated = not result.spectrum.acquired_at and not self._stale(result)
        return result.time >= present.time or (undated and result.spectrum.at > present.spectrum.at)

    def _stale(self, result: _Result) -> bool:
        return datetime.now(UTC) - result.time > self._lifetime

    def _signal(self, records: Records, name: str) -> Signal:
        result = self._results[name]
        model = records.get(result.prediction.model, Model) if result else find_model(records, name)
        now = life(records, model)
        signal = Signal(
            name=name,
            model=records.iri(model.key),
            analyte=model.analyte,
            unit=find_unit(model.unit).iri,
            unit_symbol=model.unit,
            quality="no_result",
            revalidation_due=bool(now.open_alarms),
        )
        if result is None:
            return signal
        prediction = result.prediction
        return replace(
            signal,
            quality=self._quality(records, result, now),
            value=prediction.value,
            interval=prediction.interval,
            time=result.time,
            record=records.iri(prediction.key),
            flags=prediction.flags,
            batch=result.batch,
            instrument=result.instrument,
        )

    def _quality(self, records: Records, result: _Result, now: Life) -> Quality:
        prediction, lineage = result.prediction, Lineage(records)
        stops = (lineage.position(move.key) for move in now.moves if move.to_state in OUT_OF_USE)
        stopped = (stop > lineage.position(prediction.key) for stop in stops)
        faults: dict[Quality, object] = {
            "out_of_use": now.state in OUT_OF_USE or any(stopped),
            "superseded": lineage.latest_key(prediction.spectrum) != prediction.spectrum,
            "rejected": prediction.value is None,
            "stale": self._stale(result),
            "suspect": prediction.status != "ok",
            "unapproved": {prediction.model_status, now.state} != {"approved"},
        }
        return next((quality for quality, found in faults.items() if found), "good")
