"""Routes that follow a process. Watching names a folder, so it is started on the server itself."""

from fastapi import APIRouter, Response

from spectrail.api.http.guard import Reader
from spectrail.api.http.responses import json_response
from spectrail.workflows.live.following import SetAsideFile
from spectrail.workflows.prediction.cards import CardSummary

router = APIRouter(tags=["live"])


@router.get("/batches/{id:path}/latest", response_model=list[CardSummary])
def latest(workspace: Reader, id: str, spectra: int = 100) -> Response:
    """Every model's results on the batch's last spectra, oldest first."""
    return json_response(workspace.latest(id, spectra=spectra))


@router.get("/set-aside", response_model=list[SetAsideFile])
def set_aside(workspace: Reader, batch: str | None = None) -> Response:
    """The watched files that could not be used, and have not been taken since."""
    return json_response(workspace.set_aside(batch=batch))
