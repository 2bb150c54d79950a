"""What request bodies share."""

from typing import Annotated, Any, Literal

from fastapi import UploadFile
from pydantic import BaseModel, ConfigDict, Field

from spectrail.errors import InputError
from spectrail.readers import Technique


class Body(BaseModel):
    """A misspelt field is refused, not passed over."""

    model_config = ConfigDict(extra="forbid")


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
        return given


class ValuesUpload(TableUpload):
    reference: Annotated[list[str], Field(description="HEADER=UNIT")] = []
    timezone: str | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal[".", ","] | None = None


class ReferencesUpload(ValuesUpload):
    tolerance: str | None = None
    batch: str | None = None


class InspectionUpload(ValuesUpload):
    technique: Technique | None = None
    axis_unit: str | None = None
    id_pattern: str | None = None
    layout: Literal["rows", "columns", "long"] | None = None


class SpectraUpload(InspectionUpload):
    batch: str | None = None
    instrument: str | None = None
