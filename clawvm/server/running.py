"""Running the service until it is told to stop."""

from __future__ import annotations

import signal
import socket
import sys
from contextlib import suppress

import uvicorn
from pydantic import Field
from starlette.types import ASGIApp

from clawvm.core.environment import Variables
from clawvm.core.errors import ClawVMError, InvalidInputError
from clawvm.engine.tracing.telemetry import setup_tracing
from clawvm.server.access import is_loopback
from clawvm.server.app import create_app
from clawvm.server.config import Config
from clawvm.server.inspector.opening import open_in_browser
from clawvm.server.logs import log_as_json

# Over the 60 that most load balancers keep a connection idle, so that they close it first.
_KEEP_ALIVE_SECONDS = 75
# After each system call, the event loop waits this long for a busy thread to hand over the GIL.
_SWITCH_SECONDS = 0.0005


class ShutdownVariables(Variables):
    drain_seconds: int = Field(600, alias="CLAWVM_DRAIN_SECONDS", ge=1, le=86_400)
    """How long the requests in flight may take once the service is told to stop."""


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, session: str | None) -> None:
        super().__init__(config)
        self._session = session

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        try:
            await super().startup(sockets)
        except SystemExit as stopped:
            # uvicorn only logs the cause, and our log leaves an exception's message out.
            if not isinstance(error := stopped.__context__, OSError):
                raise
            raise ClawVMError(
                f"Cannot listen on port {self.config.port} of {self.config.host}: "
                f"{error.strerror or error}. Choose another with --port or --host."
            ) from None
        if self.started and self._session is not None:
            host, port, *_ = self.servers[0].sockets[0].getsockname()
            open_in_browser(host, port, self._session)


def settings_for(app: ASGIApp, host: str, port: int) -> uvicorn.Config:
    """Tune this process for serving, and return uvicorn's settings."""
    sys.setswitchinterval(_SWITCH_SECONDS)
    return uvicorn.Config(
        app,
        host=host,
        port=port,
        workers=1,
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=ShutdownVariables.read().drain_seconds,
    )


def run(config: Config, host: str, port: int, session: str | None) -> None:
    if config.is_open and not is_loopback(host):
        raise InvalidInputError(
            f"With no tokens, the service only listens on loopback. Set CLAWVM_TOKENS, "
            f"CLAWVM_TOKENS_FILE or CLAWVM_OIDC_ISSUER to listen on {host!r}."
        )
    app = create_app(config)
    log_as_json(config.redact)
    setup_tracing("clawvm")
    # Once it has drained, uvicorn raises the signal again. Dying of it would drop the last spans.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    server = _Server(settings_for(app, host, port), session)
    with suppress(KeyboardInterrupt):
        server.run()
    if not server.started:
        sys.exit(1)
