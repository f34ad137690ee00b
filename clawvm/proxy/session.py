"""A proxied request's session: finding it, and keeping what the client does not see.

A session that nobody named waits in Redis under its last reply. One request can take it from there,
and only if no other session has had the same conversation. A named session is held by one caller.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
from uuid import uuid4

from clawvm.core.errors import AccessDeniedError, InvalidInputError, StoreUnavailableError
from clawvm.core.events import NameHeld, TurnTaken
from clawvm.core.pages import MAX_NAME_CHARS
from clawvm.core.texts import fingerprint
from clawvm.engine import model_tools
from clawvm.engine.session import SessionOps
from clawvm.formats.base import Call, Json
from clawvm.formats.messages import History
from clawvm.formats.plain import valid_text
from clawvm.proxy import hidden
from clawvm.proxy.callers import Caller
from clawvm.store import waiting
from clawvm.store.effects import Op
from clawvm.turn.pages import Pages
from clawvm.turn.render.prompt import Prompt


class Proxied:
    def __init__(
        self,
        open_session: Callable[[str], SessionOps],
        name: str | None,
        keys: Sequence[Any],
        messages: list[Json],
        system: Any,
        person: Sequence[Any] = (),
    ) -> None:
        """`keys` and `person` are whatever tells one caller from another."""
        self._open, self._name = open_session, name
        self._given, self._system = messages, system
        leading = messages[: len(messages) - len(hidden.conversation(messages))]
        self._caller = Caller(keys, person, [system, leading])
        self.session = open_session(f"proxy-{uuid4().hex}" if name is None else name)
        """This request's own handle, for all of its rounds."""
        self._accepted = hidden.Accepted(system)
        self._unfolded: History | None = None
        self._rounds: list[Json] = []
        self._turn: TurnTaken | None = None
        """The one that is upstream. Other requests may have taken later ones."""
        self._first_holder = False

    def begin(self) -> Op[None]:
        return self._find_unnamed() if self._name is None else self._find_named(self._name)

    def assemble(self, tools: Any, model: Any = None) -> Op[Prompt]:
        session = self.session
        session.serves_one_request = True
        checked = None if self._rounds else self._unfolded
        messages = checked or [*self._history, *self._rounds]
        # A model that has no valid name is the provider's to refuse.
        model = valid_text(model[:MAX_NAME_CHARS]) if isinstance(model, str) and model else None
        prompt = yield from session.assemble(messages, tools, self._system, model)
        self._turn = session.log.replica(session.scope).table.transcript.turn
        if not self._turn or self._turn.turn != prompt.turn:
            self._turn, _ = yield from session.layout_at(prompt.turn)
        return prompt

    def report_usage(self, answer: Json) -> Op[None]:
        return self.session.report_usage(answer, self._turn)

    def report_error(self, error: object) -> Op[bool]:
        return self.session.report_error(error, self._turn)

    def answer(self, reply: Json, calls: Sequence[Call]) -> Op[None]:
        """Keep a reply that the client will not see as it is, and the results of our calls."""
        self._rounds += [reply, *(yield from model_tools.run_calls(self.session, calls))]

    def end(self, shown: Json | None) -> Op[None]:
        """`shown` is the reply that the client gets, if any. It is paid for: nothing fails it."""
        seen = [*self._given, shown] if shown else self._given
        with suppress(StoreUnavailableError, InvalidInputError):
            if shown and self._rounds:
                rounds = self._history, self._rounds, self._system, seen, self._caller
                yield from self.session.decide(lambda pages: hidden.hide(pages, *rounds))
            if self._first_holder and not shown and not self._rounds:
                yield from self.session.decide(self._release)
            waits = self._name is None and (self._turn or self._unfolded)
            if waits and (links := (yield from self._links(seen))):
                yield from waiting.put(self.session.log, self.session.scope, links)

    @property
    def _history(self) -> Sequence[Json]:
        """The client's, with the rounds of its earlier requests."""
        return self._unfolded.originals if self._unfolded else self._given

    def _unfold(self, pages: Pages) -> hidden.Unfolded:
        return hidden.unfold(pages, self._given, self._accepted, self._caller)

    def _find_named(self, name: str) -> Op[None]:
        """The session of that name or, if it is another caller's, one beside it."""
        digests = self._caller.person_digest(name), self._caller.digest(name)
        names = [name, *(f"{name[: MAX_NAME_CHARS - 17]}~{digest[:16]}" for digest in digests)]
        for enter in (self._if_held, self._if_free):
            for each in dict.fromkeys(names):
                session = self.session if each == name else self._open(each)
                if history := (yield from session.decide(enter)):
                    self.session, self._unfolded = session, history
                    return
        raise AccessDeniedError(f"Session {name!r} is another caller's. Use another name.")

    def _holds(self, pages: Pages) -> bool:
        holder = pages.transcript.holder
        return holder is not None and holder.caller == self._caller.digest(pages.settings.session)

    def _if_held(self, pages: Pages) -> History | None:
        return self._unfold(pages).history if self._holds(pages) else None

    def _if_free(self, pages: Pages) -> History | None:
        """Take a session that nobody holds, or that this person and chat had under another key."""
        holder, name = pages.transcript.holder, pages.settings.session
        person = self._caller.person_digest(name)
        self._first_holder = holder is None
        if not self._holds(pages):
            if holder and not (holder.person == person and self._covers(pages)):
                return None
            pages.changes.emit_exclusive(NameHeld(person=person, caller=self._caller.digest(name)))
        return self._unfold(pages).history

    def _covers(self, pages: Pages) -> bool:
        return hidden.unfold(pages, self._given, self._accepted, None).covers

    def _release(self, pages: Pages) -> None:
        """A first request that failed, perhaps for a mistyped key, leaves the name free."""
        if self._holds(pages):
            pages.changes.emit_exclusive(NameHeld())

    def _find_unnamed(self) -> Op[None]:
        if not (links := (yield from self._links(self._given))):
            return
        same, any_ = yield from waiting.sole_sessions(self.session.log, links)
        replies = sum(hidden.role_of(message) == "assistant" for message in self._given)
        # Under other system text, an opening exchange could be anybody's.
        if not (name := same or (any_ if replies > 1 else None)):
            return

        def if_theirs(pages: Pages) -> History | None:
            history, continues, covers = self._unfold(pages)
            safe = same or (covers and hidden.holds_only_history(pages))
            return history if continues and safe else None

        session = self._open(name)
        history = yield from session.decide(if_theirs)
        if history and (yield from waiting.take(session.log, session.scope, links[-1])):
            self.session, self._unfolded = session, history

    def _links(self, messages: Sequence[Json]) -> Op[list[str]]:
        """One for this system text and one for any. A history without a reply has none.

        They go by the last reply and the user's words. The session shows whether the rest agrees.
        """
        format, said = self.session.settings.format, hidden.conversation(messages)
        ends = (at for at in range(len(said), 0, -1) if hidden.role_of(said[at - 1]) == "assistant")
        if not (end := next(ends, 0)):
            return []
        try:
            last = hidden.gist(format, said[max(0, end - 2) : end])
        except InvalidInputError:
            return []  # The turn will say which message is at fault.
        asked = hidden.asked(said[:end])
        digest = fingerprint([*self._caller.marks, format.name, end, last, asked])
        system = fingerprint([digest, *self._caller.system])
        partitions = yield from self.session.log.partitions()
        partition = partitions[int(digest, 16) % len(partitions)]
        return [partition.waiting(self.session.scope.namespace, each) for each in (system, digest)]
