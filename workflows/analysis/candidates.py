"""A model's results as rows, and what in their lineage could go with the bad ones."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from spectrail.chemometrics.diagnostics.contrasts import Labels
from spectrail.kg.ledger.reader import spell_kind
from spectrail.kg.lineage import Standing
from spectrail.kg.lineage.traits import Traits, traits_of
from spectrail.kg.records.base import KINDS, Key, id_of
from spectrail.kg.records.derived import CalibrationSet, DerivedReference, Model, Prediction
from spectrail.kg.records.facts import Attribute, Edge, Quantity, Reference, Spectrum, Statement
from spectrail.workflows.models.storing import Evidence
from spectrail.workflows.monitoring.residuals import residuals

MOST_VALUES = 500  # of one kind
MOST_SETTINGS = 8  # a column of more numbers than this holds measurements

Trait = tuple[str, str]  # a kind, and an id or a value

_is_number_or_time = re.compile(
    r"[-+]?[\d.,]*\d([eE][-+]?\d+)?|\d{4}-\d\d-\d\d.*|\d+[:/]\d+.*"
).fullmatch
# Lots, people and equipment often have numbers for names.
_is_label = re.compile(
    r"(^|_)(lot|bank|id|no|number|serial|code|operator|analyst|analy[sz]er|probe|vessel|reactor)$"
).search


@dataclass(frozen=True, slots=True)
class Observed:
    """One scan as it is labelled now, with its error and assays or else with its flags."""

    scan: Spectrum
    error: float = 0.0
    assays: Sequence[Quantity] = ()
    flags: Sequence[str] = ()


def flags_in_use(now: Standing, model: Model) -> list[Observed]:
    """Return each scan that the model has measured once, but for those that it was fitted to."""
    predictions = [p for p in now.ever(model.key, Prediction) if p.value is not None]
    _fetch(now, (prediction.spectrum for prediction in predictions))
    fitted = set(map(id_of, now.fitted_spectra(model)))
    rows = (Observed(now.scan(p.spectrum), flags=p.flags) for p in predictions)
    by_id = {row.scan.id: row for row in rows if not row.scan.withdrawn}
    return [row for id, row in by_id.items() if id not in fitted]


def errors_in_use(now: Standing, model: Model) -> list[Observed]:
    """Return the residuals scan by scan, since one sample may have been on several instruments."""
    rows: list[Observed] = []
    for residual in residuals(now.records, model, now):
        records = list(map(now.load, residual.records))
        assays = [record for record in records if isinstance(record, Reference)]
        rows += (
            Observed(now.scan(p.spectrum), (p.value or 0.0) - residual.reference, assays)
            for p in records
            if isinstance(p, Prediction)
        )
    return rows


def held_out_errors(now: Standing, model: Model) -> list[Observed]:
    """Return the errors of cross-validation, each with the assays that the model was given."""
    evidence, pinned = (
        now.records.json(model.evidence, Evidence),
        now.get(model.set, CalibrationSet),
    )
    _fetch(now, pinned.spectra)
    now.fetch(pinned.references)
    assays: dict[Key, list[Quantity]] = defaultdict(list)
    for key in pinned.references:
        reference = now.get(key, Quantity)
        own = reference.assays if isinstance(reference, DerivedReference) else [key]
        assays[reference.material] += (now.get(each, Quantity) for each in own)
    scans = {id_of(key): now.get(key, Spectrum) for key in now.training_rows(model)}
    rows = zip(evidence.rows, evidence.cv_predicted, evidence.reference, strict=True)
    return [
        Observed(now.scan(scans[id].key), predicted - reference, assays[scans[id].sample])
        for id, predicted, reference in rows
        if predicted is not None and id in scans
    ]


def _fetch(now: Standing, scans: Iterable[Key]) -> None:
    now.fetch_scans(scans, Edge, Attribute, Statement)


class Candidates:
    """The traits that some of the rows have, as a matrix, with the rows' batches and times."""

    def __init__(self, now: Standing, rows: Sequence[Observed], analyte: str) -> None:
        from scipy import sparse

        timed = bool(rows) and all(row.scan.acquired_at for row in rows)
        # By time, or else as stored, since very many batches are joined with their neighbours.
        self.rows = sorted(rows, key=_time) if timed else list(rows)
        self.times = np.array(list(map(_time, self.rows))) if timed else None
        self.samples = _numbers(row.scan.sample for row in self.rows)
        self.batch_ids = [now.batch(row.scan.sample) for row in self.rows]
        pairs = zip(self.batch_ids, self.samples.tolist(), strict=True)
        self.batches = _numbers(sample if id is None else id for id, sample in pairs)
        self.count = int(self.batches.max(initial=-1)) + 1
        self.skipped: list[str] = []  # the kinds that are measurements, or have too many values
        self.members = _members(now, self.rows)
        # Where a lot and its attribute part the rows alike, the lot is named.
        self.traits = sorted(self._shared(analyte), key=lambda t: (t[0] not in KINDS, t))
        held = [self.rows_with(trait) for trait in self.traits]
        ends = np.cumsum([0, *map(len, held)])
        marks = np.ones(ends[-1]), np.concatenate([np.zeros(0, np.intp), *held]), ends
        self.matrix = sparse.csc_array(marks, shape=(len(rows), len(held)))

    def rows_with(self, trait: Trait) -> list[int]:
        return self.members[trait[0]][trait[1]]

    def batches_among(self, rows: Sequence[int]) -> tuple[int, int]:
        """Return how many batches have some of these rows, and how many have others."""
        inside = np.bincount(self.batches[rows], minlength=self.count)
        return int(np.sum(inside > 0)), int(np.sum(inside < np.bincount(self.batches)))

    def only_in(self, rows: Sequence[int]) -> list[Trait]:
        """Return the traits that exactly these rows have."""
        return [
            (kind, value)
            for kind, values in sorted(self.members.items())
            for value, held in values.items()
            if held == rows and kind not in ("sample", "batch", *self.skipped)
        ]

    def _shared(self, analyte: str) -> Iterator[Trait]:
        """Yield what rows of two batches have, and rows of two lack. So no sample's own id is."""
        batch = self.batches.tolist()
        for kind, values in sorted(self.members.items()):
            spread = [
                v for v, held in values.items() if any(batch[at] != batch[held[0]] for at in held)
            ]
            if len(spread) > MOST_VALUES or _is_measurement(kind, values, analyte):
                self.skipped.append(kind)
            else:
                yield from ((kind, v) for v in spread if self.batches_among(values[v])[1] > 1)


