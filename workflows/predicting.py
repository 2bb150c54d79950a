"""Predicting. Every result is in the ledger before the call returns."""

import hashlib
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from spectrail.chemometrics import Estimates, LockedModel
from spectrail.errors import ConflictError, InputError
from spectrail.kg.derived import CalibrationSet, Model, Prediction
from spectrail.kg.facts import Spectrum
from spectrail.kg.record import short_id
from spectrail.kg.records import Records
from spectrail.kg.writer import Writer, fresh_id
from spectrail.readers import Reading, SpectrumRow
from spectrail.workflows.analytes import assays_of
from spectrail.workflows.cards import Card, Cards, CardSummary
from spectrail.workflows.importing import store_spectra
from spectrail.workflows.intake import Intake, spectra_in
from spectrail.workflows.models import load_model
from spectrail.workflows.monitoring import DOMAIN_FLAGS, watch_domain, watch_drift
from spectrail.workflows.results import Table
from spectrail.workflows.selection import Where, select_spectra
from spectrail.workflows.session import Session
from spectrail.workflows.states import find_model, usable

_BLOCK_ROWS = 1000


def predict(
    workspace: Session,
    model: str,
    source: Any = None,
    *,
    axis: Any = None,
    set: str | None = None,
    where: Where = None,
    idempotency_key: str | None = None,
    **options: Any,
) -> Any:
    """Predict new spectra (values on `axis`, files or a data frame), a `set`, or those `where`.

    One array of values returns its full `Card`. Anything else returns a list of cards without
    arrays. `options` are those of `import_spectra`. Repeating a call with the same
    `idempotency_key` returns the first call's records and stores nothing.
    """
    if sum(choice is not None for choice in (source, set, where or None)) != 1:
        raise InputError("Say what to predict in one way: files or values, --set, or --where.")
    record = find_model(workspace.records, model)
    locked = load_model(workspace, record)
    readings = [] if source is None else spectra_in(workspace, source, axis, options)
    stored = [] if readings else _stored_spectra(workspace, set, where)
    request = _fingerprint(model, readings, stored) if idempotency_key else None
    ids = _ids(workspace.user, idempotency_key)
    with workspace.writing() as writer:
        pairs = _earlier(writer.records, _ids(workspace.user, idempotency_key), request)
        if not pairs:
            intake = Intake(writer)
            defaults = {"technique": record.technique, "axis_unit": record.axis_unit}
            stored += (s for reading in readings for s in store_spectra(intake, reading, defaults))
            intake.begin(None)
            for pair in write_predictions(writer, record, locked, stored, ids, request):
                pairs.append(pair)
                if len(pairs) % _BLOCK_ROWS == 0:
                    workspace.progress("Predicting", len(pairs), len(stored))
            if any(DOMAIN_FLAGS.intersection(prediction.flags) for prediction, _ in pairs):
                watch_domain(writer, record, len(pairs))
            if any(assays_of(writer.records, s.sample, record.analyte) for s in stored):
                watch_drift(writer, record)
    cards = Cards(workspace)
    result: Card | list[CardSummary]
    if axis is not None and np.ndim(source) == 1:
        result = cards.card(*pairs[0])
    else:
        result = Table(cards.summary(*pair) for pair in pairs)
    return result


def _stored_spectra(workspace: Session, set: str | None, where: Where) -> list[Spectrum]:
    if set is None:
        return select_spectra(workspace, where)
    records = workspace.records
    spectra = [records.get(key, Spectrum) for key in records.find(set, CalibrationSet).spectra]
    if stale := next((s for s in spectra if records.successor(s)), None):
        raise ConflictError(
            f"{stale.label} was corrected or withdrawn after the set was made. "
            "Create the set again."
        )
    return spectra


def _ids(user: str, idempotency_key: str | None) -> Iterator[str]:
    for number in itertools.count():
        yield short_id(user, idempotency_key, number) if idempotency_key else fresh_id()


