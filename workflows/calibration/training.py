"""From a gated set to a locked model version."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

from spectrail.chemometrics import Calibration, Rule, Settings
from spectrail.chemometrics.locking.focused import thresholds
from spectrail.chemometrics.steps.windows import split_windows
from spectrail.errors import InputError
from spectrail.kg.ledger.reader import Records
from spectrail.kg.lineage.groups import Grouping
from spectrail.messages import suggest
from spectrail.workflows.arguments import check_exclusion, check_folds
from spectrail.workflows.calibration.admission import Admitted, admit, admitted_rows
from spectrail.workflows.calibration.analyte_sets import DraftSet, sets_by_analyte
from spectrail.workflows.calibration.fitting import Trained, fit, store_trained
from spectrail.workflows.calibration.sets import check_name
from spectrail.workflows.models.names import check_next_version
from spectrail.workflows.models.storing import model_summary
from spectrail.workflows.results import Results
from spectrail.workflows.session import Session


def train(
    workspace: Session,
    name: str,
    *,
    set: str | Sequence[str],
    analyte: str | Sequence[str] | None = None,
    group_by: str | None = None,
    exclude_rejected: bool = False,
    reason: str | None = None,
    focus: str | Sequence[float] | None = None,
    **settings: Any,
) -> Any:
    """Gate a set, cross-validate in lineage folds, fit, and lock the next version of a model.

    `group_by` is the claim: a new sample, batch, other ancestor, instrument or attribute.
    `settings` are those of `spectrail.chemometrics.Settings`, such as `preprocess`, `method`,
    `search`, `validation` and `quality`. Returns a `ModelSummary`.

    `preprocess` may begin with a window such as `trailing(15)` or `centred(5,15,31)`. Under each
    predicted value in `focus`, a narrower model takes over.

    Several sets, or several of `analyte` on one set's spectra, give a list: a model an analyte,
    each named NAME-ANALYTE. Either all of them are stored, or none.
    """
    check_name(name, "model")
    asked, handovers = _settings(settings), thresholds(focus)
    windows, steps = split_windows(asked.preprocess, asked.search)
    chosen, rules = replace(asked, preprocess=steps), Rule.parse(asked.quality or "")
    check_exclusion(exclude_rejected, reason)
    sets = sets_by_analyte(workspace, _listed(set), _listed(analyte))
    names = [name] if len(sets) == 1 else [f"{name}-{analyte}" for analyte in sets]
    if handovers and len(names) > 1:
        raise InputError("A focus is in one analyte's values. Train the analytes one at a time.")
    for each, measured in zip(names, sets, strict=True):
        check_name(each, "model")
        check_next_version(workspace.records, each, measured)
    fits: dict[str, Calibration] = {}

    def fitted(rows: Admitted, records: Records) -> tuple[Admitted, Grouping, Calibration]:
        data = rows.averaged(records, windows, rules)
        grouping = data.grouping(group_by)
        if (content := data.content_hash(grouping.labels)) not in fits:
            fits[content] = fit(workspace, data, grouping, chosen, handovers)
        return data, grouping, fits[content]

    def gated(set: str) -> Trained:
        rows, report = admit(workspace, set, exclude_rejected=exclude_rejected, reason=reason)
        return Trained(*fitted(rows, workspace.records.seen_by(report)), report, chosen)

    # A new set is stored only when nothing is left that could refuse the training.
    drafts = {key: each for key, each in sets.items() if isinstance(each, DraftSet)}
    for draft in drafts.values():
        fitted(admitted_rows(draft.records, *draft.judged(exclude_rejected)), draft.records)
    trained = {key: gated(each) for key, each in sets.items() if isinstance(each, str)}
    trained |= {key: gated(draft.store(workspace)) for key, draft in drafts.items()}
    with workspace.writing() as writer:
        models = [
            store_trained(writer, n, trained[key], reason)
            for n, key in zip(names, sets, strict=True)
        ]
    summaries = Results(model_summary(workspace, model) for model in models)
    return summaries[0] if len(summaries) == 1 else summaries


def _listed(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _settings(given: dict[str, Any]) -> Settings:
    known = [setting.name for setting in fields(Settings)]
    if unknown := sorted(given.keys() - known):
        raise InputError(f"Training has no setting {unknown[0]!r}. {suggest(unknown[0], known)}")
    check_folds(given)
    if isinstance(steps := given.get("preprocess"), list | tuple):
        given = {**given, "preprocess": ", ".join(map(str, steps))}
    return Settings(**{key: value for key, value in given.items() if value is not None})
