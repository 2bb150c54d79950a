"""Importing this module registers every record type."""

from spectrail.kg import derived, facts, governance, laboratory, live, people, process

__all__ = ["derived", "facts", "governance", "laboratory", "live", "people", "process"]
