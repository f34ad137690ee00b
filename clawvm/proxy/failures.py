"""Reads how a call to the provider failed, in any dialect: by its status, its body or an event."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from typing import Any, NamedTuple

from clawvm.formats.reports import overflow_in
from clawvm.proxy.wire import ServerEvent

_BUSY = re.compile(r"(?i)overloaded|rate.?limit|time.?out")
_ERROR_EVENTS = ("error", "response.failed")
_OPENING_EVENTS = ("message_start", "response.created", "response.queued", "response.in_progress")


class Failure(NamedTuple):
    """The provider's refusal of a call, of whose reply the client has had nothing."""

    status: int
    error: object

    @property
    def is_refusal(self) -> bool:
        """Whether it blames the request. A router says 404 if no server takes a model's tools."""
        return self.status in (400, 404, 422)

    @property
    def may_be_refusal(self) -> bool:
        """Whether it is how some servers fail on tools, though a passing fault looks the same."""
        return self.status in (200, 403, 500, 501) and not _BUSY.search(str(self.error))

    @classmethod
    def of_response(cls, status: int, body: bytes) -> Failure:
        # It is parsed if it can be, as some servers write `>` as an escape.
        error = _parsed(body) or body.decode(errors="replace")
        if isinstance(error, dict) and error.get("object") == "response":
            error = error.get("error")  # The rest repeats the request.
        if status == 413 and not overflow_in(error):
            error = f"context length exceeded: {error}"
        return cls(status, error)


class Opening:
    """Watches a round's stream until its reply begins. Up to there, it can be asked for again."""

    def __init__(self) -> None:
        self.is_over = False
        self.failure: Failure | None = None

    def is_filler(self, event: ServerEvent) -> bool:
        """Take note of an event, and tell whether it only keeps the connection open."""
        if not event.data:
            return True
        data = _parsed(event.data)
        if not isinstance(data, dict):
            self.is_over = True
        elif data.get("error") or data.get("type") in _ERROR_EVENTS:
            # A failed response repeats the request's instructions and tools beside its error.
            response = data.get("response")
            self.failure = Failure(
                200, response.get("error") if isinstance(response, dict) else data
            )
        elif data.get("type") in ("ping", "keepalive"):
            return True
        else:
            self.is_over = data.get("type") not in _OPENING_EVENTS and not _is_empty_chunk(data)
        return False


def _is_empty_chunk(data: dict[str, Any]) -> bool:
    """Tell whether this is a chat chunk with no more than the role."""
    return isinstance(choices := data.get("choices"), list) and all(
        isinstance(choice, dict)
        and not choice.get("finish_reason")
        and isinstance(delta := choice.get("delta") or {}, dict)
        and not any(value for key, value in delta.items() if key != "role")
        for choice in choices
    )


def _parsed(data: bytes) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(data)
    return None
