"""What results share: their standing, a short `repr`, showing in a notebook, and data frames."""

import dataclasses
import reprlib
from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, dataclass_transform

from spectrail.kg.lineage.standing import Cause, Standing, Status
from spectrail.kg.records.base import Record

if TYPE_CHECKING:
    import pandas

T = TypeVar("T")

_BRIEF_FIELDS = 8
_BRIEF_ROWS = 5


class Shown:
    """What a notebook shows with its plots."""

    # Set by the Python interface, since workflows know nothing of pages.
    as_html: ClassVar[Callable[["Shown", Any], str]]

    def attached_to(self, workspace: object) -> Self:
        """Remember the workspace, from which a notebook reads the plots."""
        object.__setattr__(self, "_workspace", workspace)
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_workspace"}

    def _repr_html_(self) -> str:
        return Shown.as_html(self, workspace_of(self))


@dataclass_transform(frozen_default=True)
class Result(Shown):
    """What an operation returns. Each subclass is a frozen dataclass."""

    # The fields that its `repr` shows, if not the first few that are short.
    brief: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, *, kw_only: bool = False, eq: bool = True) -> None:
        dataclasses.dataclass(cls, frozen=True, repr=False, kw_only=kw_only, eq=eq)
        # A plain dataclass among its bases has a long one.
        cls.__repr__ = vars(cls).get("__repr__", Result.__repr__)  # type: ignore[method-assign]

    def __repr__(self) -> str:
        fields = fields_of(self)
        names = self.brief or [name for name, value in fields.items() if _is_short(value)]
        shown = [f"{name}={attrgetter(name)(self)!r}" for name in names]
        lists = () if self.brief else fields.items()
        shown += (f"{name}=[{len(v):,} in all]" for name, v in lists if v and isinstance(v, list))
        return f"{type(self).__name__}({', '.join([*shown[:_BRIEF_FIELDS], '...'])})"


class Recorded(Result, kw_only=True):
    """A result with how its record stands now. Its other fields are as they were made."""

    standing: Status | None = None  # None for a result that was not stored
    affected_by: list[Cause] = dataclasses.field(default_factory=list)


class Results(list[T], Shown):
    """A list of results."""

    def to_frame(self) -> "pandas.DataFrame":
        """Return a pandas data frame, with nested fields as columns such as `estimate.value`."""
        import pandas

        return pandas.DataFrame([dict(_cells(row, "")) for row in self])

    def __repr__(self) -> str:
        rows = [(reprlib.repr if isinstance(r, dict) else repr)(r) for r in self[:_BRIEF_ROWS]]
        rows += [f"... {len(self):,} in all"] * (len(self) > _BRIEF_ROWS)
        return "[" + ",\n ".join(rows) + "]"


def standing_of(now: Standing, record: Record) -> dict[str, Any]:
    """Return the fields of `Recorded`."""
    return {"standing": now.status(record), "affected_by": now.affected_by(record)}


def workspace_of(result: Shown) -> Any:
    return getattr(result, "_workspace", None)


def fields_of(result: Any) -> dict[str, Any]:
    return {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}


def _is_short(value: object) -> bool:
    return isinstance(value, int | float) or (isinstance(value, str) and len(value) < 40)


def _cells(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if dataclasses.is_dataclass(value):
        value = fields_of(value)
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _cells(item, f"{name}.{key}" if name else key)
    else:
        yield name, value
