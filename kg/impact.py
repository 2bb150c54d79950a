"""Following derivation through the ledger, downstream and upstream."""

from collections.abc import Collection, Iterable

from spectrail.kg.facts import Edge, Material, Spectrum, children_of
from spectrail.kg.record import KINDS, Key, kind_of, make_key, split_key
from spectrail.kg.records import Records


def descendants(records: Records, start: Iterable[Key], skip: Collection[str] = ()) -> list[Key]:
    """Return all that derives from these records, but for the kinds in `skip`.

    A revision does not derive from what it corrects, and a withdrawn edge is not followed.
    """
    found = list(dict.fromkeys(start))
    seen, roots = set(found), set(found)
    # A set links to thousands of records, and is read once.
    read: dict[int, tuple[Key, set[Key]]] = {}
    for key in found:
        children: list[Key] = []
        if issubclass(KINDS[kind_of(key)], Material):
            children += (edge.child for edge in records.linking(children_of(key), Edge))
        if kind_of(key) == Spectrum.kind and key not in roots:
            # Results from before a label was corrected rest on the very same scan.
            _, id, revision = split_key(key)
            children += (make_key(Spectrum.kind, id, earlier) for earlier in range(1, revision))
        for seq, kind in records.ledger.linked_from(key, records.upto):
            if kind in skip:
                continue
            if seq not in read:
                record = records.at(seq)
                read[seq] = record.key, set() if record.withdrawn else record.inputs()
            if key in read[seq][1]:
                children.append(read[seq][0])
        for child in children:
            if child not in seen:
                seen.add(child)
                found.append(child)
    return found[len(roots) :]
