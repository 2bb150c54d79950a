"""Phrases that error messages share."""

import difflib
from collections.abc import Iterable


def suggest(word: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest known word, or else a few of them."""
    known = sorted(set(known))
    if nearest := difflib.get_close_matches(word, known, n=1):
        return f"Did you mean {nearest[0]}?"
    return f"Known: {some(known, 12)}." if known else "There are none yet."


def some(names: Iterable[str], most: int = 5) -> str:
    """Return the first few names, and how many are left."""
    names = list(names)
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
