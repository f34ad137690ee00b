"""The synchronous client."""

from __future__ import annotations

import builtins
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Self

from clawvm.client.base import Client
from clawvm.client.transaction import Transaction, Writer, collecting
from clawvm.core.events import Rejection
from clawvm.core.pages import ScopeKind
from clawvm.engine import claiming, listing, staging
from clawvm.engine.engine import SyncEngine
from clawvm.engine.erasure import erasing
from clawvm.engine.memory import MemoryOps
from clawvm.engine.personal.export import export_user
from clawvm.engine.session import SessionOps
from clawvm.memory.page import Page, Receipt
from clawvm.tools.recall import Recall
from clawvm.turn.render.prompt import Prompt


class Memory(Writer[Receipt]):
    """The pages of one scope: `vm.shared`, `vm.user(id)` or `session.memory`."""

    def __init__(self, engine: SyncEngine, ops: MemoryOps, /) -> None:
        super().__init__(ops.scope.kind, ops.user, ops.session)
        self._run, self._ops = engine.run, ops
        self._submit = lambda write: engine.run(ops.commit([write]))

    def get(self, page: str) -> Page | None:
        """Return the current version, or None if the page is absent, archived or erased."""
        return self._run(self._ops.get(page))

    def list(self) -> builtins.list[Page]:
        """Return the current version of every page, by id."""
        return self._run(self._ops.current())

    def history(self, page: str) -> builtins.list[Page]:
        """Return every version of a page, oldest first."""
        return self._run(self._ops.history(page))

    def revert(self, page: str, *, to: int, version: int | None = None) -> Receipt:
        """Write version `to` again as a new version, which also brings back an archived page.

        With `version`, it is refused unless that is still the page's latest.
        """
        return self._run(self._ops.revert(page, to, version))

    @contextmanager
    def transaction(self, key: str | None = None) -> Iterator[Transaction]:
        """Commit several writes or none. With a `key`, a repeat only gets the first receipt."""
        with collecting(self._scope, self._ops, key) as (transaction, writes):
            yield transaction
        transaction.receipt = self._run(self._ops.commit(writes, key))

    def erase(self, page: str) -> bool:
        """Delete the text of every version. Returns whether there was any."""
        return self._run(erasing.erase_page(self._ops, page))


class Session:
    """One conversation. Get it from `ClawVM.session`."""

    def __init__(self, engine: SyncEngine, ops: SessionOps, /) -> None:
        self._run, self._ops = engine.run, ops
        self._engine = engine

    @cached_property
    def memory(self) -> Memory:
        """The memory that only this session sees."""
        return Memory(self._engine, self._ops.memory("session"))

    def assemble(
        self,
        messages: Sequence[Any] | None = None,
        *,
        tools: Sequence[Any] | None = None,
        system: Any = None,
        model: str | None = None,
    ) -> Prompt:
        """Return the request to send next: valid, within the budget, and with every floor met.

        Pass the whole history each time, or the last `prompt.messages` with what came since, or
        nothing if you `append`. Raises `BudgetError` if the floors cannot fit.
        """
        return self._run(self._ops.assemble(messages, tools, system, model))

    def append(self, messages: Sequence[Any], *, key: str | None = None) -> None:
        """Add messages to the stored history. With a `key`, a repeated call adds them only once."""
        return self._run(self._ops.append(messages, key))

    def history(self) -> list[Any]:
        """Return the messages as they were given, whatever has been paged out."""
        return self._run(self._ops.history())

    def prompt_at(self, turn: int) -> Prompt:
        """Return what `assemble` returned at that turn."""
        return self._run(self._ops.prompt_at(turn))

    def handle_tool_calls(self, reply: Any) -> list[Any]:
        """Return results for the calls in a reply that ClawVM can answer. You run the rest.

        Those are calls to its own tools, and repeated calls to tools that are `reusable`.
        """
        return self._run(self._ops.handle_tool_calls(reply))

    def report_usage(self, usage: Any) -> None:
        """Correct later counts by the provider's own: a reply's usage, or its input tokens."""
        return self._run(self._ops.report_usage(usage))

    def report_error(self, error: Any) -> bool:
        """Learn from the provider's refusal of the last request. True if `assemble` can mend it.

        It can mend a context overflow, and thinking whose signature no longer holds.
        """
        return self._run(self._ops.report_error(error))

    def recall(self, query: str, *, limit: int = 10) -> Recall:
        """Search the memory that this session sees, its history, and the sessions it remembers."""
        return self._run(self._ops.recall(query, limit))

    @contextmanager
    def stage(
        self, scope: ScopeKind = "session", *, key: str | None = None
    ) -> Iterator[Transaction]:
        """Store writes now, for the next turn, compact, reset or close to commit."""
        with collecting(scope, self._ops.memory("session"), key) as (transaction, writes):
            yield transaction
        self._run(staging.stage(self._ops, scope, writes, key))

    def compact(self) -> tuple[Rejection, ...]:
        """Commit staged writes, and make the next turn repack.

        Like `reset` and `close`, it returns the writes refused since the last turn.
        """
        return self._run(self._ops.compact())

    def reset(self) -> tuple[Rejection, ...]:
        """Commit staged writes and hide the messages so far. System messages and memory stay."""
        return self._run(self._ops.reset())

    def close(self) -> tuple[Rejection, ...]:
        """Commit staged writes, and mark the session as ended. Using it again reopens it."""
        return self._run(self._ops.close())


class ClawVM(Client[SyncEngine, Session, Memory]):
    """A client of one namespace. Make one and share it: it is safe across threads and fork."""

    _engine_type = SyncEngine
    _session_type = Session
    _memory_type = Memory

    def users(self) -> list[dict[str, Any]]:
        """List the users, as `clawvm users --json` does."""
        return self.engine.run(listing.list_users(self.engine.log, self.engine.namespace))

    def sessions(self, *, user: str | None = None) -> list[dict[str, Any]]:
        """List the sessions, or one user's, as `clawvm sessions --json` does."""
        engine = self.engine
        return engine.run(listing.list_sessions(engine.log, engine.namespace, user))

    def export_user(self, id: str) -> dict[str, Any]:
        """Return all that is stored about a user, as `clawvm export --user ID --json` does."""
        return self.engine.run(export_user(self.engine.context, id))

    def claim_session(
        self, id: str, *, user: str, guest: str | None = None, remember: bool | str = False
    ) -> bool:
        """Pass a guest's session to a user, once. Returns False if it was theirs already.

        `guest` is the user that it was opened with, if any. `remember` is as for `session`.
        """
        context = self.engine.context
        return self.engine.run(claiming.claim_session(context, id, user, guest, remember))

    def erase_session(self, id: str) -> bool:
        """Delete a session's log, text and memory. Returns whether there was one."""
        return self.engine.run(erasing.erase_session(self.engine.context, id))

    def erase_user(self, id: str) -> bool:
        """Delete a user's memory and all their sessions. Returns whether there was any."""
        return self.engine.run(erasing.erase_user(self.engine.context, id))

    def close(self) -> None:
        """Close the connections. A later call opens them again."""
        self.engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
