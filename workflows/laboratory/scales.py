"""The units of a trace. An area is signal × time, so it compares only in like units."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from spectrail.chemometrics.arrays import Array
from spectrail.errors import InputError
from spectrail.kg.ledger.reader import Records
from spectrail.kg.records.facts import Spectrum
from spectrail.kg.records.laboratory import IntegrationMethod, PeakTable
from spectrail.kg.vocabulary.units import convert
from spectrail.messages import call, option
from spectrail.readers.detectors import DetectorUnit, detector_unit

# Between runs of one kind, and well short of the 60 between seconds and minutes.
MOST_LENGTH_RATIO = 10


@dataclass(frozen=True, slots=True)
class Scale:
    name: str
    stated_time: str | None
    time: str | None  # as stated, or else the method's
    signal: DetectorUnit | None
    span: tuple[float, float]

    @classmethod
    def of(
        cls,
        name: str,
        times: Array,
        unit: str | None,
        attributes: Mapping[str, str],
        method: IntegrationMethod | None,
    ) -> Self:
        texts = (text for key, text in attributes.items() if _is_signal(key))
        signal = next(filter(None, map(detector_unit, texts)), None)
        span = float(times.min()), float(times.max())
        return cls(name, unit, unit or (method.time_unit if method else None), signal, span)

    @classmethod
    def of_trace(cls, records: Records, trace: Spectrum, method: IntegrationMethod | None) -> Self:
        times = records.array(trace.axis)
        return cls.of(trace.id, times, trace.axis_unit, trace.attributes, method)

    @classmethod
    def of_table(cls, records: Records, table: PeakTable) -> Self:
        method = records.get(table.method, IntegrationMethod) if table.method else None
        return cls.of_trace(records, records.get(table.spectrum, Spectrum), method)

    @property
    def area_unit(self) -> str:
        return f"{self.signal or 'signal'} × {self.time or 'time'}"

    def time_to(self, other: "Scale") -> float:
        """Return the factor that puts this trace's times in another's unit."""
        factor = convert(1.0, self.time, other.time) if self.time and other.time else 1.0
        short, long = sorted((self.span[1] * factor, other.span[1]))
        unstated = " or ".join(each.name for each in (self, other) if not each.stated_time)
        if unstated and long > MOST_LENGTH_RATIO * short:
            raise InputError(
                f"No time unit is stated for {unstated}, and the runs seem to differ in it: "
                f"{self.name} ends at {self.span[1]:g} and {other.name} at {other.span[1]:g}. "
                "State it in the file, or with "
                f"{call('correct', 'ID', changes={'axis_unit': 'UNIT'})}."
            )
        return factor

    def signal_to(self, other: "Scale") -> float:
        """Return the same factor for the signal. An unstated unit is taken to be the other's."""
        if not (self.signal and other.signal):
            return 1.0
        if self.signal.base != other.signal.base:
            raise InputError(
                f"The signal of {self.name} is in {self.signal}, and that of {other.name} in "
                f"{other.signal}, so their areas do not compare. Use runs of one detector."
            )
        return float(10 ** (self.signal.power - other.signal.power))

    def area_to(self, other: "Scale") -> float:
        return self.time_to(other) * self.signal_to(other)


def _is_signal(column: str) -> bool:
    return bool(re.fullmatch(r"(?i)signal([ _]?units?)?", column))


def refuse_mixed_units(method: IntegrationMethod, scales: Sequence[Scale]) -> None:
    """Refuse settings that name no unit, where they would mean another thing in each trace."""
    limits = any(method.settings[name] for name in ("start", "end", "max_width"))
    times = {scale.stated_time: scale.name for scale in scales if scale.stated_time}
    if len(times) > 1 and not method.time_unit and (method.windows or limits):
        raise InputError(
            f"The times of {method.label if method.id else 'the settings'} have no unit, and "
            f"{' and '.join(f'{name} is in {unit}' for unit, name in times.items())}. "
            f"Create a method with {option('time_unit')}, and use that."
        )
    signals = {str(scale.signal): scale.name for scale in scales if scale.signal}
    if len(signals) > 1 and method.settings["min_height"]:
        raise InputError(
            f"A least height has no unit, and "
            f"{' and '.join(f'{name} is in {unit}' for unit, name in signals.items())}. "
            f"Use {option('min_area_percent')} in place of {option('min_height')}."
        )
