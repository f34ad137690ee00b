"""What every adapter shares: from a framework's run to its session, in sync and async code."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Generic, Literal, NamedTuple, TypeAlias, TypedDict, TypeVar, get_args
from uuid import UUID

from clawvm.client.aio import AsyncClawVM
from clawvm.client.sync import ClawVM
from clawvm.core.errors import InvalidInputError
from clawvm.core.pages import MAX_NAME_CHARS
from clawvm.core.texts import to_json
from clawvm.engine import checks, model_tools
from clawvm.engine.engine import AsyncEngine, SyncEngine
from clawvm.engine.erasure.checkpointed import CheckpointedSession
from clawvm.engine.outage.session import OnOutage
from clawvm.engine.session import SessionOps
from clawvm.formats.base import Call, ToolSpec, View
from clawvm.formats.openai import OpenAIChat
from clawvm.store.effects import Op
from clawvm.tools.reading import ToolError
from clawvm.turn.own_tools import MEMORY_READ, OWN_TOOLS

C = TypeVar("C")
T = TypeVar("T")

Name: TypeAlias = str | int | UUID | None
NameOf: TypeAlias = Name | Callable[[C], Name]
"""An id, or a function from the framework's run context to one."""

DEGRADED = "clawvm_degraded"
"""Where a reply says that its request went out while Redis was down."""

NOT_RUN = str(ToolError("error", model_tools.NOT_RUN))
"""The answer to such a reply's memory calls. Frameworks run its calls, and need a result."""


class SubSession(NamedTuple):
    """A subagent's own session, which is erased with the conversation that it serves."""

    id: str
    parent: str


class SessionOptions(TypedDict, total=False):
    """The arguments of `ClawVM.session` that an adapter passes on, and `on_outage`."""

    on_outage: OnOutage
    memory_tools: bool
    shared_writes: bool
    remember: bool | str
    oversize: Literal["error", "page"]
    max_bytes: int
    max_images: int


class Binding(Generic[C]):
    """An adapter's arguments. It holds nothing of any one run, so runs can share it."""

    def __init__(
        self,
        vm: ClawVM | AsyncClawVM | None,
        session: NameOf[C],
        user: NameOf[C],
        budget: int | None,
        options: SessionOptions,
        format: str = "openai",
    ) -> None:
        if not isinstance(vm, ClawVM | AsyncClawVM | None):
            raise InvalidInputError(f"vm must be a ClawVM or an AsyncClawVM, not {vm!r:.60}.")
        if unknown := sorted(options.keys() - SessionOptions.__annotations__.keys()):
            raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
        if inspect.iscoroutinefunction(session) or inspect.iscoroutinefunction(user):
            raise InvalidInputError("session and user cannot be async functions.")
        self._engine = vm.engine if vm else SyncEngine.create()
        self._session, self._user = session, user
        self._options: dict[str, Any] = {"budget": budget, "format": format, **options}
        self.on_outage: OnOutage = self._options.pop("on_outage", "fail")
        checks.one_of("on_outage", self.on_outage, get_args(OnOutage))
        # A handle does no I/O. Making one reports a bad argument now, not in the middle of a run.
        self._open(
            "-" if session is None or callable(session) else session,
            "-" if callable(user) else user,
        )
        self.tools: tuple[ToolSpec, ...] = OWN_TOOLS if options.get("memory_tools", True) else ()
        """The memory tools to register with the framework."""
        self.reusable = frozenset(
            name for name, policy in self._engine.context.tool_policies.items() if policy.reusable
        )
        """The application's tools whose repeated calls `BoundSession.answer` may answer."""

    def open(self, context: C, default: Callable[[], Name | SubSession]) -> BoundSession:
        """Open the run's session. `default` gives the framework's own id for the conversation."""
        session = self._session(context) if callable(self._session) else self._session
        user = self._user(context) if callable(self._user) else self._user
        return self._open(default() if self._session is None else session, user)

    def among(self, names: Iterable[str]) -> int:
        """Count the calls of a reply, given by name, that share the room for ClawVM's answers."""
        return max(1, sum(name == MEMORY_READ.name or name in self.reusable for name in names))

    def _open(self, session: Name | SubSession, user: Name) -> BoundSession:
        id_, parent = session if isinstance(session, SubSession) else (session, None)
        # What a subagent is asked is not the user's own words.
        options = self._options if parent is None else self._options | {"remember": False}
        ops = self._engine.session(_text(id_), user=_text(user), parent=parent, **options)
        return BoundSession(
            self._engine, CheckpointedSession(ops.context, ops.settings, self.on_outage)
        )


class BoundSession:
    """One session, on a sync or an async engine."""

    def __init__(self, engine: SyncEngine | AsyncEngine, ops: CheckpointedSession) -> None:
        self._engine, self.ops = engine, ops

    @property
    def marks(self) -> dict[str, Any]:
        """What to add to a reply's metadata. It is empty unless the request was degraded."""
        degraded = self.ops.degraded
        return {DEGRADED: {"rules_unseen": list(degraded.unseen)}} if degraded else {}

    def run(self, op: Op[T]) -> T:
        """Run an operation, as in `run(session.ops.assemble(...))`."""
        if isinstance(self._engine, AsyncEngine):
            raise InvalidInputError(
                "An AsyncClawVM serves only async runs. Pass a ClawVM, which serves both kinds."
            )
        return self._engine.run(op)

    async def arun(self, op: Op[T]) -> T:
        """Run an operation from async code."""
        if isinstance(self._engine, SyncEngine):
            # The thread gets a copy of this task's context, and with it the current span.
            return await asyncio.to_thread(self._engine.run, op)
        return await self._engine.run(op)

    def answer(self, name: str, arguments: str | Mapping[str, Any], among: int = 1) -> str | None:
        """Answer a call to a memory tool or a reusable one. Return None if the tool has to run.

        `among` is how many calls of the same reply ClawVM answers. They share the room.
        """
        return self.run(_answer(self.ops, name, arguments, among))

    async def aanswer(
        self, name: str, arguments: str | Mapping[str, Any], among: int = 1
    ) -> str | None:
        """Do as `answer` does, from async code."""
        return await self.arun(_answer(self.ops, name, arguments, among))


def model_name(model: object) -> str | None:
    """Find the name of a framework's model, which keeps its usage apart from other models'."""
    for attribute in ("model_name", "model", "model_id"):
        if isinstance(name := getattr(model, attribute, None), str) and name:
            return name[:MAX_NAME_CHARS]
    return None


def as_refusal(error: Exception, *, overflow: bool) -> Exception:
    """Word an error so that an overflow which the framework has recognised reads as one."""
    return Exception(f"context length exceeded: {error}") if overflow else error


def _text(name: Name) -> Any:
    """Turn a number or a UUID, which frameworks take as ids, into text."""
    return str(name) if type(name) is int or isinstance(name, UUID) else name


def _answer(
    ops: SessionOps, name: str, arguments: str | Mapping[str, Any], among: int
) -> Op[str | None]:
    call = Call("call", name, arguments if isinstance(arguments, str) else to_json(arguments))
    reply = OpenAIChat().bare(View("assistant", "", (call,)))
    results = yield from ops.handle_tool_calls(reply, among - 1)
    return results[0]["content"] if results else None
