"""A proxy for one program, served from a thread of the process that started it."""

from __future__ import annotations

import re
import secrets
import socket
import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from urllib.parse import unquote

import uvicorn
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from clawvm.core.errors import ClawVMError, InvalidInputError
from clawvm.harnesses.launching import Route
from clawvm.proxy.settings import ProxySettings, ProxyVariables, Upstream, is_base_url
from clawvm.server.app import create_app
from clawvm.server.config import Config, Grant, ServiceVariables
from clawvm.server.proxy.paths import PROVIDERS_PATH
from clawvm.server.running import settings_for

_HOST = "127.0.0.1"
_PATH = re.compile(r"(?:/(?P<token>[0-9a-f]{48}))?/(?P<route>[0-9]{1,6})(?P<rest>/v1/.*)")
# With its compaction off, an agent sends all of its history, pictures included.
_MAX_BODY_BYTES = 256 * 2**20
_DRAIN_SECONDS = 2
# Other errors, such as for a route that an agent only probes, are routine.
_FAILURES = ("BUDGET_", "UPSTREAM_", "STORE_", "STORAGE_", "ARCHIVE_")


class PrivateProxy:
    """Serves the providers' routes, and nothing else of the service, under `/TOKEN/ROUTE`.

    The token is in the path because many programs can be given a base URL and no header. The route
    is a number that stands for an upstream, so that a key only ever goes to its own provider.
    """

    def __init__(self) -> None:
        self._listener = socket.create_server((_HOST, 0))
        self._port: int = self._listener.getsockname()[1]
        self._token = secrets.token_hex(24)
        self._upstreams: list[str] = []
        self.sessions: dict[str, float] = {}
        """When the first request of each session came, to the millisecond as a commit has it."""
        self.unfitted: Counter[str] = Counter()
        """How many requests went upstream as they came, by cause."""
        self.failures: dict[str, str] = {}
        """The latest message for each code with which a request failed. Agents often hide it."""

    def route_to(self, upstream: str) -> Route:
        """Return the address that leads to a base URL. Call it before `serving`."""
        if not is_base_url(upstream):
            # It is not quoted, as it may hold a password.
            raise InvalidInputError(
                "The agent's base URL must be like https://api.openai.com/v1, with no password or "
                "query."
            )
        if upstream not in self._upstreams:
            self._upstreams.append(upstream)
        origin, number = f"http://{_HOST}:{self._port}", self._upstreams.index(upstream)
        return Route(f"{origin}/{self._token}/{number}", f"{origin}/{number}", self._token)

    def config(
        self,
        url: str | None,
        namespace: str,
        budget: int | None,
        caller: str,
        one_person: bool,
        project: str,
        remember: bool,
    ) -> Config:
        """Make the service's settings. The environment's count, but for tokens and upstreams.

        With `remember`, the `project` is the group that sessions remember in. It is also their
        user, unless a request names another, so that what the model writes to memory stays with it.
        """
        proxy, service = ProxyVariables.read(), ServiceVariables.read()
        entries = (*proxy.upstreams, Upstream(url=self._upstreams[0], budget=proxy.budget))
        has_limit = "max_body_bytes" in service.model_fields_set
        return Config(
            url=url,
            namespace=namespace,
            grants=(
                Grant(token=self._token, name="clawvm-run", namespace=namespace, role="agent"),
            ),
            max_body_bytes=service.max_body_bytes if has_limit else _MAX_BODY_BYTES,
            max_turns=service.max_turns,
            proxy=ProxySettings(
                upstreams=(Upstream(budget=budget), *entries),
                timeout=proxy.timeout or ProxySettings.timeout,
                caller=caller,
                one_person=one_person,
                remember=remember and project,
                user=project if remember else None,
                project=project,
            ),
        )

    @contextmanager
    def serving(self, config: Config) -> Iterator[None]:
        """Serve until the block ends."""
        settings = settings_for(self._in_front_of(create_app(config), config), _HOST, self._port)
        settings.timeout_graceful_shutdown = _DRAIN_SECONDS
        server = uvicorn.Server(settings)
        thread = threading.Thread(target=server.run, args=([self._listener],), daemon=True)
        thread.start()
        try:
            while not server.started:
                thread.join(0.01)
                if not thread.is_alive():
                    raise ClawVMError("The proxy did not start. See run.log in CLAWVM_HOME.")
            yield
        finally:
            server.should_exit = True
            thread.join()

    def _in_front_of(self, app: ASGIApp, config: Config) -> ASGIApp:
        firsts = [Upstream(url=url, budget=None) for url in self._upstreams]
        routes = [replace(config.proxy, upstreams=(u, *config.proxy.upstreams)) for u in firsts]

        async def answer(scope: Scope, receive: Receive, send: Send) -> None:
            came = int(time.time() * 1000) / 1000

            async def send_and_note(message: Message) -> None:
                if message["type"] == "http.response.start":
                    self._note(Headers(raw=message["headers"]), scope.get("state", {}), came)
                await send(message)

            if scope["type"] == "http" and not _enter(scope, routes):
                await Response(status_code=404)(scope, receive, send)
            else:
                await app(scope, receive, send_and_note)

        return answer

    def _note(self, headers: Headers, state: Mapping[str, str], came: float) -> None:
        if state.get("code", "").startswith(_FAILURES):
            self.failures[state["code"]] = state["detail"]
        if session := headers.get("x-clawvm-session"):
            self.sessions.setdefault(unquote(session), came)
        elif cause := headers.get("x-clawvm-not-fitted"):
            self.unfitted[cause] += 1


def _enter(scope: Scope, routes: list[ProxySettings]) -> bool:
    """Rewrite a request for the service, which checks its token. False if it has no route."""
    found = _PATH.fullmatch(scope["raw_path"].decode("latin-1"))
    if not found or int(found["route"]) >= len(routes):
        return False
    path = unquote(found["rest"])
    if not re.fullmatch(f"/v1/{PROVIDERS_PATH}", path):
        return False
    scope["path"], scope["raw_path"] = path, found["rest"].encode("latin-1")
    scope.setdefault("state", {})["proxy"] = routes[int(found["route"])]
    if found["token"]:
        MutableHeaders(scope=scope)["x-clawvm-token"] = found["token"]
    return True
