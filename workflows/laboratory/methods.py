"""Integration methods: locked settings with named retention windows."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from spectrail.chemometrics.laboratory.peaks import Integration
from spectrail.errors import InputError
from spectrail.kg.records.laboratory import IntegrationMethod, RetentionWindow
from spectrail.kg.vocabulary.units import convert, convertible, unit_symbol
from spectrail.workflows.calibration.sets import check_name
from spectrail.workflows.session import Session

SETTINGS = tuple(field.name for field in fields(Integration))

Windows = Mapping[str, tuple[float, float] | str]


@dataclass(frozen=True, slots=True)
class StoredMethod:
    name: str
    version: int
    iri: str
    time_unit: str | None
    settings: dict[str, Any]
    windows: dict[str, tuple[float, float]]


def settings_in(options: dict[str, Any]) -> dict[str, Any]:
    """Take the integration settings that were given out of a call's options."""
    return {name: value for name in SETTINGS if (value := options.pop(name, None)) is not None}


def windows_of(windows: Windows | None) -> tuple[RetentionWindow, ...]:
    found = []
    for name, span in (windows or {}).items():
        check_name(name, "window")
        try:
            start, end = map(float, span.split(":") if isinstance(span, str) else span)
        except (TypeError, ValueError):
            start = end = math.nan
        if not -math.inf < start < end < math.inf:
            raise InputError(f"The window {name} is {span!r}. Write START:END, the earlier first.")
        found.append(RetentionWindow(name, start, end))
    if len({window.name.casefold() for window in found}) < len(found):
        raise InputError("Two windows differ in letter case alone. Rename one.")
    return tuple(found)


def create_integration_method(
    workspace: Session,
    name: str,
    *,
    windows: Windows | None = None,
    time_unit: str | None = None,
    **settings: Any,
) -> StoredMethod:
    """Lock a method, or its next version. `settings` are those of `Integration`.

    With a `time_unit`, its times are converted to the unit of each trace.
    """
    check_name(name, "method")
    how, unit = Integration(**settings_in(settings)), unit_symbol(time_unit, "The time unit")
    if settings:
        raise InputError(f"There is no setting {min(settings)!r}. Use {', '.join(SETTINGS)}.")
    if unit and not convertible(unit, "s"):
        raise InputError(f"{unit} is not a unit of time. Use s or min.")
    draft = IntegrationMethod(
        id=name, time_unit=unit, settings=asdict(how), windows=windows_of(windows)
    )
    with workspace.writing() as writer:
        method = writer.add_version(draft)
    spans = {window.name: (window.start, window.end) for window in method.windows}
    iri = workspace.records.iri(method.key)
    return StoredMethod(name, method.revision, iri, unit, method.settings, spans)


def in_unit(
    method: IntegrationMethod, unit: str | None
) -> tuple[Integration, tuple[RetentionWindow, ...]]:
    """Return a method's settings and windows in a trace's unit of time."""
    how = Integration(**method.settings)
    if not (method.time_unit and unit):
        return how, method.windows
    factor = convert(1.0, method.time_unit, unit)
    times: dict[str, Any] = {name: getattr(how, name) for name in ("start", "end", "max_width")}
    return replace(how, **{name: time and time * factor for name, time in times.items()}), tuple(
        RetentionWindow(window.name, window.start * factor, window.end * factor)
        for window in method.windows
    )


def window_named(method: IntegrationMethod, name: str | None) -> str:
    """Return the window that a user names, or else the only one."""
    names = [window.name for window in method.windows]
    found = [known for known in names if name is None or known.casefold() == name.casefold()]
    if len(found) != 1:
        raise InputError(
            f"Name one window of {method.label} with --window. It has {', '.join(names) or 'none'}."
        )
    return found[0]
