"""Storing results that a later, reasoned change revises, and the references that follow them."""

from dataclasses import dataclass, field
from typing import Any

import msgspec

from spectrail.errors import ConflictError
from spectrail.kg.ledger.writer import Writer
from spectrail.kg.records.base import R, Record
from spectrail.kg.records.facts import Reference
from spectrail.kg.records.laboratory import Amount
from spectrail.kg.vocabulary.units import convertible
from spectrail.messages import option
from spectrail.workflows.monitoring.consequences import settle


def _stated(record: Record) -> dict[str, Any]:
    fields = msgspec.structs.asdict(record)
    return {name: value for name, value in fields.items() if name not in Record.__struct_fields__}


@dataclass
class Revisions:
    """One transaction's results. Without a `reason`, none may replace a stored one."""

    writer: Writer
    reason: str | None
    revised: list[str] = field(default_factory=list)  # the IRIs of new revisions
    models: list[str] = field(default_factory=list)  # those now due for revalidation
    replaced: list[tuple[Record, Record]] = field(default_factory=list)  # old and new

    def put(self, record: R) -> R:
        """Return the stored record: as it was if nothing differs, and else new or revised."""
        history = self.writer.records.history(type(record), record.id)
        if not history:
            return self.writer.append(record)
        old, new = history[-1], _stated(record)
        if not old.withdrawn and all(
            v == new[k] for k, v in _stated(old).items() if k != "software"
        ):
            return old
        if (
            isinstance(old, Amount | Reference)
            and old.unit
            and not convertible(old.unit, new["unit"])
        ):
            raise ConflictError(
                f"{old.label} is in {old.unit}, so a result in {new['unit']} cannot replace it. "
                f"Nothing was stored. Make a new curve, with another {option('analyte')}."
            )
        if self.reason is None:
            raise ConflictError(
                f"{old.label} is already stored with another result. Nothing was stored. "
                f"To replace it and what came from it, add {option('reason', 'TEXT')}."
            )
        return self.settled(old, self.writer.revise(old, self.reason, **new))

    def settled(self, old: R, new: R) -> R:
        change = settle(self.writer, old, new)
        self.revised.append(change.new)
        self.replaced.append((old, new))
        self.models += (model for model in change.models if model not in self.models)
        return new

    def refer(self, reference: Reference, *, asked: bool) -> Reference:
        """Store the reference of a result. A person's withdrawal of it stands.

        So does their correction, unless they have `asked` for this very result again.
        """
        records = self.writer.records
        if not (history := records.history(Reference, reference.id)):
            return self.put(reference)
        stored = history[-1]
        if stored.withdrawn or stored.basis_records == reference.basis_records:
            return stored
        return self.put(reference) if asked or not self._is_overridden(stored) else stored

    def _is_overridden(self, reference: Reference) -> bool:
        amounts = (self.writer.records.get(key, Amount) for key in reference.basis_records[:1])
        return any((a.value, a.unit) != (reference.value, reference.unit) for a in amounts)
