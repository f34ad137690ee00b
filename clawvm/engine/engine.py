"""The engine that the public clients, the service, the commands and the workers all hold.

It opens sessions and memories, whose methods return operations, and it runs those operations:

    session = engine.session("s")
    prompt = engine.run(session.assemble(messages))
"""

from __future__ import annotations

from collections.abc import Callable, Coroutine, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeVar

from clawvm.core.actors import acting_as, current_actor
from clawvm.core.environment import Environment, blaming
from clawvm.core.errors import InvalidInputError
from clawvm.engine import checks
from clawvm.engine.archiving import make_room
from clawvm.engine.context import Context
from clawvm.engine.meaning.settings import configured_embedder
from clawvm.engine.memory import MemoryOps
from clawvm.engine.options import DEFAULT_PIN_QUOTA, LateValidators, Options
from clawvm.engine.plugins import PluginOptions
from clawvm.engine.session import SessionOps
from clawvm.formats import get_format
from clawvm.memory.writes import Validator
from clawvm.store.effects import Op
from clawvm.store.log import Log
from clawvm.store.redis.drivers import AsyncDriver, Driver, SyncDriver
from clawvm.store.redis.link import Link
from clawvm.text.tokens import get_counter
from clawvm.turn.settings import Settings, ToolPolicy

if TYPE_CHECKING:
    from clawvm.engine.meaning.embedder import Embedder

T = TypeVar("T")

DEFAULT_TIMEOUT = 10.0
DEFAULT_MAX_BYTES = 20_000_000
DEFAULT_MAX_IMAGES = 100


class Engine:
    """Opens the sessions and memories of one namespace. A subclass runs their operations."""

    driver_type: ClassVar[type[Driver]]

    def __init__(
        self,
        driver: Driver,
        log: Log,
        options: PluginOptions,
        namespace: str,
        may_pin: bool = True,
        embedder: Embedder | None = None,
        actor: str | None = None,
    ) -> None:
        self.driver, self.log, self.namespace, self.may_pin = driver, log, namespace, may_pin
        self._options, self._embedder, self._actor = options, embedder, actor
        self._context: Context | None = None

    @classmethod
    def create(
        cls,
        url: str | None = None,
        namespace: str | None = None,
        *,
        counter: str | Callable[[str], int] | None = None,
        tool_policies: Mapping[str, ToolPolicy] | None = None,
        validators: Sequence[Validator] = (),
        pin_quota: int | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        cache_bytes: int | None = None,
        actor: str | None = None,
    ) -> Self:
        """Make an engine from the arguments of `ClawVM`. It connects at its first operation."""
        environment = Environment.read()
        name = checks.name("namespace", environment.namespace if namespace is None else namespace)
        if not isinstance(timeout, int | float) or not 0 < timeout < 1e6:
            raise InvalidInputError(f"timeout must be a number of seconds, not {timeout!r:.60}.")
        if not isinstance(url, str | None):
            raise InvalidInputError(f"url must be a string, not {type(url).__name__}.")
        size = environment.cache_bytes if cache_bytes is None else cache_bytes
        checks.whole_number("cache_bytes", size)
        actor = environment.actor if actor is None else checks.name("actor", actor)
        source = None if url else "CLAWVM_URL"
        with blaming(source):
            link = Link(url or environment.url, timeout)
        log = Log(link, size)
        link.make_room = partial(make_room, log)
        with blaming(source):
            # Half each for a first try and a second.
            driver = cls.driver_type(link.address.url(), timeout / 2, log.forget)
        given = Options.checked(counter, tool_policies, validators, pin_quota)
        options = PluginOptions(given, environment.plugins)
        return cls(driver, log, options, name, embedder=configured_embedder(), actor=actor)

    def view(self, namespace: str, *, may_pin: bool = True) -> Self:
        """Return an engine for another tenant, which shares this one's connections and cache."""
        namespace = checks.name("namespace", namespace)
        return type(self)(
            self.driver, self.log, self._options, namespace, may_pin, self._embedder, self._actor
        )

    @property
    def context(self) -> Context:
        """What this engine's operations share."""
        if self._context:
            return self._context
        source = self._options
        final, options = source.final, source.current()  # In this order, as threads share it.
        context = Context(
            log=self.log,
            namespace=self.namespace,
            counter=options.counter or get_counter(None),
            tool_policies=options.tool_policies,
            validators=(
                options.validators if final else LateValidators(lambda: source.current().validators)
            ),
            pin_quota=DEFAULT_PIN_QUOTA if options.pin_quota is None else options.pin_quota,
            may_pin=self.may_pin,
            embedder=self._embedder,
        )
        if final:
            self._context = context
        return context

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
        max_bytes: int = DEFAULT_MAX_BYTES,
        max_images: int = DEFAULT_MAX_IMAGES,
        model_writes: bool = True,
        parent: str | None = None,
        remember: bool | str = False,
    ) -> SessionOps:
        """Open a session, without any I/O. `ClawVM.session` and `Settings` describe the options."""
        checks.one_of("oversize", oversize, ("error", "page"))
        context = self.context
        settings = Settings(
            session=checks.name("The session id", id),
            user=None if user is None else checks.name("user", user),
            budget=None if budget is None else checks.whole_number("budget", budget),
            format=get_format(format),
            counter=context.counter,
            tool_policies=context.tool_policies,
            memory_tools=bool(memory_tools),
            shared_writes=shared_writes is True,
            oversize=oversize,
            max_bytes=checks.whole_number("max_bytes", max_bytes),
            max_images=checks.whole_number("max_images", max_images, least=0),
            model_writes=model_writes,
            parent=parent,
            remember=checks.group(remember, user),
        )
        if self._embedder:
            self._embedder.warm_up()
        return SessionOps(context, settings)

    def shared_memory(self) -> MemoryOps:
        """Open the memory that every session of the namespace sees."""
        context = self.context
        return MemoryOps(context, context.scope("shared"))

    def user_memory(self, user: str) -> MemoryOps:
        """Open the memory that one user's sessions see."""
        context = self.context
        return MemoryOps(context, context.scope("user", checks.name("user", user)))

    def _attributed(self, op: Op[T]) -> Op[T]:
        """Make an operation this engine's actor's, unless the caller has named another."""
        return _as_actor(self._actor, op) if self._actor and not current_actor.get() else op


def _as_actor(actor: str, op: Op[T]) -> Op[T]:
    with acting_as(actor):
        return (yield from op)


class SyncEngine(Engine):
    """An engine that runs each operation in the calling thread."""

    driver_type = SyncDriver
    driver: SyncDriver

    def run(self, op: Op[T]) -> T:
        """Run an operation and return its result."""
        return self.driver.run(self._attributed(op))

    def close(self) -> None:
        """Close the connections, which its views share. A later operation opens them again."""
        self.driver.close()
        self.log.link.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncEngine(Engine):
    """An engine that runs each operation on the caller's event loop."""

    driver_type = AsyncDriver
    driver: AsyncDriver

    def run(self, op: Op[T]) -> Coroutine[Any, Any, T]:
        """Run an operation. Await it for the result."""
        return self.driver.run(self._attributed(op))

    async def close(self) -> None:
        """Close the connections, which its views share. A later operation opens them again."""
        await self.driver.close()
        self.log.link.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
