"""Slow work in the background, with progress. What a job stores outlives it; the job does not."""

import logging
import secrets
import threading
from collections.abc import Callable
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import partial

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from spectrail.api.http.guard import Viewer
from spectrail.api.http.responses import json_response
from spectrail.api.presenters.panels import Notes, Panel, Panels, Part
from spectrail.api.web.frame import by_script, page, see
from spectrail.api.workspace import Workspace
from spectrail.errors import NotFoundError, SpectrailError

router = APIRouter()

JOBS_AT_ONCE = 2
MAX_UNFINISHED = 20
JOBS_KEPT = 100

# Work returns the path of the page that shows its result, or that result's panels.
Work = Callable[[Workspace], str | Panels]


@dataclass
class Job:
    title: str
    user: str
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    task: str = "Waiting for its turn"
    share: float | None = None
    error: str | None = None
    result: str | list[Panel] | None = None

    @property
    def finished(self) -> bool:
        return self.error is not None or self.result is not None

    @property
    def path(self) -> str:
        return f"/app/jobs/{self.id}"


class Jobs:
    def __init__(self) -> None:
        self._jobs: dict[str, Job] = {}
        self._turns = threading.Semaphore(JOBS_AT_ONCE)

    def of(self, user: str) -> list[Job]:
        return [job for job in list(self._jobs.values()) if job.user == user][::-1]

    def find(self, user: str, id: str) -> Job:
        if (job := self._jobs.get(id)) is None or job.user != user:
            raise NotFoundError(
                "You have no such job. Jobs are forgotten when the server stops; "
                "what they stored is in the audit trail."
            )
        return job

    def start(self, workspace: Workspace, title: str, work: Work) -> Job:
        known = list(self._jobs.values())
        finished = [job for job in known if job.finished]
        if len(known) - len(finished) >= MAX_UNFINISHED:
            raise HTTPException(429, f"{MAX_UNFINISHED} jobs are waiting. Try when some are done.")
        for old in finished[:-JOBS_KEPT]:
            self._jobs.pop(old.id, None)
        job = Job(title, workspace.user)
        self._jobs[job.id] = job
        own = workspace.as_user(workspace.user)
        # With the request's context, so that messages name a form's fields.
        run = partial(copy_context().run, self._run, job, own, work)
        threading.Thread(target=run, daemon=True).start()
        return job

    def _run(self, job: Job, workspace: Workspace, work: Work) -> None:
        def report(task: str, done: int, total: int) -> None:
            job.task, job.share = task, done / total if total else None

        workspace.progress = report
        with self._turns:
            job.task = "Working"
            try:
                result = work(workspace)
                job.result = result if isinstance(result, str) else list(result)
            except SpectrailError as error:
                job.error = str(error)
            except Exception:
                logging.getLogger(__name__).exception("The job %r failed", job.title)
                job.error = "The job failed on a fault in Spectrail. The server's log has more."


def start(request: Request, workspace: Workspace, title: str, work: Work) -> Response:
    """Answer a form by starting a job. The form then shows its progress."""
    job = request.app.state.jobs.start(workspace, title, work)
    if by_script(request):
        return Response(status_code=202, headers={"Location": job.path})
    return see(request, job.path)


@router.get("/app/jobs/{id}")
def job_page(request: Request, workspace: Viewer, id: str) -> Response:
    job: Job = request.app.state.jobs.find(workspace.user, id)
    if by_script(request):
        state = {"task": job.task, "share": job.share, "error": job.error}
        return json_response({**state, "finished": job.finished})
    if isinstance(job.result, str):
        return RedirectResponse(job.result, 303)
    if job.error:
        return page(request, workspace, job.title, [Notes("It did not finish", [job.error], "bad")])
    waiting: list[Panel] = [Part("pages/job.html", {"job": job})]
    return page(request, workspace, job.title, waiting if job.result is None else job.result)
