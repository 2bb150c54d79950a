"""Pages: batch monitoring, end points and designed calibration."""

from collections.abc import Callable
from typing import Any

from fastapi import APIRouter, Request, Response

from spectrail.api.http.guard import Reader
from spectrail.api.presenters.panels import Panels
from spectrail.api.presenters.presenting import present
from spectrail.api.presenters.process import alarm_badge, reached_badge
from spectrail.api.presenters.values import linked
from spectrail.api.web.forms import form
from spectrail.api.web.frame import page
from spectrail.api.web.listings import Row, listing
from spectrail.api.workspace import Workspace
from spectrail.workflows.views.records import BatchCheck, BatchModel, Design, EndPoint

router = APIRouter()

_LISTED = 10
_FORMS = (
    ("train_batch_model", "Model good batches", ["where", "time", "preprocess"]),
    ("target_end_point", "End point: a target", ["below", "above", "hold", "time"]),
    ("blend_end_point", "End point: a steady blend", ["block", "hold", "time"]),
    ("uniformity_end_point", "End point: uniformity", ["max_rsd", "block", "hold", "time"]),
    ("design", "Design mixtures", ["save"]),
)


NAVIGATION = [("Process", "/app/process")]


def _check_row(record: BatchCheck) -> dict[str, object]:
    about = {"Batch": linked(record.batch), "Judged by": linked(record.batch_model)}
    return {
        "Check": linked(record.key),
        **about,
        "Result": alarm_badge(record.alarm),
        "When": record.at,
    }


def _end_point_row(record: EndPoint) -> dict[str, object]:
    about = {
        "Batch": linked(record.batch),
        "Rule": record.rule,
        "Result": reached_badge(record.reached),
    }
    return {"End point": linked(record.key), **about, "When": record.at}


def _model_row(record: BatchModel) -> dict[str, object]:
    rate = {"Held-out spectra past a limit": f"{record.alarm_rate:.1%}"}
    return {"Model": linked(record.key), "Batches": len(record.batches), **rate, "When": record.at}


def _design_row(record: Design) -> dict[str, object]:
    sizes = {"Mixtures": len(record.samples), "Factors": [f.name for f in record.factors]}
    return {"Design": linked(record.key), **sizes, "When": record.at}


KINDS: dict[str, Callable[[Any], Row]] = {
    "batch_model": _model_row,
    "batch_check": _check_row,
    "end_point": _end_point_row,
    "design": _design_row,
}


@router.get("/app/process")
def process(request: Request, workspace: Reader) -> Response:
    forms = (
        form(workspace, name, title, first=first, submit="Record") for name, title, first in _FORMS
    )
    lists = (listing(workspace, kind, limit=_LISTED, row=row) for kind, row in KINDS.items())
    return page(request, workspace, "Process", [*forms, *lists])


def _batch_model(workspace: Workspace, record: BatchModel) -> Panels:
    headline, notes, *evidence = present(workspace.show(record.label))
    this = {"batch_model": record.label}
    checking = form(
        workspace, "check_batch", "Check a batch", fixed=this, submit="Check", folded=False
    )
    return [headline, notes, checking, *evidence]


PANELS = {"batch_model": _batch_model}
