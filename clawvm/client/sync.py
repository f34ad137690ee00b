"""The synchronous client."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Iterator, Sequence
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
    """The pages of one scope. Each write returns a `Receipt`."""

    def __init__(self, engine: SyncEngine, ops: MemoryOps, /) -> None:
        super().__init__(ops.scope.kind, ops.user, ops.session)
        self._run, self._ops = engine.run, ops
        self._submit = lambda write: engine.run(ops.commit([write]))

    def get(self, page: str) -> Page | None:
        """Return the current `Page`, or None if it is absent, archived or erased."""
        return self._run(self._ops.get(page))

    def list(self) -> builtins.list[Page]:
        """Return every current page, by id."""
        return self._run(self._ops.current())

    def history(self, page: str) -> builtins.list[Page]:
        """Return every version of a page, oldest first."""
        return self._run(self._ops.history(page))

    def revert(self, page: str, *, to: int, version: int | None = None) -> Receipt:
        """Write version `to` again as a new version, even of an archived page.

        A `version`, if given, must be the latest.
        """
        return self._run(self._ops.revert(page, to, version))

    @contextmanager
    def transaction(self, key: str | None = None) -> Iterator[Transaction]:
        """Open a `Transaction`. A repeat with the same `key` gets the first receipt."""
        with collecting(self._scope, self._ops, key) as (transaction, writes):
            yield transaction
        transaction.receipt = self._run(self._ops.commit(writes, key))

    def erase(self, page: str) -> bool:
        """Delete the text of every version, and return whether there was any.

        On `session.memory` it also erases the message with that id, such as `m3`.
        """
        return self._run(erasing.erase_page(self._ops, page))


class Session:
    """One conversation."""

    def __init__(self, engine: SyncEngine, ops: SessionOps, /) -> None:
        self._run, self._ops = engine.run, ops
        self._engine = engine

    @cached_property
    def memory(self) -> Memory:
        """The `Memory` that only this session sees."""
        return Memory(self._engine, self._ops.memory("session"))

    def assemble(
        self,
        messages: Sequence[Any] | None = None,
        *,
        tools: Sequence[Any] | None = None,
        system: Any = None,
        model: str | None = None,
    ) -> Prompt:
        """Return the next `Prompt`, which fits the budget.

        Pass the whole history, or the last `prompt.messages` and what came since, or nothing if you
        use `append`. Messages are dicts or the SDK's objects, and are never changed. `model` keeps
        each model's token corrections apart.
        """
        return self._run(self._ops.assemble(messages, tools, system, model))

    def append(self, messages: Sequence[Any], *, key: str | None = None) -> None:
        """Add to the history. A repeat with the same `key` within seven days adds nothing."""
        return self._run(self._ops.append(messages, key))

    def history(self) -> list[Any]:
        """Return the messages as they were first given."""
        return self._run(self._ops.history())

    def prompt_at(self, turn: int) -> Prompt:
        """Return the `Prompt` of an earlier turn."""
        return self._run(self._ops.prompt_at(turn))

    def handle_tool_calls(self, reply: Any) -> list[Any]:
        """Answer a reply's calls to ClawVM's tools, and its repeated calls to reusable ones.

        You run the rest.
        """
        return self._run(self._ops.handle_tool_calls(reply))

    def report_usage(self, usage: Any) -> None:
        """Correct later counts with a reply's usage, or its input tokens."""
        return self._run(self._ops.report_usage(usage))

    def report_error(self, error: Any) -> bool:
        """Report the provider's refusal, and return True if assembling again will mend it."""
        return self._run(self._ops.report_error(error))

    def recall(self, query: str, *, limit: int = 10) -> Recall:
        """Search the session's history, memory and remembered sessions, and return a `Recall`.

        Of a long query, the 32 rarest terms are used.
        """
        return self._run(self._ops.recall(query, limit))

    @contextmanager
    def stage(
        self, scope: ScopeKind = "session", *, key: str | None = None
    ) -> Iterator[Transaction]:
        """Open a `Transaction` for the next `assemble`, `compact`, `reset` or `close` to commit."""
        with collecting(scope, self._ops.memory("session"), key) as (transaction, writes):
            yield transaction
        self._run(staging.stage(self._ops, scope, writes, key))

    def compact(self) -> tuple[Rejection, ...]:
        """Make the next turn repack.

        Like `reset` and `close`, it returns the `Rejection`s since the last turn.
        """
        return self._run(self._ops.compact())

    def reset(self) -> tuple[Rejection, ...]:
        """Hide the conversation so far from the model. System messages and memory stay."""
        return self._run(self._ops.reset())

    def close(self) -> tuple[Rejection, ...]:
        """Mark the session as ended. Using it again reopens it."""
        return self._run(self._ops.close())


class ClawVM(Client[SyncEngine, Session, Memory]):
    """A client of one namespace. Make one and share it, as it is safe across threads and fork."""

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

    def export_user(self, id: str, *, speakers: Iterable[str] = ()) -> dict[str, Any]:
        """Return all that is stored about a user, as JSON data.

        A message with a `name` is withheld unless that is the user's id or one of `speakers`.
        """
        return self.engine.run(export_user(self.engine.context, id, speakers)).data

    def claim_session(
        self, id: str, *, user: str, guest: str | None = None, remember: bool | str = False
    ) -> bool:
        """Pass a session from `guest`, or from no user, to `user`, and return whether it moved."""
        context = self.engine.context
        return self.engine.run(claiming.claim_session(context, id, user, guest, remember))

    def erase_session(self, id: str) -> bool:
        """Delete a session and its subagents', and return whether there was one."""
        return self.engine.run(erasing.erase_session(self.engine.context, id))

    def erase_user(self, id: str) -> bool:
        """Delete a user's memory and sessions, and return whether there were any."""
        return self.engine.run(erasing.erase_user(self.engine.context, id))

    def close(self) -> None:
        """Close the connections, as a `with` block does. A later call reopens them."""
        self.engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
