"""Sends one round to the provider, again and again until it is answered or cannot be mended."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from clawvm.core.errors import BudgetError
from clawvm.core.texts import fingerprint
from clawvm.engine.engine import AsyncEngine
from clawvm.engine.model_call import ModelCall
from clawvm.formats.base import Json
from clawvm.formats.reports import overflow_in
from clawvm.proxy import resumption, wire
from clawvm.proxy.additions import Additions, Experience, Trial
from clawvm.proxy.dialects.base import Dialect
from clawvm.proxy.failures import Failure
from clawvm.proxy.request import ProxyRequest
from clawvm.proxy.session import ProxiedSession
from clawvm.proxy.transport import Transport

_log = logging.getLogger("clawvm.proxy")
_EXPERIENCE = Experience()


class Received(NamedTuple):
    """The provider's response to one round."""

    status: int
    headers: wire.Headers
    body: bytes
    """What the client has not had of it yet."""
    answer: Json | None
    """None if the round failed."""
    failure: Failure | None = None
    """How it failed, if it can still be asked for again."""
    error_event: wire.ServerEvent | None = None
    """The event that ended its stream, if the client has not had it."""


class Attempt(NamedTuple):
    """One call to the provider."""

    body: bytes
    added: Additions


class Rounds:
    """Sends the rounds of one request."""

    def __init__(
        self,
        engine: AsyncEngine,
        dialect: Dialect,
        request: ProxyRequest,
        session: ProxiedSession,
        transport: Transport,
        *,
        url: str,
        memory_tools: bool,
        budget_may_grow: bool,
    ) -> None:
        self._run, self._dialect, self._request = engine.run, dialect, request
        self._session, self._transport = session, transport
        self._body = dialect.prepared(request.body)
        wanted = Additions.ALL if memory_tools else ~Additions.TOOLS
        if dialect.with_usage(self._body) == self._body:
            wanted &= ~Additions.USAGE
        # A refusal may be of our tools beside one option, which says nothing of other requests.
        options = fingerprint(sorted(request.body))
        self._trial = Trial(_EXPERIENCE, (url, dialect.path, request.model, options), wanted)
        self._budget_may_grow = budget_may_grow
        self._rounds = 0

    async def send(self, call: Callable[[Attempt], Awaitable[Received]], *, last: bool) -> Received:
        """Hold one round. `last` keeps the model from calling our tools."""
        mending, mended = ModelCall(self._session), False
        self._rounds += 1
        while True:
            attempt = await self._next_attempt(last)
            received = await call(attempt)
            if not (failure := received.failure):
                if received.answer and (blamed := self._trial.accepted(attempt.added)):
                    what = str(blamed.name).lower().replace("|", " and ")
                    _log.info("%r refuses our %s, so goes without.", self._request.model, what)
                return received
            if self._resumes:
                return received  # Any other request would be refused for being another.
            if await self._run(mending.refused(failure.error)):
                mended = True
            elif not self._try_without(attempt.added, failure, mended=mended):
                return received

    def _try_without(self, added: Additions, failure: Failure, *, mended: bool) -> bool:
        if overflow_in(failure.error):
            # Where no history can make room, our tools can.
            if (mended and self._rounds == 1) or Additions.TOOLS not in added:
                return False
            self._trial.drop_tools()
            self._session.forget_rounds()
        elif self._rounds > 1 and Additions.TOOLS in added and failure.is_refusal:
            # The first round was accepted, so the cause is in the rounds.
            self._trial.drop_tools()
            self._session.forget_rounds()
        else:
            return self._trial.try_without(added, failure)
        return True

    @property
    def _resumes(self) -> bool:
        return self._rounds == 1 and resumption.resumes(self._body)

    async def _next_attempt(self, last: bool) -> Attempt:
        if self._resumes:
            return await self._resumed()
        self._session.will_retry = self._budget_may_grow or Additions.TOOLS in self._trial.allowed
        try:
            return await self._fitted(last)
        except BudgetError as error:
            if self._budget_may_grow:
                # Nobody asked for this budget, so it is for the provider to say what is too long.
                self._session.raise_budget(error.shortfall)
            elif Additions.TOOLS in self._trial.allowed:
                self._trial.drop_tools()  # The floors may fit without them.
            else:
                raise
        self._session.will_retry = False
        return await self._fitted(last)

    async def _fitted(self, last: bool) -> Attempt:
        body, allowed, session = self._body, self._trial.allowed, self._session
        body = resumption.spent(body) if resumption.resumes(body) else body
        turn = session.assemble(body.get("tools"), self._request.model, allowed)
        prompt = await self._transport.measure(self._run(turn))
        if session.goes_as_it_came:
            return Attempt(self._request.raw, Additions.NONE)
        added, body = session.added, body | prompt.request
        if Additions.USAGE in allowed and (asking := self._dialect.with_usage(body)) != body:
            added, body = added | Additions.USAGE, asking
        if last and Additions.TOOLS in added:
            body |= self._without_our_tools()
        return Attempt(wire.encode(body), added)

    async def _resumed(self) -> Attempt:
        """Repeat the paused request. Fitting it anew would make it another."""
        paused = await self._run(self._session.paused_request(self._body.get("tools")))
        if not paused:
            return Attempt(self._request.raw, Additions.NONE)
        messages = resumption.messages_after(paused.messages, self._request.body["messages"])
        body = self._body | paused.request | {"messages": messages}
        return Attempt(wire.encode(body), self._session.added)

    def _without_our_tools(self) -> Json:
        """Return the changes to a request that keep the model from calling our tools."""
        if self._dialect.requires_call(self._body) and self._body.get("tools"):
            return {"tools": self._body["tools"]}
        return {"tool_choice": self._dialect.no_tools}
