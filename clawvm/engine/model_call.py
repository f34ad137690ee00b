"""The rules for calling a model, which the adapters and the proxy share.

Each fits a request, sends it in its own way, and reports what came back:

    call = ModelCall(session)
    while True:
        reply = send(run(session.assemble(...)))
        if reply.ok:
            run(call.replied(reply.usage))
            break
        if not run(call.refused(reply.error)):
            break
"""

from __future__ import annotations

from contextlib import suppress
from typing import Any, Protocol

from clawvm.core.errors import InvalidInputError, StoreUnavailableError
from clawvm.store.effects import Op

RETRIES = 2
"""How often a request is fitted again after the provider refused it."""


class ReportTarget(Protocol):
    """A session, as far as it learns from the provider's answers."""

    def report_usage(self, usage: Any, /) -> Op[None]: ...

    def report_error(self, error: Any, /) -> Op[bool]: ...


class ModelCall:
    """One call of a model, over all its attempts."""

    def __init__(self, session: ReportTarget, *, attempt: int = 1) -> None:
        """Start counting at `attempt`, for a framework that runs the loop itself."""
        self._session, self._retries = session, RETRIES + 1 - attempt

    def replied(self, usage: Any) -> Op[None]:
        """Report a reply's usage, if it has any. The reply is paid for, so this never fails it."""
        if usage:
            with suppress(StoreUnavailableError, InvalidInputError):
                yield from self._session.report_usage(usage)

    def refused(self, error: Any) -> Op[bool]:
        """Report the provider's error, and return whether to fit and send the request again.

        The session learns even from the last attempt, for the sake of the next call. If the store
        is down, the caller is left with the provider's error.
        """
        self._retries -= 1
        with suppress(StoreUnavailableError):
            return (yield from self._session.report_error(error)) and self._retries >= 0
        return False

    def stop_retrying(self) -> None:
        """Make this attempt the last, as when the caller has seen part of its reply."""
        self._retries = 0
