"""Moving a model version between states. Shapes decide which moves are allowed."""

from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from spectrail.errors import CheckFailedError
from spectrail.kg.gate.shapes import built_in
from spectrail.kg.gate.verdicts import breaches
from spectrail.kg.ledger.reader import Records
from spectrail.kg.ledger.signatures import statement
from spectrail.kg.ledger.writer import Writer, fresh_id
from spectrail.kg.lineage.life import find_model, life, superseded_by
from spectrail.kg.rdf.mapping import describe
from spectrail.kg.records.base import id_of, split_key
from spectrail.kg.records.derived import Model
from spectrail.kg.records.governance import Transition
from spectrail.kg.vocabulary.terms import literal, term
from spectrail.workflows.access.users import unlock
from spectrail.workflows.session import Session

APPROVAL_MEANING = "I have reviewed the validation and approve this model for its intended use."


@dataclass(frozen=True, slots=True, kw_only=True)
class Move:
    name: str
    version: int
    iri: str
    previous: str
    status: str
    by: str
    at: datetime
    reason: str | None
    meaning: str | None
    signature: str | None
    supersedes: str | None  # the version that was in force until this approval


def move_summary(records: Records, move: Transition) -> Move:
    _, name, version = split_key(move.model)
    return Move(
        name=name,
        version=version,
        iri=records.iri(move.key),
        previous=move.from_state,
        status=move.to_state,
        by=move.by,
        at=move.at,
        reason=move.reason,
        meaning=move.meaning,
        signature=move.signature,
        supersedes=next(map(records.iri, superseded_by(records, move)), None),
    )


def propose(writer: Writer, model: Model, state: str, reason: str | None = None) -> Transition:
    now = life(writer.records, model)
    return Transition(
        id=fresh_id(),
        at=writer.now,
        model=model.key,
        from_state=now.state,
        to_state=state,
        validation=now.validations[-1].key if now.validations else None,
        reason=reason,
    )


def _authors(records: Records, model: Model) -> list[str]:
    """A transfer keeps its parent's regression, and so its author."""
    earlier = _authors(records, records.get(model.parent, Model)) if model.parent else []
    return [model.by, *earlier]


def make(writer: Writer, model: Model, move: Transition) -> Transition:
    """Store a move, if the shapes allow it."""
    records, base = writer.records, writer.records.base
    facts = [("st:authorName", literal(name.casefold())) for name in _authors(records, model)]
    facts += [("st:signerName", literal(id_of(move.signer).casefold()))] if move.signer else []
    facts += (("st:openAlarm", f"<{base}{a.key}>") for a in life(records, model).open_alarms)
    triples = {key: describe(records.load(key), base) for key in move.links()}
    triples[move.key] = describe(move, base)
    triples[move.key] += ((f"<{base}{move.key}>", term(name), value) for name, value in facts)
    if found := breaches(built_in("lifecycle"), triples, base):
        causes = " ".join(finding.text for finding in found)
        raise CheckFailedError(f"{model.label} cannot become {move.to_state}. {causes}")
    return writer.append(move)


def approve(workspace: Session, model: str, *, password: str, meaning: str | None = None) -> Move:
    """Put a version in force in place of the last, signed with the current user's password."""
    meaning = APPROVAL_MEANING if meaning is None else meaning
    user, key = unlock(workspace, workspace.user, password)
    with workspace.writing() as writer:
        record = find_model(writer.records, model)
        move = replace(propose(writer, record, "approved"), signer=user.key, meaning=meaning)
        move = replace(move, signature=key.sign(statement(writer.records, move)).hex())
        return move_summary(writer.records, make(writer, record, move))


def _take_out_of_use(workspace: Session, model: str, state: str, reason: str) -> Move:
    with workspace.writing() as writer:
        record = find_model(writer.records, model)
        move = make(writer, record, propose(writer, record, state, reason))
        return move_summary(writer.records, move)


def suspend(workspace: Session, model: str, *, reason: str) -> Move:
    """Stop an approved version from predicting until it is approved again."""
    return _take_out_of_use(workspace, model, "suspended", reason)


def retire(workspace: Session, model: str, *, reason: str) -> Move:
    """Stop a version from predicting for good. Its records stay."""
    return _take_out_of_use(workspace, model, "retired", reason)
