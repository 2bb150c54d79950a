"""What a record touched, and how far correcting it would move each result."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from spectrail.chemometrics import LockedModel, Rule, Settings
from spectrail.errors import CheckFailedError
from spectrail.kg.derived import Averaging, CalibrationSet, Model, Prediction
from spectrail.kg.facts import Analyte, Reference, Spectrum
from spectrail.kg.governance import Limit, Specification
from spectrail.kg.impact import descendants
from spectrail.kg.record import Key, Record, kind_of, split_key
from spectrail.kg.records import Records
from spectrail.kg.rows import SetGraph
from spectrail.kg.units import convert, convertible
from spectrail.workflows.analytes import find_analyte
from spectrail.workflows.averaging import window_of
from spectrail.workflows.corrections import touched_from
from spectrail.workflows.gating import binding_shapes, judge
from spectrail.workflows.import_lineage import MATERIAL_KINDS
from spectrail.workflows.models import load_model
from spectrail.workflows.predicting import estimate, misfit
from spectrail.workflows.session import Session
from spectrail.workflows.sets import draft_set
from spectrail.workflows.training import admitted_rows, fit
from spectrail.workflows.transferring import fit_transfer, pair_standards


@dataclass(frozen=True, slots=True)
class Shift:
    prediction: str
    spectrum: str
    model: str
    unit: str
    before: float
    after: float | None  # None when its spectrum is withdrawn, or no longer fits the model
    shift: float | None
    crosses: list[str]  # the limits that lie between the two values


@dataclass(frozen=True, slots=True, kw_only=True)
class Impact:
    """IRIs of all that derives from the revisions in `of`."""

    of: list[str]
    materials: list[str]
    spectra: list[str]
    references: list[str]
    sets: list[str]
    models: list[str]
    validations: list[str]
    predictions: list[str]
    others: list[str]
    shifts: list[Shift] | None = None  # largest first

    @property
    def lists(self) -> dict[str, list[str]]:
        return {name: getattr(self, name) for name in (*_LISTS.values(), "others")}


_LISTS = dict.fromkeys(MATERIAL_KINDS, "materials") | {
    "spectrum": "spectra",
    "reference": "references",
    "derived_reference": "references",
    "set": "sets",
    "model": "models",
    "validation": "validations",
    "prediction": "predictions",
}


def impact(
    workspace: Session,
    id: str,
    *,
    refit: bool = False,
    lower: float | None = None,
    upper: float | None = None,
) -> Impact:
    """List every set, model, validation and prediction that a record touched.

    The bare id of a corrected record means its superseded revisions; `id@N` picks one. `refit`
    fits each model again on the corrected data, and stores nothing. It names the crossings of
    `lower` and `upper`, in the model's unit, and of every recorded specification.
    """
    view = workspace.frozen()
    records = view.records
    suspects = suspects_of(records, id)
    touched = descendants(records, map(touched_from, suspects))
    lists: dict[str, list[str]] = {name: [] for name in (*_LISTS.values(), "others")}
    # An averaging only joins a result to its spectra, and that result is listed.
    for key in sorted(key for key in touched if kind_of(key) != Averaging.kind):
        lists[_LISTS.get(kind_of(key), "others")].append(records.iri(key))
    shifts = None
    if refit:
        shifts = sorted(_shifts(view, touched, lower, upper), key=lambda s: -abs(s.shift or 0))
    return Impact(of=[records.iri(record.key) for record in suspects], shifts=shifts, **lists)


def suspects_of(records: Records, id: str) -> list[Record]:
    named = records.resolve(id)
    if isinstance(named, Analyte):
        return [found for found in records.every(Reference) if found.analyte == named.id]
    if id != named.id and id.partition(":")[2] != named.id:
        return [named]
    revisions = records.history(type(named), named.id)
    # Every revision of a spectrum holds the same scan.
    return (
        revisions if named.versioned or isinstance(named, Spectrum) else revisions[:-1] or revisions
    )


def _shifts(
    workspace: Session, touched: list[Key], lower: float | None, upper: float | None
) -> Iterator[Shift]:
    records = workspace.records
    by_model: dict[Key, list[Prediction]] = defaultdict(list)
    for key in touched:
        if kind_of(key) == Prediction.kind:
            prediction = records.get(key, Prediction)
            by_model[prediction.model] += [prediction] * (prediction.value is not None)
    for key, predictions in by_model.items():
        model = records.get(key, Model)
        locked = refitted(workspace, model) if key in touched else load_model(workspace, model)
        limits = list(_limits(records, model, lower, upper))
        spectra = [records.latest(prediction.spectrum, Spectrum) for prediction in predictions]
        blocks = estimate(records, model, locked, [s for s in spectra if not misfit(model, s)])
        values = (value for _, found in blocks for value in found.value.tolist())
        for prediction, spectrum in zip(predictions, spectra, strict=True):
            before = prediction.value or 0.0
            after = None if misfit(model, spectrum) else next(values)
            yield Shift(
                records.iri(prediction.key),
                spectrum.id,
                f"{model.id}@{model.revision}",
                model.unit,
                before,
                after,
                None if after is None else after - before,
                [
                    name
                    for name, sign, limit in limits
                    if after is not None
                    and (sign * (before - limit) > 0) != (sign * (after - limit) > 0)
                ],
            )


def _limits(
    records: Records, model: Model, lower: float | None, upper: float | None
) -> Iterator[tuple[str, int, float]]:
    """Yield each limit's name, the side that is outside it, and its value in the model's unit."""
    lines = [("", Limit(analyte=model.analyte, unit=model.unit, low=lower, high=upper))]
    lines += (
        (f" of {spec.id}", line) for spec in records.all(Specification) for line in spec.limits
    )
    for owner, line in lines:
        if line.analyte.casefold() == model.analyte.casefold() and convertible(
            line.unit, model.unit
        ):
            for side, sign, value in (("lower", -1, line.low), ("upper", 1, line.high)):
                if value is not None:
                    name = f"the {side} limit {value:g} {line.unit}{owner}"
                    yield name, sign, convert(value, line.unit, model.unit)


def refitted(workspace: Session, model: Model) -> LockedModel:
    """Fit a model's recipe to its own rows as they now stand, gated like any other.

    A transferred model is its refitted parent, with the same correction fitted to its standards.
    """
    records = workspace.records
    if model.parent:
        parent = records.get(model.parent, Model)
        locked = refitted(workspace, parent)
        standing = (
            s for key in model.standards if not (s := records.latest(key, Spectrum)).withdrawn
        )
        standards = pair_standards(records, parent, locked, model.instruments[0], standing)
        return fit_transfer(workspace, parent, locked, standards, model.correction).model
    old = records.get(model.set, CalibrationSet)
    kept = set(old.spectra) - set(model.excluded)
    spectra = [s for key in kept if not (s := records.latest(key, Spectrum)).withdrawn]
    if not spectra:
        raise CheckFailedError(
            f"Every row of {model.label} is withdrawn, so nothing can be fitted."
        )
    analyte = find_analyte(records, model.analyte)
    draft, derived = draft_set(records, split_key(model.set)[1], spectra, analyte, model.unit)
    graph = SetGraph(records, draft, derived)
    verdict, found = judge(records, graph, binding_shapes(records))
    if blocking := next((v for v in found.violations if v.row is None), None):
        raise CheckFailedError(f"{model.label} cannot be refitted. {blocking.message}")
    data = admitted_rows(records, graph, verdict.rejected)
    settings = Settings(**model.settings)
    if window := window_of(model):
        data = data.averaged(records, [window], Rule.parse(settings.quality or ""))
    if not (settings.search or model.focus) and "components" in settings.model().parameters:
        # The same number of components, so that the shift is the correction's alone.
        settings = replace(settings, components=model.components)
    return fit(workspace, data, data.grouping(model.group_by), settings, model.focus).model
