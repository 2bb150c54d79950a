"""Choosing records by conditions such as `split=train` or `day>=3`."""

import operator
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any

from spectrail.errors import InputError, NotFoundError
from spectrail.kg.ledger.reader import Records, spell_kind
from spectrail.kg.lineage import Lineage, Standing
from spectrail.kg.lineage.traits import IRI, Trait, TraitReader, own_column
from spectrail.kg.records.base import (
    Blob,
    Key,
    Link,
    R,
    Record,
    id_of,
    kind_of,
    make_key,
    marked_fields,
)
from spectrail.kg.records.derived import Model, Prediction
from spectrail.kg.records.facts import ASSAY_EQUIPMENT, Batch, Edge, Sample, Spectrum
from spectrail.messages import call, some, suggest
from spectrail.workflows.declaring.options import Where
from spectrail.workflows.session import Session

_CONDITION = re.compile(r"(<[^<>\s]+:[^<>\s]+>\s*|[^=!<>]+)(!=|<=|>=|=|<|>)(.*)", re.DOTALL)
_ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_SYNONYMS = {"time": "acquired_at", "spectrum_id": "id", "hours": "process_hours", "flag": "flags"}
_NUMBERS = {"xsd:integer", "xsd:decimal", "xsd:double", "xsd:float"}
_TIMES = {"xsd:date", "xsd:dateTime"}


@dataclass(frozen=True, slots=True)
class Condition:
    key: str
    sign: str
    value: str

    def __str__(self) -> str:
        return f"{self.key}{self.sign}{self.value}"


@dataclass(frozen=True, slots=True)
class _Wanted:
    """A condition's value, with what it stands for as an IRI."""

    text: str
    nodes: list[Key]
    iri: str | None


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
    return _Judge(workspace).select(records, wanted)


def select_spectra(workspace: Session, where: Where, *, strict: bool = True) -> list[Spectrum]:
    """Return the current spectra that meet the conditions. Finding none is an error.

    If `strict`, so is a value that no spectrum has. An export lacks what a set left out.
    """
    candidates = _candidates(workspace.records, where)
    wanted, judge = conditions(where), _Judge(workspace)
    if chosen := candidates and judge.select(candidates, wanted):
        for condition in wanted if strict else ():
            judge.refuse_unknown_value(condition, candidates)
        return chosen
    if not (everything := workspace.records.all(Spectrum)):
        raise NotFoundError(f"There are no spectra yet. Add some with {call('import_spectra')}.")
    hints = []
    for key in dict.fromkeys(judge.name(everything, condition.key) for condition in wanted):
        known = {_text(fact) for spectrum in everything for fact in judge.of(spectrum, key)}
        hints.append(f"{key} is one of {some(sorted(known), 8)}")
    raise NotFoundError(f"No spectrum has {' and '.join(map(str, wanted))}: {'; '.join(hints)}.")


def _candidates(records: Records, where: Where) -> list[Spectrum]:
    """Return the spectra worth testing: a named batch's, not a plant's millions."""
    named: dict[str, list[str]] = defaultdict(list)
    for condition in conditions(where):
        if condition.sign == "=":
            ids = map(id_of, records.known_as(condition.value))
            named[spell_kind(condition.key)] += (condition.value, *ids)
    if "id" in named:
        return [s for id in dict.fromkeys(named["id"]) if (s := records.current(Spectrum, id))]
    for kind in (Sample.kind, Batch.kind):
        if kind in named:
            return Lineage(records).spectra_in(make_key(kind, id) for id in named[kind])
    return records.all(Spectrum)


def _text(fact: Any) -> str:
    return fact.value if isinstance(fact, Trait) else str(fact)


def _number(text: Any, *, strict: bool = False) -> float:
    try:
        return float(text)
    except ValueError:
        if strict:
            raise InputError(f"{text!r} is compared with numbers. Write a number.") from None
        return float("nan")


@cache
def _fields(record_type: type[Record]) -> dict[str, bool]:
    """Return the fields that a condition may name, and whether each is a link."""
    hidden = {"attributes", "source", *dict(marked_fields(record_type, Blob))}
    links = dict(marked_fields(record_type, Link))
    return {name: name in links for name in record_type.__struct_fields__ if name not in hidden}


