"""Results and errors as JSON, the same for the command line and HTTP."""

from http import HTTPStatus
from pathlib import Path
from typing import Any

import msgspec

from spectrail import errors

_STATUSES: dict[type[Exception], HTTPStatus] = {
    errors.NotFoundError: HTTPStatus.NOT_FOUND,
    errors.ConflictError: HTTPStatus.CONFLICT,
    errors.TimeLimitError: HTTPStatus.REQUEST_TIMEOUT,
    errors.LimitError: HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    errors.InputError: HTTPStatus.UNPROCESSABLE_ENTITY,
    errors.TooManyAttemptsError: HTTPStatus.TOO_MANY_REQUESTS,
    errors.AccessError: HTTPStatus.FORBIDDEN,
    errors.DamagedFileError: HTTPStatus.UNPROCESSABLE_ENTITY,
    errors.IntegrityError: HTTPStatus.INTERNAL_SERVER_ERROR,
    errors.CheckFailedError: HTTPStatus.CONFLICT,
    errors.StorageError: HTTPStatus.SERVICE_UNAVAILABLE,
}

# NumPy's arrays and scalars both have `tolist`. NaN becomes null.
to_json = msgspec.json.Encoder(
    enc_hook=lambda value: {"file": str(value)} if isinstance(value, Path) else value.tolist()
).encode


def problem(status: int, detail: str, **members: Any) -> dict[str, Any]:
    """Return an RFC 9457 problem document."""
    title = HTTPStatus(status).phrase
    return {"type": "about:blank", "title": title, "status": status, "detail": detail, **members}


def problem_of(error: errors.SpectrailError) -> dict[str, Any]:
    status = next((_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES), 400)
    result = getattr(error, "result", None)
    return problem(int(status), str(error), **({"result": result} if result else {}))
