"""JSON and problem responses, and content negotiation."""

from collections.abc import Mapping, Sequence
from typing import Any

from fastapi import HTTPException, Request, Response

from spectrail.api.encoding import to_json

PROBLEM_TYPE = "application/problem+json"
_PROBLEM = {
    "title": "Problem",
    "type": "object",
    "properties": {"status": {"type": "integer"}, "detail": {"type": "string"}},
    "required": ["status", "detail"],
}
PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": {"description": "As in RFC 9457.", "content": {PROBLEM_TYPE: {"schema": _PROBLEM}}}
}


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
    offered = ["application/json", "application/ld+json", "text/turtle", "text/html"]
    return preferred(request, offered) == "text/html"


def not_acceptable(offered: Sequence[str]) -> HTTPException:
    return HTTPException(406, f"Accept one of {', '.join(offered)}.")
