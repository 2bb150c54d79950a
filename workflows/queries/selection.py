"""Choosing records by conditions such as `split=train` or `day>=3`."""

import operator
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from spectrail.errors import InputError, NotFoundError
from spectrail.kg.ledger.reader import Records, spell_kind
from spectrail.kg.lineage import Lineage, Standing
from spectrail.kg.records.base import (
    Blob,
    Key,
    Link,
    R,
    Record,
    id_of,
    make_key,
    marked_fields,
)
from spectrail.kg.records.derived import Model, Prediction
from spectrail.kg.records.facts import Batch, Edge, Material, Quantity, Sample, Spectrum
from spectrail.messages import call, some, suggest
from spectrail.workflows.declaring.options import Where
from spectrail.workflows.session import Session

_CONDITION = re.compile(r"([^=!<>]+)(!=|<=|>=|=|<|>)(.*)", re.DOTALL)
_ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_SYNONYMS = {"time": "acquired_at", "spectrum_id": "id", "hours": "process_hours", "flag": "flags"}


@dataclass(frozen=True, slots=True)
class Condition:
    key: str
    sign: str
    value: str

    def __str__(self) -> str:
        return f"{self.key}{self.sign}{self.value}"


class _AnyCase(str):
    """A column's text, which matches in any letter case. Ids match exactly."""


def conditions(where: Where) -> list[Condition]:
    if isinstance(where, Mapping):
        return [
            Condition(key, "=", str(item))
            for key, value in where.items()
            for item in (value if isinstance(value, list | tuple | set) else [value])
        ]
    parsed = []
    for text in [where] if isinstance(where, str) else where or []:
        if not (match := _CONDITION.fullmatch(text.strip())):
            raise InputError(f"{text!r} is not a condition. Write KEY=VALUE, as in split=train.")
        parsed.append(Condition(*map(str.strip, match.groups())))
    return parsed


def select(workspace: Session, records: Iterable[R], where: Where) -> list[R]:
    """Keep the records that meet every condition. Several `=` on one key mean any of them."""
    records, wanted = list(records), conditions(where)
    if not wanted or not records:
        return records
    facts = _Facts(workspace)
    if isinstance(records[0], Prediction):
        facts.prepare(record.spectrum for record in records if isinstance(record, Prediction))
    keep = list(range(len(records)))
    for (key, sign), group in _grouped(wanted).items():
        found = [facts.of(record, key) for record in records]
        if not any(found) and not hasattr(records[0], _SYNONYMS.get(key, key)):
            known = {name for record in records[:200] for name in facts.keys(record)}
            raise InputError(f"No {records[0].kind} has a {key!r}. {suggest(key, known)}")
        keep = [at for at in keep if _meets(workspace, found[at], sign, group)]
    return [records[at] for at in keep]


def select_spectra(workspace: Session, where: Where, *, strict: bool = True) -> list[Spectrum]:
    """Return the current spectra that meet the conditions. Finding none is an error.

    If `strict`, so is a value that no spectrum has. An export lacks what a set left out.
    """
    candidates = _candidates(workspace.records, where)
    if chosen := select(workspace, candidates, where):
        if strict:
            _refuse_unknown_values(workspace, candidates, where)
        return chosen
    if not (everything := workspace.records.all(Spectrum)):
        raise NotFoundError(f"There are no spectra yet. Add some with {call('import_spectra')}.")
    wanted, facts = conditions(where), _Facts(workspace)
    hints = [
        f"{key} is one of {some(sorted({str(v) for s in everything for v in facts.of(s, key)}), 8)}"
        for key in dict.fromkeys(spell_kind(condition.key) for condition in wanted)
    ]
    raise NotFoundError(f"No spectrum has {' and '.join(map(str, wanted))}: {'; '.join(hints)}.")


def _refuse_unknown_values(workspace: Session, likely: list[Spectrum], where: Where) -> None:
    facts = _Facts(workspace)
    for wanted in conditions(where):
        key, value = spell_kind(wanted.key), wanted.value
        if wanted.sign in _ORDERS:
            continue
        known: set[str] = set()
        for spectrum in _then_others(workspace.records, likely):
            found = facts.of(spectrum, key)
            if _meets(workspace, found, "=", [value]):
                break
            known.update(map(str, found))
        else:
            alike = [text for text in known if text.casefold() == value.casefold()]
            hint = f"Did you mean {alike[0]}?" if alike else suggest(value, known)
            raise NotFoundError(f"No spectrum has {key}={value}, so {wanted} does nothing. {hint}")


