"""What `ClawVM` and `AsyncClawVM` have in common."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Generic, Literal, TypeVar

from clawvm.engine.engine import DEFAULT_MAX_BYTES, DEFAULT_MAX_IMAGES, DEFAULT_TIMEOUT, Engine
from clawvm.engine.memory import MemoryOps
from clawvm.engine.session import SessionOps
from clawvm.memory.writes import Validator
from clawvm.turn.settings import ToolPolicy

E = TypeVar("E", bound=Engine)
S = TypeVar("S")
M = TypeVar("M")


class Client(Generic[E, S, M]):
    """The part of `ClawVM` and `AsyncClawVM` that does no I/O."""

    _engine_type: type[E]
    _session_type: Callable[[E, SessionOps], S]
    _memory_type: Callable[[E, MemoryOps], M]

    def __init__(
        self,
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
    ) -> None:
        """Make a client. It connects at first use.

        Args:
            url: A Redis or Valkey URL. None means `CLAWVM_URL`.
            namespace: The tenant. Namespaces share nothing.
            counter: A tiktoken encoding's name, or a function from text to tokens.
            tool_policies: A `ToolPolicy` for each tool's name.
            validators: Functions that get every `Write`, and refuse it by returning a reason.
            pin_quota: The most tokens that one scope may hard-pin, by default 16,000.
            timeout: Seconds to wait for Redis, retries included.
            cache_bytes: About how much memory the cache may take.
            actor: The name that the audit records for its writes and erasures.
        """
        self.engine = self._engine_type.create(
            url,
            namespace,
            counter=counter,
            tool_policies=tool_policies,
            validators=validators,
            pin_quota=pin_quota,
            timeout=timeout,
            cache_bytes=cache_bytes,
            actor=actor,
        )
        """This is for the adapters, and can change in any release."""

    @property
    def shared(self) -> M:
        """The `Memory` that every session sees."""
        return self._memory_type(self.engine, self.engine.shared_memory())

    def user(self, id: str) -> M:
        """Return the `Memory` that this user's sessions see."""
        return self._memory_type(self.engine, self.engine.user_memory(id))

    def session(
        self,
        id: str,
        *,
        user: str | None = None,
        remember: bool | str = False,
        budget: int | None = None,
        format: str = "openai",
        memory_tools: bool = True,
        shared_writes: bool = False,
        oversize: Literal["error", "page"] = "error",
        max_bytes: int = DEFAULT_MAX_BYTES,
        max_images: int = DEFAULT_MAX_IMAGES,
    ) -> S:
        """Open a `Session`. Nothing is stored until you write to it.

        Args:
            id: The same id in another process is the same session.
            user: Its owner. No other user can open it.
            remember: True lets it find, and be found by, the user's other remembering sessions. A
                string names a separate group. You can turn it on later, but never off, and
                its group cannot change.
            budget: Input tokens for each request. None keeps the last budget, or means 32,000.
            format: The shape of messages: "openai", "anthropic" or "responses".
            memory_tools: Pass False if your loop cannot run ClawVM's tools. They are also left out
                where they would exceed OpenAI's 128 tools.
            shared_writes: Whether the model may write the shared memory.
            oversize: For a user message that is too large, "page" sends an excerpt and "error"
                raises `BudgetError`.
            max_bytes: The provider's limit on a request's size.
            max_images: The provider's limit on a request's images.
        """
        ops = self.engine.session(
            id,
            user=user,
            remember=remember,
            budget=budget,
            format=format,
            memory_tools=memory_tools,
            shared_writes=shared_writes,
            oversize=oversize,
            max_bytes=max_bytes,
            max_images=max_images,
        )
        return self._session_type(self.engine, ops)