def _fingerprint(model: str, readings: list[Reading[SpectrumRow]], stored: list[Spectrum]) -> str:
    rows = [
        (
            hashlib.sha256(row.axis.tobytes() + row.values.tobytes()).hexdigest(),
            *(row.axis_unit, row.id, row.sample, row.batch, row.instrument, row.time),
        )
        for reading in readings
        for row in reading.rows
    ]
    return short_id(model, rows, [spectrum.key for spectrum in stored])


def _earlier(
    records: Records, ids: Iterator[str], request: str | None
) -> list[tuple[Prediction, Spectrum]]:
    """Return what an earlier call with this idempotency key stored."""
    if request is None:
        return []
    histories = itertools.takewhile(bool, (records.history(Prediction, id) for id in ids))
    found = [history[0] for history in histories]
    if found and found[0].request != request:
        raise ConflictError(
            "This idempotency key was used for another request. Use a new key for each spectrum."
        )
    return [(prediction, records.get(prediction.spectrum, Spectrum)) for prediction in found]


def estimate(
    records: Records, model: Model, locked: LockedModel, spectra: list[Spectrum]
) -> Iterator[tuple[list[Spectrum], Estimates]]:
    """Yield the model's results in order, a block at a time. Nothing is stored."""
    for spectrum in spectra:
        _check_fit(model, spectrum)
    for axis, run in itertools.groupby(spectra, key=lambda spectrum: spectrum.axis):
        while block := list(itertools.islice(run, _BLOCK_ROWS)):  # noqa: B031
            values = np.array([records.array(spectrum.values) for spectrum in block])
            try:
                yield block, locked.predict(values, records.array(axis))
            except InputError as error:
                raise InputError(
                    f"{model.label} cannot take spectrum {block[0].id}. {error}"
                ) from None


def _check_fit(model: Model, spectrum: Spectrum) -> None:
    if spectrum.withdrawn:
        raise ConflictError(f"Spectrum {spectrum.id} was withdrawn: {spectrum.reason}")
    for name in ("axis_unit", "technique"):
        expected, found = getattr(model, name), getattr(spectrum, name)
        if expected and found and expected != found:
            raise InputError(
                f"The {name.replace('_', ' ')} of spectrum {spectrum.id} is {found}, but "
                f"{model.label} was trained on {expected}. Nothing was stored. "
                "Check the spectrum, or name another model."
            )


def outcome(model: Model, spectrum: Spectrum, results: Estimates, at: int) -> dict[str, Any]:
    """Return the fields of `Prediction` that the model's result gives."""
    status, flags = results.status[at], tuple(results.flags[at])
    if model.instruments and spectrum.instrument and spectrum.instrument not in model.instruments:
        flags += ("new_instrument",)
        status = "suspect" if status == "ok" else status
    if status == "rejected":
        return {"status": status, "flags": flags}
    return {
        "status": status,
        "flags": flags,
        "value": float(results.value[at]),
        "interval": (float(results.low[at]), float(results.high[at])),
        "t2": float(results.t2[at]),
        "q": float(results.q[at]),
        "scores": tuple(results.scores[at].tolist()),
    }


def write_predictions(
    writer: Writer,
    model: Model,
    locked: LockedModel,
    spectra: list[Spectrum],
    ids: Iterator[str],
    request: str | None = None,
) -> Iterator[tuple[Prediction, Spectrum]]:
    now, software = usable(writer.records, model), writer.software()
    alarms = tuple(alarm.key for alarm in now.open_alarms)
    for block, results in estimate(writer.records, model, locked, spectra):
        for at, spectrum in enumerate(block):
            found = outcome(model, spectrum, results, at)
            prediction = Prediction(
                id=next(ids),
                model=model.key,
                spectrum=spectrum.key,
                model_status=now.state,
                alarms=alarms,
                unit=model.unit,
                preprocessed=writer.put_array(results.preprocessed[at], pack=True)
                if "value" in found
                else None,
                request=request,
                software=software,
                **found,
            )
            yield writer.append(prediction), spectrum
