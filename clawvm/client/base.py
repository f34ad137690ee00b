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
        """Make a client. It connects at the first call that needs the store.

        An argument wins over `CLAWVM_PLUGINS`, except that the validators of both run.

        Args:
            url: A Redis or Valkey URL. None means `CLAWVM_URL`, or else the private server.
            namespace: The tenant. None means `CLAWVM_NAMESPACE`, or else "default".
            counter: A tiktoken encoding's name, or a function from text to tokens.
            tool_policies: How to treat each tool's results, by the tool's name.
            validators: Each gets every `Write`, and rejects it by returning a reason.
            pin_quota: The most tokens that one scope may hard-pin; 16,000 by default.
            timeout: Seconds to wait for Redis before raising `StoreUnavailableError`.
            cache_bytes: About how much memory the cached scopes may take. None means
                `CLAWVM_CACHE_BYTES`, or else 256 MiB.
            actor: The name under which its writes and erasures are recorded. None means
                `CLAWVM_ACTOR`, or else the account that the process runs as.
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
        """What ClawVM's own adapters work through. Its members can change in any release."""

    @property
    def shared(self) -> M:
        """The memory that every session in the namespace sees."""
        return self._memory_type(self.engine, self.engine.shared_memory())

    def user(self, id: str) -> M:
        """Return the memory that this user's sessions see."""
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
        """Open one conversation. This is cheap, and creates nothing until it is written to.

        Args:
            id: Any text. The same id in another process is the same session.
            user: Whose session it is. It can only ever be opened with the same user.
            remember: True lets it find the user's other remembering sessions, and be found by
                them. A string limits that to those with the same string. It is stored with the
                next write, and holds from then on, however the session is opened.
            budget: Input tokens for each request. None keeps the session's last, or is 32,000.
            format: The provider's message shape: "openai" (chat), "anthropic" or "responses".
            memory_tools: False for a harness that cannot run ClawVM's tools.
            shared_writes: Whether the model may write to the shared memory.
            oversize: "page" sends an excerpt of a user message that is too large, where "error"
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
