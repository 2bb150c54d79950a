"""Importing this module registers every record type."""

from spectrail.kg.records import (
    analysis,
    derived,
    facts,
    governance,
    laboratory,
    live,
    people,
    process,
)

__all__ = ["analysis", "derived", "facts", "governance", "laboratory", "live", "people", "process"]
