"""What one client's sessions share: its settings and its link to the log."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Generic, Literal, Self, TypeVar

from clawvm.core.environment import Environment, blaming
from clawvm.core.errors import InvalidInputError
from clawvm.core.pages import ScopeKind
from clawvm.engine import checks
from clawvm.engine.context import Context
from clawvm.engine.memory import MemoryOps
from clawvm.engine.options import DEFAULT_PIN_QUOTA, LateValidators, Options
from clawvm.engine.plugins import load_plugin
from clawvm.engine.session import SessionOps
from clawvm.formats import get_format
from clawvm.memory.writes import Validator
from clawvm.store.log import Log
from clawvm.store.redis.drivers import Driver
from clawvm.store.redis.link import Link
from clawvm.text.tokens import Counter, get_counter
from clawvm.turn.settings import Settings, ToolPolicy

D = TypeVar("D", bound=Driver)
S = TypeVar("S")
M = TypeVar("M")


class Client(Generic[D, S, M]):
    """The part of `ClawVM` and `AsyncClawVM` that does no I/O."""

    _driver_type: type[D]
    _session_type: Callable[[D, SessionOps], S]
    _memory_type: Callable[[D, MemoryOps], M]

    def __init__(
        self,
        url: str | None = None,
        namespace: str | None = None,
        *,
        counter: str | Callable[[str], int] | None = None,
        tool_policies: Mapping[str, ToolPolicy] | None = None,
        validators: Sequence[Validator] = (),
        pin_quota: int | None = None,
        timeout: float = 10.0,
    ) -> None:
        """Nothing is connected or started until the first call that needs the store.

        An argument wins over `CLAWVM_PLUGINS`, except that the validators of both run.

        Args:
            url: A Redis or Valkey URL. None means `CLAWVM_URL`, or else the private server.
            namespace: The tenant. None means `CLAWVM_NAMESPACE`, or else "default".
            counter: A tiktoken encoding's name, or a function from text to tokens.
            tool_policies: How to treat each tool's results, by the tool's name.
            validators: Each gets every `Write`, and rejects it by returning a reason.
            pin_quota: The most tokens that one scope may hard-pin; 16,000 by default.
            timeout: Seconds to wait for Redis before raising `StoreUnavailableError`.
        """
        environment = Environment.read()
        self._namespace = checks.name(
            "namespace", environment.namespace if namespace is None else namespace
        )
        self._may_pin = True
        if not isinstance(timeout, int | float) or not 0 < timeout < 1e6:
            raise InvalidInputError(f"timeout must be a number of seconds, not {timeout!r:.60}.")
        if not isinstance(url, str | None):
            raise InvalidInputError(f"url must be a string, not {type(url).__name__}.")
        with blaming(None if url else "CLAWVM_URL"):
            self._log = Log(Link(url or environment.url, timeout))
            # Half each for a first try and a second.
            self._driver = self._driver_type(
                self._log.link.address.url(), timeout / 2, self._log.forget
            )
        self._given = self._settled = Options.checked(counter, tool_policies, validators, pin_quota)
        self._pending_plugin = environment.plugins
        self._default_counter = get_counter(None)
        self._options()

    def _options(self) -> Options:
        """The caller's options over the plugin's. A plugin that is not ready is asked again."""
        if (name := self._pending_plugin) is None:
            return self._settled
        plugin, final = load_plugin(name)
        options = self._given.over(plugin)
        if final:
            self._settled, self._pending_plugin = options, None
        return options

    @property
    def _counter(self) -> Counter:
        return self._options().counter or self._default_counter

    @property
    def _tool_policies(self) -> Mapping[str, ToolPolicy]:
        return self._options().tool_policies

    @property
    def _context(self) -> Context:
        late = self._pending_plugin is not None
        options = self._options()
        return Context(
            self._log,
            self._namespace,
            self._counter,
            LateValidators(lambda: self._options().validators) if late else options.validators,
            DEFAULT_PIN_QUOTA if options.pin_quota is None else options.pin_quota,
            self._may_pin,
        )

    def _view(self, namespace: str, *, may_pin: bool) -> Self:
        """This client for another caller. They share its connections and its bounded cache."""
        view = copy.copy(self)
        view._namespace = checks.name("namespace", namespace)
        view._may_pin = may_pin
        return view

    @property
    def shared(self) -> M:
        """The memory that every session in the namespace sees."""
        return self._memory("shared", None)

    def user(self, id: str) -> M:
        """The memory that this user's sessions see."""
        return self._memory("user", checks.name("user", id))

    def _memory(self, kind: ScopeKind, id: str | None) -> M:
        ops = MemoryOps(self._context, self._context.scope(kind, id))
        return type(self)._memory_type(self._driver, ops)

    def session(
        self,
        id: str,
        *,
        user: str | None = None,
        budget: int | None = None,
        format: str = "openai",
        memory_tools: bool = True,
        shared_writes: bool = False,
        oversize: Literal["error", "page"] = "error",
        max_bytes: int = 20_000_000,
        max_images: int = 100,
    ) -> S:
        """A handle on one conversation. It is cheap, and creates nothing until it is written to.

        Args:
            id: Any text. The same id in another process is the same session.
            user: Whose session it is. It can only ever be opened with the same user.
            budget: Input tokens for each request. None keeps the session's last, or is 32,000.
            format: The provider's message shape: "openai" (chat), "anthropic" or "responses".
            memory_tools: False for a harness that cannot run ClawVM's tools.
            shared_writes: Whether the model may write to the shared memory.
            oversize: "page" sends an excerpt of a user message that is too large, where "error"
                raises `BudgetError`.
            max_bytes: The provider's limit on a request's size.
            max_images: The provider's limit on a request's images.
        """
        checks.one_of("oversize", oversize, ("error", "page"))
        settings = Settings(
            session=checks.name("The session id", id),
            user=None if user is None else checks.name("user", user),
            budget=None if budget is None else checks.whole_number("budget", budget),
            format=get_format(format),
            counter=self._counter,
            tool_policies=self._tool_policies,
            memory_tools=bool(memory_tools),
            shared_writes=shared_writes is True,
            oversize=oversize,
            max_bytes=checks.whole_number("max_bytes", max_bytes),
            max_images=checks.whole_number("max_images", max_images, least=0),
        )
        return type(self)._session_type(self._driver, SessionOps(self._context, settings))
