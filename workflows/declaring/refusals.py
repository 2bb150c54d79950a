"""Refusals that several operations share."""

from collections.abc import Mapping

from spectrail.errors import InputError
from spectrail.messages import option

MAX_NAME_CHARACTERS = 200


def refuse_unused(options: Mapping[str, object], why: str) -> None:
    """Refuse the first option that is given, since whoever gave it expects an effect."""
    for name, value in options.items():
        empty = isinstance(value, str | list | tuple | Mapping) and not value
        if not (value is None or value is False or empty):
            raise InputError(f"{option(name)} has no effect {why}")


def check_exclusion(exclude_rejected: bool, reason: str | None) -> None:
    if not exclude_rejected:
        why = f"without {option('exclude_rejected')}. Give both, or neither."
        refuse_unused({"reason": reason}, why)
    elif not (reason or "").strip():
        raise InputError(
            f"Excluding rejected rows needs a reason, which is recorded. Add {option('reason')}."
        )


def check_name(name: str, what: str, *, at_sign: bool = False) -> None:
    """Refuse a name that commands could not take back. `@` marks a version."""
    plain = 0 < len(name) <= MAX_NAME_CHARACTERS and name == name.strip() and name.isprintable()
    if not plain or ("@" in name and not at_sign):
        raise InputError(
            f"{name!r} cannot name a {what}. Use 1 to {MAX_NAME_CHARACTERS} characters, with no "
            f"blank at either end{'' if at_sign else ' and no @'}."
        )
