"""Carrying a model to another instrument, as a new draft that derives from it."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from msgspec.structs import replace

from spectrail.chemometrics import LockedModel, kennard_stone
from spectrail.chemometrics.arrays import Array
from spectrail.chemometrics.axes import Grid
from spectrail.chemometrics.calibration import transfer as corrections
from spectrail.chemometrics.calibration.details import TransferDetails
from spectrail.chemometrics.steps.quality_rules import failures
from spectrail.chemometrics.steps.windows import joined
from spectrail.errors import InputError, NotFoundError
from spectrail.kg.gate.soundness import is_sound
from spectrail.kg.ledger.reader import Records
from spectrail.kg.lineage import Standing
from spectrail.kg.lineage.life import find_model, usable
from spectrail.kg.records.base import Key, content_hash, id_of
from spectrail.kg.records.derived import Model
from spectrail.kg.records.facts import Instrument, Spectrum
from spectrail.messages import option, some
from spectrail.workflows.declaring.operation import operation
from spectrail.workflows.declaring.options import ModelName, NewName, Where
from spectrail.workflows.declaring.parameters import Offer
from spectrail.workflows.declaring.refusals import check_name
from spectrail.workflows.models.names import check_next_version
from spectrail.workflows.models.storing import (
    Evidence,
    ModelSummary,
    load_model,
    model_summary,
    store_parts,
)
from spectrail.workflows.monitoring.alarms import fire, store_model
from spectrail.workflows.queries.selection import select_spectra
from spectrail.workflows.session import Session

DEFAULT_STANDARDS = 10


@dataclass(frozen=True, slots=True)
class PairedScans:
    """One sample's scans on the model's instrument and on the new one."""

    sample: Key
    old: list[Spectrum]
    new: list[Spectrum]


@operation("transfer", "POST /models/{name}/transfer", "analyst", slow=True)
def transfer(
    workspace: Session,
    name: Annotated[NewName, Offer(metavar="NEW", label="New model's name")],
    *,
    model: Annotated[ModelName, "The model to adapt.", Offer(flag="--from")],
    to: Annotated[str, "The instrument to adapt it to.", Offer(kind="instrument")],
    standards: Annotated[int | None, "How many samples to pair; 10 by default."] = None,
    where: Annotated[Where, "The standards; else they are picked among its samples."] = None,
    method: Annotated[str | None, "bias, slope, ds or pds; else the standards choose."] = None,
) -> ModelSummary:
    """Adapt a model to another instrument, from samples measured on both, as a new draft.

    Example: spectrail transfer protein-mp5 --from protein --to mp5 --standards 10
    """
    check_name(name, "model")
    corrections.corrections_for(method)
    view = workspace.frozen()
    records = view.records
    parent, instrument = find_model(records, model), records.find(to, Instrument)
    check_next_version(records, name, parent.analyte)
    inherited = usable(records, parent).open_alarms
    if instrument.key in parent.instruments:
        raise InputError(f"{parent.label} is calibrated on {instrument.id} already. Name another.")
    if parent.focus:
        raise InputError(
            f"{parent.label} is focused, and a transfer takes a model of one stage. Train one "
            f"without a focus, or train on spectra from {instrument.id}."
        )
    locked = load_model(view, parent)
    paired = pair_standards(
        records, parent, locked, instrument.key, _candidates(view, parent, instrument.key, where)
    )
    wanted = len(paired) if where else min(DEFAULT_STANDARDS, len(paired))
    picked = _pick(records, paired, wanted if standards is None else standards)
    found = fit_transfer(workspace, parent, locked, picked, method)
    new = [spectrum for standard in picked for spectrum in standard.new]
    figures = combined_errors(parent, found)
    evidence = _evidence(records, parent, found, new, figures["rmsecv"])
    with workspace.writing() as writer:
        check_next_version(writer.records, name, parent.analyte)
        record = replace(
            parent.content(),
            id=name,
            parent=parent.key,
            standards=tuple(s.key for each in picked for s in (*each.old, *each.new)),
            instruments=(instrument.key,),
            transfer_method=method,
            correction=found.correction,
            preprocess=joined(parent.preprocess, found.correction),
            dataset_hash=standards_hash(parent, picked),
            evidence=writer.put_json(evidence),
            software=writer.software(),
            **figures,
            **store_parts(
                writer, found.model, parent.analyte, parent.unit, new[0].axis_unit, parent.window
            ),
        )
        record = store_model(writer, record)
        for alarm in inherited:
            message = f"It derives from {parent.label}, which is due: {alarm.message}"
            fire(writer, record, "evidence", message, [alarm.key])
    return model_summary(workspace, record)


def _candidates(workspace: Session, parent: Model, instrument: Key, where: Where) -> list[Spectrum]:
    """Return the spectra of the samples that may be standards, less new scans passed over."""
    records = workspace.records
    trained = Standing(records).fitted_spectra(parent)
    named = select_spectra(workspace, where) if where else []
    chosen = named or [records.latest(key, Spectrum) for key in trained]
    samples = sorted({spectrum.sample for spectrum in chosen if not spectrum.withdrawn})
    left_out, keys = {*parent.excluded, *parent.screened}, {spectrum.key for spectrum in named}
    narrowed = {spectrum.sample for spectrum in named if spectrum.instrument == instrument}
    return [
        spectrum
        for sample in samples
        for spectrum in records.linking(sample, Spectrum)
        if spectrum.key not in left_out
        and (spectrum.key in keys or spectrum.instrument != instrument or sample not in narrowed)
    ]


def pair_standards(
    records: Records,
    parent: Model,
    locked: LockedModel,
    instrument: Key,
    spectra: Iterable[Spectrum],
) -> list[PairedScans]:
    """Pair by sample the spectra that are sound and pass the model's quality rules."""
    old: dict[Key, list[Spectrum]] = defaultdict(list)
    new: dict[Key, list[Spectrum]] = defaultdict(list)
    for spectrum in spectra:
        if not is_sound(spectrum, spectrum):
            continue
        values, axis = records.array(spectrum.values), records.array(spectrum.axis)
        if spectrum.instrument == instrument:
            if not failures(locked.rules, values[None], Grid.of(axis), None):
                new[spectrum.sample].append(spectrum)
        elif (
            spectrum.instrument in (parent.instruments or (None,))
            and not locked.predictor.recipes[0].grid.difference(axis)
            and locked.predict(values[None], axis).status != ["rejected"]
        ):
            old[spectrum.sample].append(spectrum)
    paired = [PairedScans(sample, old[sample], new[sample]) for sample in old if sample in new]
    if len(paired) < corrections.LEAST_STANDARDS:
        raise NotFoundError(
            f"{len(paired)} of the samples have a sound spectrum both on {id_of(instrument)} and "
            f"on the instrument of {parent.label}, and a transfer needs "
            f"{corrections.LEAST_STANDARDS}. Import scans of its training samples under the same "
            f"sample ids, or name other standards with {option('where')}."
        )
    return paired