def _time(row: Observed) -> float:
    return row.scan.acquired_at.timestamp() if row.scan.acquired_at else 0.0


def _numbers(labels: Iterable[object]) -> Labels:
    seen: dict[object, int] = {}
    return np.array([seen.setdefault(label, len(seen)) for label in labels], dtype=np.intp)


def _is_measurement(kind: str, values: dict[str, list[int]], analyte: str) -> bool:
    if kind in KINDS or _is_label(kind):
        return False
    numbers = sum(1 for value in values if _is_number_or_time(value))
    of_the_analyte = f"_{spell_kind(analyte)}_" in f"_{kind}_"
    return numbers > (0 if of_the_analyte else MOST_SETTINGS) and 2 * numbers > len(values)


def _members(now: Standing, rows: Sequence[Observed]) -> dict[str, dict[str, list[int]]]:
    """Return the rows that have each value of each kind."""
    of_scans: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    of_assays: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    differing: set[str] = set()
    for at, row in enumerate(rows):
        scanned, assayed = traits_of(now, row.scan), _assay_traits(now, row.assays)
        differing.update(kind for kind in assayed if assayed[kind] != scanned.get(kind))
        for members, traits in ((of_scans, scanned), (of_assays, assayed)):
            for kind, values in traits.items():
                for value in values:
                    members[kind][value].append(at)
    # Whoever ran an assay is another candidate than whoever took a scan.
    own = {f"assay_{kind}" if kind in of_scans else kind: of_assays[kind] for kind in differing}
    return {**of_scans, **own}


def _assay_traits(now: Standing, assays: Sequence[Quantity]) -> Traits:
    found: Traits = {}
    for assay in assays:
        for kind, values in traits_of(now, assay).items():
            found[kind] = found.get(kind, frozenset()) | values
    return found
