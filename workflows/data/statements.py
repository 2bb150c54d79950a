"""What is said of a material's property. A new value replaces the old only with a reason."""

from collections.abc import Sequence

from msgspec.structs import replace
from pyoxigraph import Literal, NamedNode

from spectrail.errors import ConflictError, InputError
from spectrail.kg.gate.rules.values import is_well_typed
from spectrail.kg.ledger.reader import Records
from spectrail.kg.ledger.writer import Writer, repeats
from spectrail.kg.lineage import Lineage
from spectrail.kg.lineage.standing import name_of
from spectrail.kg.rdf.turtle import parse_term
from spectrail.kg.records.base import KINDS, Key, R, kind_of, label_of
from spectrail.kg.records.facts import (
    Attribute,
    Identity,
    OtherMaterial,
    Statement,
    Term,
    is_material,
)
from spectrail.kg.vocabulary.shipped import check_terms
from spectrail.kg.vocabulary.terms import SAME_AS, SUBCLASS_OF, TYPE, is_iri, shorten, term
from spectrail.kg.walking import reached
from spectrail.messages import some

Property = Attribute | Statement

# A node gathers these from file to file, and a further one contradicts none before it.
_GATHERED = {
    *map(term, ("rdf:type", "owl:sameAs", "prov:used", "st:dependsOn")),
    *map(term, ("rdfs:subClassOf", "rdfs:subPropertyOf")),
    *map(term, ("rdfs:label", "rdfs:comment", "rdfs:seeAlso")),
}


def property_of(fact: Property) -> str | None:
    """Return what the values of one property share, or None where values only add up."""
    if isinstance(fact, Attribute):
        return fact.id
    return None if fact.predicate in _GATHERED else fact.predicate


def _text(fact: Property) -> str:
    return fact.value or label_of(getattr(fact, "target", ""))


def state(
    writer: Writer, values: Sequence[Property], place: str, reason: str | None, notes: list[str]
) -> list[tuple[Property, Property]]:
    """Store a file's values of one property of one node, and return each replaced record's pair."""
    records, first = writer.records, values[0]
    if isinstance(first, Attribute) and len({value.value for value in values}) > 1:
        raise InputError(
            f"{place}: it has several values of attr:{first.name}. Nothing was stored. Keep one."
        )
    facts: list[Property] = [*Lineage(records).facts(first.subject, type(first))]
    stored = [fact for fact in facts if property_of(fact) == property_of(first)]
    dropped = [fact for fact in stored if not any(repeats(fact, value) for value in values)]
    lacking = [value for value in values if not any(repeats(fact, value) for fact in stored)]
    if reason is None:
        # An IRI that has since become a node still says the same.
        targets = {value.target for value in values if isinstance(value, Statement)}
        dropped = [fact for fact in dropped if targets.isdisjoint(_nodes_in(records, fact))]
        # A corrected attribute outranks its old file, as every corrected record does.
        unknown = [v for v in lacking if isinstance(v, Statement) or not _was_stored(records, v)]
        if dropped and unknown:
            raise ConflictError(
                f"{place}: {name_of(first)} is {some(map(_text, dropped))}, and the file says "
                f"{some(map(_text, unknown))}. Nothing was stored. To replace it, import the file "
                "with a reason; to keep both, state both in the file."
            )
        for value in lacking:
            writer.add(value, place)
        if dropped and not lacking:
            notes.append(
                f"{place}: {name_of(first)} is also {some(map(_text, dropped))}, which the file "
                "does not say. To take that back, import the file with a reason."
            )
        return []
    if isinstance(first, Attribute) and dropped:
        return [(dropped[0], writer.revise(dropped[0], reason, value=first.value))]
    replaced = [(fact, writer.withdraw(fact, reason)) for fact in dropped]
    for value in lacking:
        put_in_force(writer, value, reason)
    return replaced


def _nodes_in(records: Records, fact: Property) -> list[Key]:
    return records.named_by(fact.iri) if isinstance(fact, Statement) and fact.iri else []


def _was_stored(records: Records, value: Property) -> bool:
    return any(repeats(earlier, value) for earlier in records.history(type(value), value.id))


def refuse_second_value(records: Records, withdrawn: Statement) -> None:
    """Refuse to restore a statement beside the one that replaced it."""
    lineage = Lineage(records)
    for other in lineage.facts(withdrawn.subject, Statement) if property_of(withdrawn) else ():
        later = lineage.position(other.key) > lineage.position(withdrawn.key)
        if later and other.predicate == withdrawn.predicate:
            raise ConflictError(
                f"{name_of(other)} is now {_text(other)}, and restoring this would leave both. "
                f"Correct {label_of(other.subject)} with {other.name}=VALUE."
            )


def put_in_force(writer: Writer, fact: R, reason: str) -> R:
    """Store a fact, though it was once withdrawn."""
    return writer.add_version(replace(fact, reason=reason))


def with_value(records: Records, old: Statement, text: str) -> Statement:
    """Return a statement with another value of the same sort: a node, an IRI or a literal."""
    if old.target:
        kinds = [kind for kind, found in KINDS.items() if issubclass(found, Identity)]
        return Statement.of(old.subject, old.predicate, None, records.resolve(text, kinds).key)
    try:
        value = _iri_in(records, text) if old.iri else _like(parse_term(old.value or ""), text)
    except ValueError:
        sort = "an IRI or a prefixed name" if old.iri else "a value of that type"
        raise InputError(f"{name_of(old)} is {old.value}. Give {sort}.") from None
    return Statement.of(old.subject, old.predicate, str(value), None)


def _iri_in(records: Records, text: str) -> NamedNode:
    iris = records.iris(text)
    if len(iris) > 1:
        raise InputError(f"{text!r} fits {some(iris)}. Write the IRI of the one you mean.")
    if not iris or (iris == [text] and not is_iri(text)):
        raise ValueError(text)
    check_terms(iris, "The correction")
    return NamedNode(iris[0])


def _like(old: Literal, text: str) -> Literal:
    if old.language:
        return Literal(text, language=old.language)
    if not is_well_typed(new := Literal(text, datatype=old.datatype)):
        raise ValueError(text)
    return new


def refuse_contradiction(records: Records, fact: Statement) -> None:
    """Refuse what would give one IRI to two nodes, or make a lot a batch, say."""
    owners = _nodes_in(records, fact) if fact.predicate == SAME_AS else []
    if owners and fact.subject not in owners:
        raise ConflictError(
            f"{fact.iri} names {label_of(owners[0])}, and an IRI names one node. Nothing was "
            "stored. Withdraw that node's owl:sameAs first."
        )
    if fact.predicate not in (TYPE, SUBCLASS_OF) or not fact.iri:
        return
    classes = {shorten(each.iri or "") for each in (fact, *records.axioms(fact.iri))}
    lineage = Lineage(records)
    below = reached([fact.subject], lambda key: lineage.children(key) if _is_term(key) else ())
    for key in (key for key in below if not _is_term(key)):
        own = {*KINDS[kind_of(key)].classes, *OtherMaterial.classes * is_material(key)}
        if others := sorted(name for name in classes - own if name.startswith("st:")):
            raise ConflictError(
                f"That would make {label_of(key)} a {others[0]}, and a node keeps its kind. "
                "Nothing was stored. Import it again with a new IRI, and move its lineage there."
            )


def _is_term(key: Key) -> bool:
    return kind_of(key) == Term.kind
