"""The synchronous client."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

from clawvm.client.base import Client
from clawvm.client.session_ops import SessionOps
from clawvm.store.drivers import SyncDriver
from clawvm.turn.render import Prompt


class Session:
    """One conversation. Get it from `ClawVM.session`."""

    def __init__(self, driver: SyncDriver, ops: SessionOps) -> None:
        self._run, self._ops = driver.run, ops

    def assemble(
        self,
        messages: Sequence[Any] | None = None,
        *,
        tools: Sequence[Any] | None = None,
        system: Any = None,
    ) -> Prompt:
        """The request to send next: within the budget, valid, with the rules and the latest ask.

        Pass the whole history each time, or the last `prompt.messages` with what came since, or
        nothing if you `append`. Raises `BudgetError` if the floors cannot fit.
        """
        return self._run(self._ops.assemble(messages, tools, system))

    def append(self, messages: Sequence[Any], *, key: str | None = None) -> None:
        """Add messages to the stored history. With a `key`, a repeated call adds them only once."""
        return self._run(self._ops.append(messages, key))

    def history(self) -> list[Any]:
        """The messages as they were given, whatever has been paged out."""
        return self._run(self._ops.history())

    def prompt_at(self, turn: int) -> Prompt:
        """What `assemble` returned at that turn."""
        return self._run(self._ops.prompt_at(turn))

    def handle_tool_calls(self, reply: Any) -> list[Any]:
        """Result messages for the calls in an assistant message that are to ClawVM's own tools."""
        return self._run(self._ops.handle_tool_calls(reply))

    def compact(self) -> None:
        """Make the next turn repack."""
        return self._run(self._ops.compact())

    def reset(self) -> None:
        """Hide the conversation so far from the model. System messages stay."""
        return self._run(self._ops.reset())

    def close(self) -> None:
        """Mark the session as ended. It stays stored, and using it again reopens it."""
        return self._run(self._ops.close())


class ClawVM(Client[SyncDriver, Session]):
    """A client of one namespace. Make one and share it: it is safe across threads and fork."""

    _driver_type = SyncDriver
    _session_type = Session

    def close(self) -> None:
        """Close the connections. A later call opens them again."""
        self._driver.close()
        self._log.link.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
