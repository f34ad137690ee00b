"""Words a failed call for the client. Its cause is only logged."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from clawvm.core.errors import AccessDeniedError, StoreUnavailableError
from clawvm.engine.model_tools import store_failure
from clawvm.mcp.memory import RefusedError
from clawvm.tools.reading import ToolError

_log = logging.getLogger(__name__)


@contextmanager
def explained(call: str) -> Iterator[None]:
    """Turn any other failure of a tool or a method into a `ToolError`."""
    try:
        yield
    except (ToolError, RefusedError):
        raise
    except AccessDeniedError:
        raise ToolError("denied", "the session does not belong to this user") from None
    except StoreUnavailableError as error:
        _log.error("%s", error)
        raise ToolError("error", f"{store_failure(call, error)} ({error.code})") from None
    except Exception:  # Such as a validator that crashed.
        _log.exception("%s failed", call)
        raise ToolError("error", "this call failed; the server's log says why") from None
