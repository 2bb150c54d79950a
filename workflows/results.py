"""What results share: their standing, showing in a notebook, and turning into data frames."""

import dataclasses
import importlib
from collections.abc import Iterator
from typing import Any, Self, TypeVar

from spectrail.kg.lineage import Standing
from spectrail.kg.lineage.standing import Cause, Status
from spectrail.kg.records.base import Record

T = TypeVar("T")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recorded:
    """A result with how its record stands now. Its other fields are as they were made."""

    standing: Status | None = None  # None for a result that was not stored
    affected_by: list[Cause] = dataclasses.field(default_factory=list)


def standing_of(now: Standing, record: Record) -> dict[str, Any]:
    """Return the fields of `Recorded`."""
    return {"standing": now.status(record), "affected_by": now.affected_by(record)}


class Displayed:
    """A result that a notebook shows as a page does."""

    __slots__ = ("_origin",)

    @property
    def _workspace(self) -> Any:
        return getattr(self, "_origin", None)

    def of(self, workspace: object) -> Self:
        """Remember the workspace, from which the display reads its plots."""
        object.__setattr__(self, "_origin", workspace)
        return self

    def _repr_html_(self) -> str:
        # Named, not imported: the notebook calls upwards, and workflows need no interface.
        return str(importlib.import_module("spectrail.api.notebook").as_html(self))


class Results(list[T]):
    """A list of results."""

    def to_frame(self) -> Any:
        """Return a pandas data frame, with nested fields as columns such as `estimate.value`."""
        import pandas

        return pandas.DataFrame([dict(_cells(row, "")) for row in self])


def _cells(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _cells(item, f"{name}.{key}" if name else key)
    else:
        yield name, value
