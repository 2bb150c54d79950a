"""A model version's state and open alarms, and the one version of a name that is in force."""

from dataclasses import dataclass
from typing import cast

from spectrail.errors import CheckFailedError
from spectrail.kg.ledger.reader import Records
from spectrail.kg.lineage.relations import Lineage
from spectrail.kg.records.base import Key, Record
from spectrail.kg.records.derived import Model, ModelState
from spectrail.kg.records.governance import Alarm, Event, Transition, Validation

OUT_OF_USE = ("suspended", "retired")


@dataclass(frozen=True, slots=True)
class Life:
    # Each state since draft, with the move that began it: for superseded, another version's.
    states: list[tuple[ModelState, Transition]]
    validations: list[Validation]
    open_alarms: list[Alarm]
    answered: dict[str, int]  # by rule, the position at which its last alarm was closed

    @property
    def state(self) -> ModelState:
        return self.states[-1][0] if self.states else "draft"

    @property
    def in_force(self) -> bool:
        return self.state == "approved"

    @property
    def moves(self) -> list[Transition]:
        """The version's own moves."""
        return [move for state, move in self.states if state == move.to_state]


def _moves_of_all_versions(lineage: Lineage, model: Key) -> list[Transition]:
    records = lineage.records
    found = records.ledger.linking_any(lineage.revisions(model), Transition.kind, records.upto)
    return [cast(Transition, lineage.read(entry)) for entry in sorted(entry for _, entry in found)]


def life_of(lineage: Lineage, model: Key) -> Life:
    states: list[tuple[ModelState, Transition]] = []
    for move in _moves_of_all_versions(lineage, model):
        if move.model == model:
            states.append((move.to_state, move))
        elif move.to_state == "approved" and states and states[-1][0] == "approved":
            states.append(("superseded", move))
    validations, alarms = lineage.ever(model, Validation), lineage.ever(model, Alarm)
    closed = {key: lineage.position(v.key) for v in validations for key in v.answers}
    return Life(
        states,
        validations,
        [alarm for alarm in alarms if alarm.key not in closed and _stands(lineage, alarm)],
        {alarm.rule: closed[alarm.key] for alarm in alarms if alarm.key in closed},
    )


def _stands(lineage: Lineage, alarm: Alarm) -> bool:
    """An event that was recorded by mistake takes its alarm with it."""
    return alarm.rule != "event" or not lineage.latest(alarm.causes[0], Event).withdrawn


def life(records: Records, model: Model) -> Life:
    return life_of(Lineage(records), model.key)


def superseded_by(records: Records, move: Transition) -> list[Key]:
    """Return the version that a move took out of force, if there is one."""
    lineage = Lineage(records)
    versions = lineage.revisions(move.model) if move.to_state == "approved" else []
    return [key for key in versions if ("superseded", move) in life_of(lineage, key).states]


def find_model(records: Records, name: str) -> Model:
    """Return the version that `name@N` or an IRI gives.

    A bare name means the version approved last, whatever has become of it. Until one is approved,
    it means the latest.
    """
    named = records.find(name, Model)
    if name not in (named.id, f"model:{named.id}") or named.revision == 1:
        return named
    moves = _moves_of_all_versions(Lineage(records), named.key)
    approved = [move.model for move in moves if move.to_state == "approved"]
    return records.get(approved[-1], Model) if approved else named


def find_record(records: Records, name: str, kinds: list[str] | None = None) -> Record:
    """Return the record that a user names. A model's bare name means what `find_model` says."""
    record = records.resolve(name, kinds)
    return find_model(records, name) if isinstance(record, Model) else record


def usable(records: Records, model: Model) -> Life:
    """Return a model's life, unless it may not predict."""
    found = life(records, model)
    if found.state in OUT_OF_USE:
        move = found.moves[-1]
        raise CheckFailedError(
            f"{model.label} is {found.state} and does not predict. {move.by} gave the reason: "
            f"{move.reason}. Approve a version, or name another as {model.id}@N."
        )
    return found