class _Judge:
    """Tests records by their own fields, their standing and their traits."""

    def __init__(self, workspace: Session) -> None:
        self._workspace = workspace
        self._now = Standing(workspace.records)
        self._traits = TraitReader(self._now)
        self._meanings: dict[str, str] = {}

    def select(self, records: list[R], wanted: list[Condition]) -> list[R]:
        self._now.fetch_scans((r.spectrum for r in records if isinstance(r, Prediction)), Edge)
        groups: dict[tuple[str, str], list[str]] = defaultdict(list)
        for condition in wanted:
            groups[self.name(records, condition.key), condition.sign].append(condition.value)
        keep = list(range(len(records)))
        for (key, sign), texts in groups.items():
            nodes = any(map(self._now.records.known_as, texts))
            found = [self.of(record, key, nodes=nodes) for record in records]
            if not any(found) and not hasattr(records[0], _SYNONYMS.get(key, key)):
                known = {name for record in records[:200] for name in self._names(record)}
                raise InputError(f"No {records[0].kind} has a {key!r}. {suggest(key, known)}")
            values = self._wanted(texts, found)
            keep = [at for at in keep if self._meets(found[at], sign, values)]
        return [records[at] for at in keep]

    def refuse_unknown_value(self, condition: Condition, likely: list[Spectrum]) -> None:
        if condition.sign in _ORDERS:
            return
        key, text = self.name(likely, condition.key), condition.value
        nodes, known = self._now.records.known_as(text), set[str]()
        for spectrum in self._then_others(likely):
            found = self.of(spectrum, key, nodes=bool(nodes))
            if self._meets(found, "=", [_Wanted(text, nodes, self._iri(text, [found]))]):
                return
            known.update(map(_text, found))
        alike = [other for other in known if other.casefold() == text.casefold()]
        hint = f"Did you mean {alike[0]}?" if alike else suggest(text, known)
        raise NotFoundError(f"No spectrum has {key}={text}, so {condition} does nothing. {hint}")

    def _then_others(self, likely: list[Spectrum]) -> Iterator[Spectrum]:
        yield from likely
        yield from self._now.records.all(Spectrum)

    def name(self, records: Sequence[Record], key: str) -> str:
        """Return the name under which `of` gives what a condition's key means."""
        if key not in self._meanings:
            self._meanings[key] = self._meaning(records, key)
        return self._meanings[key]

    def _meaning(self, records: Sequence[Record], key: str) -> str:
        spelt, first = spell_kind(key), records[0]
        if own_column(first, spelt) or self._own(first, spelt) is not None:
            return spelt
        if isinstance(first, Prediction):
            scans = [self._now.scan(r.spectrum) for r in records if isinstance(r, Prediction)]
            return self._meaning(scans, key)
        self._traits.fetch(records, Edge)
        return self._traits.meaning(records, key)

    def of(self, record: Record, key: str, *, nodes: bool = False) -> list[Any]:
        """Return what a record has under a key. Its own column outranks a field of that name."""
        if (own := self._own(record, key)) is None:
            if isinstance(record, Prediction):
                return self.of(self._now.scan(record.spectrum), key, nodes=nodes)
            return self._traits.values(record, key, nodes=nodes)
        if own_column(record, key):
            return self._traits.values(record, key, nodes=nodes)
        # An older assay has its analyser in a column, under any of several headers.
        return own or (self._traits.values(record, key) if key in ASSAY_EQUIPMENT else [])

    def _own(self, record: Record, key: str) -> list[Any] | None:
        field, fields = _SYNONYMS.get(key, key), _fields(type(record))
        if field == "id":
            return [Trait(key, record.id, None, make_key(record.kind, record.id))]
        if field in fields:
            value = getattr(record, field)
            values = list(value) if isinstance(value, tuple) else [] if value is None else [value]
            if fields[field]:
                return [Trait(key, id_of(k), None, make_key(kind_of(k), id_of(k))) for k in values]
            return values
        if key == "standing":
            return [self._now.status(record)]
        if key == "status" and isinstance(record, Model):
            return [self._now.life(record.key).state]
        return None

    def _names(self, record: Record) -> set[str]:
        return {*_fields(type(record)), *map(self._traits.shown, self._traits.everything(record))}

    def _wanted(self, texts: list[str], found: list[list[Any]]) -> list[_Wanted]:
        return [_Wanted(t, self._now.records.known_as(t), self._iri(t, found)) for t in texts]

    def _iri(self, text: str, found: list[list[Any]]) -> str | None:
        iris = {f.value for each in found for f in each if type(f) is Trait and f.datatype == IRI}
        return self._traits.one_of(iris, text) if iris else None

    def _meets(self, found: list[Any], sign: str, wanted: list[_Wanted]) -> bool:
        if sign in _ORDERS:
            test = _ORDERS[sign]
            return all(any(test(*self._pair(f, sign, value)) for f in found) for value in wanted)
        equal = any(operator.eq(*self._pair(f, sign, value)) for f in found for value in wanted)
        return equal if sign == "=" else not equal

    def _pair(self, fact: Any, sign: str, wanted: _Wanted) -> tuple[Any, Any]:
        """Return a fact and a value to compare. Text matches in any letter case, ids exactly."""
        text, datatype = wanted.text, None
        if isinstance(fact, Trait):
            if sign not in _ORDERS and (fact.key in wanted.nodes or fact.value == wanted.iri):
                return True, True
            fact, datatype = fact.value, fact.datatype
        if datatype in _TIMES:
            fact = self._workspace.time(fact, "A stored time")
        if isinstance(fact, datetime):
            return fact, self._workspace.time(text, f"The condition {sign}{text}")
        if sign in _ORDERS or type(fact) in (int, float):
            return _number(fact), _number(text, strict=True)
        if datatype in _NUMBERS:
            return _number(fact), _number(text)
        if datatype not in (None, IRI) or isinstance(fact, bool):
            return str(fact).casefold(), text.casefold()
        return fact, text
