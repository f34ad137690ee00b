"""Errors as problem details (RFC 9457) with ClawVM's codes, or in a proxied provider's shape."""

from __future__ import annotations

import math
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import HTTPException, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException as RoutingError

from clawvm.core.errors import ClawVMError, ConflictError, LimitExceededError, StoreUnavailableError
from clawvm.server.proxy.paths import dialect_of
from clawvm.server.replies import Reply

MEDIA_TYPE = "application/problem+json"
EXPECTED = (ClawVMError, RoutingError, RequestValidationError)

_STATUS = {
    "ACCESS_DENIED": 403,
    "POLICY_DENIED": 403,
    "SCOPE_DENIED": 403,
    # The providers' SDKs would retry a 429 or a 507.
    "STORAGE_LIMIT": 403,
    "NOT_FOUND": 404,
    "ALREADY_EXISTS": 409,
    "VERSION_CONFLICT": 409,
    "TOO_LARGE": 413,
    "DESTRUCTIVE_OP": 428,
    "RATE_LIMITED": 429,
    "UPSTREAM_FAILED": 502,
    "UPSTREAM_TIMEOUT": 504,
}
_LASTING_FAILURES = ("ARCHIVE_MISSING", "ARCHIVE_DAMAGED")
_ROUTING_CODES = {404: "NOT_FOUND", 405: "METHOD_NOT_ALLOWED"}
_DETAILS = ("index", "page", "version", "content", "pages", "shortfall")


class Refusal(HTTPException):
    """An error that only exists over HTTP."""

    def __init__(
        self, status: int, code: str, detail: str, headers: dict[str, str] | None = None
    ) -> None:
        super().__init__(status, detail, headers)
        self.code = code


def unauthenticated(detail: str) -> Refusal:
    return Refusal(401, "UNAUTHENTICATED", detail, {"WWW-Authenticate": "Bearer"})


async def explain(request: Request, error: Exception) -> Reply:
    if isinstance(error, ClawVMError):
        return _explain_ours(request, error)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        if first["type"] == "json_invalid":
            detail = f"The body is not valid JSON, at character {first['loc'][-1]}."
            return _problem(request, 400, "INVALID_INPUT", detail)
        where = ".".join(str(part)[:100] for part in first["loc"])
        return _problem(request, 422, "INVALID_INPUT", f"{where}: {first['msg']}.")
    if isinstance(error, RoutingError):
        code = getattr(error, "code", _ROUTING_CODES.get(error.status_code, "INVALID_INPUT"))
        return _problem(request, error.status_code, code, error.detail, error.headers)
    return _problem(request, 500, "ERROR", "The service failed. Its log says where.")


def _explain_ours(request: Request, error: ClawVMError) -> Reply:
    status, headers = _STATUS.get(error.code, 422), {}
    if isinstance(error, StoreUnavailableError):
        status, headers = 503, {"Retry-After": "1"}
    if error.code in _LASTING_FAILURES:
        # OpenAI's and Anthropic's SDKs retry any 503 that lacks this header.
        headers = {"X-Should-Retry": "false"}
    if isinstance(error, LimitExceededError) and error.retry_after is not None:
        headers = {"Retry-After": str(math.ceil(error.retry_after))}
    if isinstance(error, ConflictError):
        request.app.state.metrics.conflicts.labels(error.code).inc()
        if "if-match" in request.headers:
            status = 412
        if error.version is not None:
            headers = {"ETag": f'"{error.version}"'}
    more = {name: value for name in _DETAILS if (value := getattr(error, name, None)) is not None}
    return _problem(request, status, error.code, str(error), headers, **more)


def _problem(
    request: Request,
    status: int,
    code: str,
    detail: str,
    headers: Mapping[str, str] | None = None,
    **more: Any,
) -> Reply:
    detail = request.app.state.config.redact(detail)
    request.state.code, request.state.detail = code, detail
    if dialect := dialect_of(request):
        status = 400 if status == 422 else status
        return Reply(dialect.error(status, code, f"ClawVM: {detail}"), status, headers)
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status}
    body |= {"code": code, "detail": detail}
    return Reply(body | more, status, headers, MEDIA_TYPE)