def _then_others(records: Records, likely: list[Spectrum]) -> Iterator[Spectrum]:
    yield from likely
    yield from records.all(Spectrum)


def _candidates(records: Records, where: Where) -> list[Spectrum]:
    """Return the spectra worth testing: a named batch's, not a plant's millions."""
    wanted = _grouped(conditions(where))
    if ids := wanted.get(("id", "=")):
        return [found for id in dict.fromkeys(ids) if (found := records.current(Spectrum, id))]
    for kind in (Sample.kind, Batch.kind):
        if ids := wanted.get((kind, "=")):
            return Lineage(records).spectra_in(make_key(kind, id) for id in ids)
    return records.all(Spectrum)


def _grouped(wanted: list[Condition]) -> dict[tuple[str, str], list[str]]:
    groups: dict[tuple[str, str], list[str]] = defaultdict(list)
    for condition in wanted:
        groups[spell_kind(condition.key), condition.sign].append(condition.value)
    return groups


def _meets(workspace: Session, found: list[Any], sign: str, wanted: list[str]) -> bool:
    def comparable(fact: Any, text: str) -> tuple[Any, Any]:
        if isinstance(fact, datetime):
            return fact, workspace.time(text, f"The condition {sign}{text}")
        if sign in _ORDERS or type(fact) in (int, float):
            return _number(fact), _number(text, strict=True)
        if isinstance(fact, _AnyCase | bool):
            return str(fact).casefold(), text.casefold()
        return fact, text

    if sign in _ORDERS:
        return all(any(_ORDERS[sign](*comparable(f, text)) for f in found) for text in wanted)
    equal = any(operator.eq(*comparable(fact, text)) for fact in found for text in wanted)
    return equal if sign == "=" else not equal


def _number(text: Any, *, strict: bool = False) -> float:
    try:
        return float(text)
    except ValueError:
        if strict:
            raise InputError(f"{text!r} is compared with numbers. Write a number.") from None
        return float("nan")


class _Facts:
    """What a record has under a key: its own fields and columns, and its materials'."""

    def __init__(self, workspace: Session) -> None:
        self._now = Standing(workspace.records)

    def prepare(self, spectra: Iterable[Key]) -> None:
        self._now.fetch_scans(spectra, Edge)

    def of(self, record: Record, key: str) -> list[Any]:
        for name, value in getattr(record, "attributes", {}).items():
            if spell_kind(name) == key:
                return [_AnyCase(value)]
        if (field := _SYNONYMS.get(key, key)) in self._fields(record):
            value = getattr(record, field)
            values = list(value) if isinstance(value, tuple) else [] if value is None else [value]
            links = dict(marked_fields(type(record), Link))
            return [id_of(item) for item in values] if field in links else values
        if key == "standing":
            return [self._now.status(record)]
        if key == "status" and isinstance(record, Model):
            return [self._now.life(record.key).state]
        if isinstance(record, Prediction):
            return self.of(self._now.scan(record.spectrum), key)
        materials = self._materials(record)
        named = [id_of(m) for m in materials if self._now.kind(m) == key]
        attributes = (a for material in materials for a in self._now.attributes(material))
        return named or [_AnyCase(a.value) for a in attributes if spell_kind(a.name) == key]

    def keys(self, record: Record) -> set[str]:
        materials = self._materials(record)
        return {
            *self._fields(record),
            *map(spell_kind, getattr(record, "attributes", {})),
            *map(self._now.kind, materials),
            *(spell_kind(a.name) for key in materials for a in self._now.attributes(key)),
        }

    def _fields(self, record: Record) -> set[str]:
        hidden = {"attributes", "source", *dict(marked_fields(type(record), Blob))}
        return set(record.__struct_fields__) - hidden

    def _materials(self, record: Record) -> list[Key]:
        if isinstance(record, Spectrum):
            return self._now.ancestors(record.sample)
        if isinstance(record, Quantity):
            return self._now.ancestors(record.material)
        return self._now.ancestors(record.key) if isinstance(record, Material) else []
