"""The list of predictions, and the form that gives one its reference."""

import csv
import io
from typing import Annotated

import fastapi
from fastapi import APIRouter, Request, Response

from spectrail.api.http.arguments import saved_text
from spectrail.api.http.guard import Analyst, Reader
from spectrail.api.presenters.panels import Link
from spectrail.api.web.frame import page, path, see
from spectrail.api.web.listings import listing
from spectrail.api.web.rendering import address
from spectrail.errors import ConflictError, InputError

router = APIRouter()

NAVIGATION = [("Predictions", "/app/predictions")]


@router.get("/app/predictions")
def predictions(request: Request, workspace: Reader) -> Response:
    empty = "None yet. Open a model to predict files or stored spectra."
    table = listing(workspace, "prediction", title="", empty=empty)
    export = [Link("Download CSV", path("/export", what="predictions"))] if table.rows else []
    return page(request, workspace, "Predictions", [table], actions=export)


@router.post("/app/references")
def add_reference(
    request: Request,
    workspace: Analyst,
    prediction: Annotated[str, fastapi.Form()],
    value: Annotated[str, fastapi.Form()],
    unit: Annotated[str, fastapi.Form()],
    method: Annotated[str, fastapi.Form()] = "",
) -> Response:
    """Store a typed assay as a file of one row, so that it is read like any other."""
    card, table = workspace.card(prediction), io.StringIO()
    row = {"sample": card.spectrum.sample, "analyte": card.estimate.analyte, "value": value}
    row |= {"unit": unit, "method": method}
    csv.writer(table, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows([row, row.values()])
    with saved_text(table.getvalue(), "typed in the workbench.csv") as file:
        try:
            added = workspace.import_references(file)
        except InputError as error:
            # The place in the file means nothing to someone who typed the value.
            raise InputError(str(error).split(": ", 1)[-1]) from None
    if not added.references:
        raise ConflictError(" ".join(["Nothing was stored.", *added.notes]))
    return see(request, address(workspace, card.iri))