def _pick(records: Records, paired: list[PairedScans], count: int) -> list[PairedScans]:
    if not corrections.LEAST_STANDARDS <= count <= len(paired):
        raise InputError(
            f"{len(paired)} samples were measured on both instruments, so the number of standards "
            f"must be from {corrections.LEAST_STANDARDS} to {len(paired)}, not {count}."
        )
    means = np.array([_mean(records, standard.old) for standard in paired])
    return [paired[at] for at in sorted(kennard_stone(means, count))]


def _mean(records: Records, spectra: list[Spectrum]) -> Array:
    return np.asarray(np.mean([records.array(spectrum.values) for spectrum in spectra], axis=0))


def fit_transfer(
    workspace: Session,
    parent: Model,
    locked: LockedModel,
    standards: list[PairedScans],
    method: str | None,
) -> corrections.Transfer:
    """Pair each new scan with the mean of its sample's old ones, and fit the correction."""
    records = workspace.records
    new = [spectrum for standard in standards for spectrum in standard.new]
    if odd := [s.id for s in new if not is_sound(s, new[0])]:
        raise InputError(
            f"The standards {some(odd)} are not on the axis of {new[0].id}, though they are from "
            f"one instrument. Withdraw those on the wrong axis, or narrow {option('where')}."
        )
    old = [_mean(records, each.old) for each in standards for _ in each.new]
    return corrections.transfer(
        locked,
        np.array(old),
        [records.array(spectrum.values) for spectrum in new],
        records.array(new[0].axis),
        [spectrum.sample for spectrum in new],
        method,
        wavelengths_to_wavenumbers=_reciprocal(parent, new[0]),
        progress=lambda done, total: workspace.progress("Cross-validating", done, total),
    )


