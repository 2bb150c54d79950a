"""What lets results show themselves in a notebook, and turn into data frames."""

import dataclasses
import importlib
from collections.abc import Iterator
from typing import Any, Self, TypeVar

T = TypeVar("T")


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


class Table(list[T]):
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
