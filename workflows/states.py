"""Where a model version stands, and which version a name means."""

from dataclasses import dataclass
from datetime import datetime

from spectrail.errors import CheckFailedError
from spectrail.kg.derived import Model
from spectrail.kg.governance import Alarm, Event, Transition, Validation
from spectrail.kg.records import Records

OUT_OF_USE = ("suspended", "retired")


@dataclass(frozen=True, slots=True)
class Standing:
    state: str
    moves: list[Transition]
    validations: list[Validation]
    open_alarms: list[Alarm]
    answered_at: dict[str, datetime]  # by rule, when its last alarm was closed


def model_state(records: Records, model: Model) -> str:
    moves = records.ever_linking(model.key, Transition, last=1)
    return moves[0].to_state if moves else "draft"


def standing(records: Records, model: Model) -> Standing:
    moves = records.ever_linking(model.key, Transition)
    validations = records.ever_linking(model.key, Validation)
    answered = {key: validation.at for validation in validations for key in validation.answers}
    alarms = records.ever_linking(model.key, Alarm)
    return Standing(
        moves[-1].to_state if moves else "draft",
        moves,
        validations,
        [alarm for alarm in alarms if alarm.key not in answered and _stands(records, alarm)],
        {alarm.rule: answered[alarm.key] for alarm in alarms if alarm.key in answered},
    )


def _stands(records: Records, alarm: Alarm) -> bool:
    """An event that was recorded by mistake takes its alarm with it."""
    return alarm.rule != "event" or not records.latest(alarm.causes[0], Event).withdrawn


def find_model(records: Records, name: str) -> Model:
    """Return the version that `name@N` or an IRI gives.

    A bare name means the version approved last that is not retired. If every approved version is
    retired it means the last of those, never a draft. Until one is approved, it means the latest.
    """
    named = records.find(name, Model)
    if name not in (named.id, f"model:{named.id}"):
        return named
    approved = []
    for version in records.history(Model, named.id):
        moves = records.ever_linking(version.key, Transition)
        if times := [move.at for move in moves if move.to_state == "approved"]:
            approved.append((moves[-1].to_state != "retired", times[-1], version.revision, version))
    return max(approved)[-1] if approved else named


def usable(records: Records, model: Model) -> Standing:
    """Return a model's standing, unless it may not predict."""
    found = standing(records, model)
    if found.state in OUT_OF_USE:
        move = found.moves[-1]
        raise CheckFailedError(
            f"{model.label} is {found.state} and does not predict. {move.by} gave the reason: "
            f"{move.reason}. Approve a version, or name another as {model.id}@N."
        )
    return found
