"""What request bodies share."""

from typing import Annotated, Any, Literal

from fastapi import UploadFile
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from spectrail.errors import InputError, LimitError
from spectrail.readers import Technique

MAX_ITEMS = 20_000

_ARRAYS = ("axis", "values")  # long by nature, and declared to stop at their first fault


class Body(BaseModel):
    """A misspelt field is refused, not passed over."""

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _bounded(cls, given: Any) -> Any:
        """Pydantic describes every wrong item, at about a kilobyte each."""
        parts = [("The body", given), *given.items()] if isinstance(given, dict) else []
        for name, part in parts:
            if isinstance(part, list | dict) and len(part) > MAX_ITEMS and name not in _ARRAYS:
                raise LimitError(f"{name} has over {MAX_ITEMS:,} items. Send it in parts.")
        return given


class Reasoned(Body):
    reason: str


class Admission(Body):
    set: str
    exclude_rejected: bool = False
    reason: str | None = None


class TableUpload(Body):
    files: list[UploadFile]
    column: Annotated[list[str], Field(description="ROLE=HEADER")] = []
    sheet: str | None = None

    def options(self) -> dict[str, Any]:
        """Return the fields as a workflow takes them."""
        given = {name: value for name, value in self if value and name != "files"}
        for name in {"column", "reference"} & given.keys():
            if stray := [text for text in given[name] if "=" not in text]:
                raise InputError(f"The {name} {stray[0]!r} is not NAME=VALUE.")
            given[f"{name}s"] = dict(text.rsplit("=", 1) for text in given.pop(name))
        if "analyte" in given:
            given["analytes"] = given.pop("analyte")
        return given


class ValuesUpload(TableUpload):
    reference: Annotated[list[str], Field(description="HEADER=UNIT")] = []
    timezone: str | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal[".", ","] | None = None
    ids_per_batch: bool = False


class ReferencesUpload(ValuesUpload):
    analyte: Annotated[list[str], Field(description="The only analytes to take")] = []
    tolerance: str | None = None
    batch: str | None = None


class InspectionUpload(ValuesUpload):
    technique: Technique | None = None
    axis_unit: str | None = None
    id_pattern: str | None = None
    layout: Literal["rows", "columns", "long"] | None = None

    @field_validator("id_pattern")
    @classmethod
    def _names_no_folder(cls, pattern: str | None) -> str | None:
        if pattern and "/" in pattern:
            raise ValueError("an upload has no folders. Put the batch in each file's name")
        return pattern


class SpectraUpload(InspectionUpload):
    batch: str | None = None
    instrument: str | None = None
