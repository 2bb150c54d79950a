"""JSON and problem responses, content negotiation, and uploaded files."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import Any

from fastapi import HTTPException, Request, Response, UploadFile
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from spectrail.api.encoding import to_json

PROBLEM_TYPE = "application/problem+json"
PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": {"description": "An RFC 9457 problem document.", "content": {PROBLEM_TYPE: {}}}
}
DOWNLOAD: dict[int | str, dict[str, Any]] = {200: {"content": {"application/octet-stream": {}}}}

_MAX_NAME_BYTES = 200


def json_response(result: object, status: int = 200, **headers: str) -> Response:
    """Encode a result ourselves: a route's `response_model` only documents it."""
    return Response(to_json(result), status, headers, media_type="application/json")


def problem_response(problem: dict[str, Any], headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(problem), problem["status"], headers, media_type=PROBLEM_TYPE)


def preferred(request: Request, offered: Sequence[str]) -> str | None:
    """Return the offered media type that the request's Accept header ranks highest."""
    from mimeparse import MimeTypeParseException, best_match

    try:
        # Among equals, the library takes the last.
        return str(best_match(offered[::-1], request.headers.get("accept") or "*/*")) or None
    except MimeTypeParseException:
        return offered[0]


def wants_page(request: Request) -> bool:
    """Say whether a request asks for HTML above data, as a browser's address bar does."""
    if "html" not in request.headers.get("accept", ""):
        return False
    return preferred(request, ["application/json", "text/turtle", "text/html"]) == "text/html"


def not_acceptable(offered: Sequence[str]) -> HTTPException:
    return HTTPException(406, f"Accept one of {', '.join(offered)}.")


@contextmanager
def saved(uploads: Sequence[UploadFile]) -> Iterator[list[Path]]:
    """Yield uploads as files that keep their names, each in a temporary folder of its own."""
    with tempfile.TemporaryDirectory() as folder:
        paths = []
        for number, upload in enumerate(uploads):
            # Windows rules split on both kinds of slash.
            name = PureWindowsPath((upload.filename or "").replace("\0", "")).name
            name = name.encode()[-_MAX_NAME_BYTES:].decode(errors="ignore")
            path = Path(folder, str(number), name if name.strip(".") else "upload")
            path.parent.mkdir()
            with path.open("wb") as file:
                shutil.copyfileobj(upload.file, file)
            paths.append(path)
        yield paths


@contextmanager
def saved_text(text: str | None, name: str) -> Iterator[Path | None]:
    with tempfile.TemporaryDirectory() as folder:
        if text is not None:
            Path(folder, name).write_text(text, encoding="utf-8")
        yield None if text is None else Path(folder, name)


def download(name: str, write: Callable[[Path], object]) -> Response:
    """Send the file that `write` makes, and then remove it."""
    folder = tempfile.TemporaryDirectory()
    write(path := Path(folder.name, name))
    return FileResponse(
        path,
        filename=name,
        media_type="application/octet-stream",
        background=BackgroundTask(folder.cleanup),
    )
