"""Averaging spectra along time, in one way for training, validation and live prediction."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache

import numpy as np

from spectrail.chemometrics import Rule
from spectrail.chemometrics.arrays import Array
from spectrail.chemometrics.axes import Grid
from spectrail.chemometrics.steps.quality_rules import failures
from spectrail.chemometrics.steps.windows import MAX_SIZE, Window
from spectrail.kg.gate.neighbours import rejected_spectra
from spectrail.kg.gate.soundness import is_sound
from spectrail.kg.ledger.reader import Records
from spectrail.kg.ledger.writer import Writer, fresh_id
from spectrail.kg.lineage import Standing
from spectrail.kg.lineage.reading import binding_shapes
from spectrail.kg.lineage.runs import reading_runs
from spectrail.kg.records.base import Key
from spectrail.kg.records.derived import Averaging, Model, Prediction
from spectrail.kg.records.facts import Spectrum

Members = list[list[Spectrum]]  # for each row, the spectra that are averaged, in time order


def window_of(model: Model) -> Window | None:
    return Window.parse(model.window) if model.window else None


def find_members(
    records: Records, window: Window, spectra: Iterable[Spectrum], rules: Sequence[Rule]
) -> Members:
    """Return what each spectrum is averaged with.

    A neighbour that fails the soundness shapes, the user's stored shapes or a quality rule keeps
    its place in the window and adds nothing. A spectrum that fails them itself stands alone.
    """
    rules = [rule for rule in rules if not rule.needs_samples]
    grid = cache(lambda axis: Grid.of(records.array(axis)))

    @cache
    def passes(values: str, axis: str) -> bool:
        return not (rules and failures(rules, records.array(values)[None], grid(axis), None))

    with reading_runs(records) as runs:
        windows = [(s, runs.around(s, window.behind, window.delay).spectra) for s in spectra]
    barred = _barred(records, (spectrum for _, around in windows for spectrum in around))

    def counts(spectrum: Spectrum, centre: Spectrum) -> bool:
        sound = is_sound(spectrum, centre) and passes(spectrum.values, spectrum.axis)
        return sound and not (barred and spectrum.key in barred)

    return [
        [s for s in around if counts(s, centre)] if counts(centre, centre) else [centre]
        for centre, around in windows
    ]


def _barred(records: Records, spectra: Iterable[Spectrum]) -> set[Key]:
    """Return the spectra that the user's stored shapes reject."""
    shapes = {s.label: records.ledger.blob(s.text).decode() for s in binding_shapes(records)}
    return rejected_spectra(records, spectra, shapes) if shapes else set()


def means(records: Records, members: Members) -> Array:
    array = lru_cache(MAX_SIZE + 1)(records.array)
    return np.array([sum(array(s.values) for s in row) / len(row) for row in members])


def pin(writer: Writer, rows: Sequence[Spectrum], windows: Mapping[str, Members]) -> Key | None:
    """Store which spectra were averaged for each row, if any were."""
    if not windows:
        return None
    keys = dict.fromkeys(s.key for members in windows.values() for row in members for s in row)
    number = {key: at for at, key in enumerate(keys)}
    numbered = {
        window: {
            centre.key: tuple(number[s.key] for s in row)
            for centre, row in zip(rows, members, strict=True)
        }
        for window, members in windows.items()
    }
    cleanings = _cleanings(writer.records, rows, map(Window.parse, windows))
    record = Averaging(id=fresh_id(), spectra=tuple(keys), windows=numbered, cleanings=cleanings)
    return writer.append(record).key


def _cleanings(
    records: Records, rows: Sequence[Spectrum], windows: Iterable[Window]
) -> tuple[Key, ...]:
    with reading_runs(records) as runs:
        if not runs.order.cleanings:
            return ()
        around = (runs.around(row, w.behind, w.delay) for w in windows for row in rows)
        return tuple(dict.fromkeys(key for found in around for key in found.cleanings))


def pinned(records: Records, key: Key | None, rows: Sequence[Spectrum]) -> dict[str, Members]:
    """Return the exact revisions that were averaged for these rows, under each window."""
    if key is None:
        return {}
    stored = records.get(key, Averaging)
    spectra = [records.get(each, Spectrum) for each in stored.spectra]
    return {
        window: [[spectra[at] for at in numbered[row.key]] for row in rows]
        for window, numbered in stored.windows.items()
    }


def contributors(records: Records, key: Key | None) -> tuple[Key, ...]:
    return records.get(key, Averaging).spectra if key else ()


def window_holds(now: Standing, prediction: Prediction) -> bool:
    """Say whether no correction or cleaning has changed a prediction's window since."""
    return not (prediction.averaged and now.causes(now.load(prediction.averaged)))


def now_computable(records: Records, window: Window, arrivals: list[Spectrum]) -> list[Spectrum]:
    """Return those of the arrivals, and of the spectra that waited for them, that need no more."""
    with reading_runs(records) as runs:
        touched = {
            spectrum.key: spectrum
            for arrival in arrivals
            for spectrum in (*runs.before(arrival, window.delay), arrival)
        }
        return [s for s in touched.values() if runs.around(s, 0, window.delay).complete]