def _reciprocal(parent: Model, spectrum: Spectrum) -> bool:
    """Tell whether one axis is in nm and the other in cm-1. Refuse any other difference."""
    units = {parent.axis_unit, spectrum.axis_unit} - {None}
    techniques = {parent.technique, spectrum.technique} - {None}
    if len(techniques) > 1 or (
        len(units) > 1 and (units != {"nm", "cm-1"} or "raman" in techniques)
    ):
        raise InputError(
            f"{parent.label} takes {parent.technique or 'spectra'} in {parent.axis_unit}, and "
            f"{spectrum.id} is {spectrum.technique or 'a spectrum'} in {spectrum.axis_unit}. "
            "A transfer cannot bridge that. Train a new model."
        )
    return len(units) > 1


def combined_errors(parent: Model, found: corrections.Transfer) -> dict[str, Any]:
    """Add the transfer's own error to the parent's, as independent errors add."""
    return {
        "rmsec": math.hypot(parent.rmsec, found.rmsd_fitted),
        "rmsecv": math.hypot(parent.rmsecv, found.rmsd),
        "rmsecv_random": math.hypot(parent.rmsecv_random, found.rmsd),
    }


def standards_hash(parent: Model, standards: list[PairedScans]) -> str:
    pairs = [[sorted((s.id, s.values) for s in side) for side in (p.old, p.new)] for p in standards]
    return content_hash([parent.dataset_hash, sorted(pairs)])


def _evidence(
    records: Records,
    parent: Model,
    found: corrections.Transfer,
    new: list[Spectrum],
    rmsecv: float,
) -> Evidence:
    """Describe the standards. Their values on the old instrument stand as the references."""
    before, ids = records.json(parent.evidence, Evidence), [spectrum.id for spectrum in new]
    samples = [id_of(spectrum.sample) for spectrum in new]
    summary: TransferDetails = {
        "from": parent.label,
        "to": id_of(new[0].instrument or ""),
        "standards": list(dict.fromkeys(samples)),
        "correction": found.correction,
        "rmsd_before": found.rmsd_before,
        "rmsd": found.rmsd,
        **found.details,
    }
    note = (
        f"RMSECV joins the {parent.rmsecv:.3g} of {parent.label} with the {found.rmsd:.3g} by "
        f"which held-out standards differ between the instruments ({found.rmsd_before:.3g} before "
        "the correction). The interval and limits are widened likewise. Validate the model on "
        "new samples from this instrument."
    )
    return Evidence(
        rows=ids,
        groups=samples,
        reference=found.old_values.tolist(),
        cv_predicted=found.cv_predicted.tolist(),
        folds=[[ids[at] for at in fold] for fold in found.folds],
        r2cv=1 - (1 - before.r2cv) * (rmsecv / parent.rmsecv) ** 2,
        bias=before.bias + float(np.mean(found.cv_predicted - found.old_values)),
        details={"transfer": summary},
        notes=[note, *found.notes],
    )
