"""Lets a client go on from the id of a response that took memory rounds.

The provider holds each round as a response of its own. A stream gave the client the first one's
id, and the last may hold calls of ours, for which the provider wants outputs.
"""

from __future__ import annotations

import json
from collections.abc import Collection
from functools import partial
from typing import Any

from clawvm.core.errors import StoreUnavailableError
from clawvm.core.texts import fingerprint
from clawvm.engine.engine import AsyncEngine
from clawvm.engine.outage.session import Degraded
from clawvm.engine.session import SessionOps
from clawvm.formats.base import Json
from clawvm.formats.responses_items import FUNCTION, bare_output
from clawvm.proxy import wire
from clawvm.proxy.dialects import RESPONSES
from clawvm.proxy.dialects.base import Continuation
from clawvm.proxy.request import ProxyRequest
from clawvm.store import forwards, waiting
from clawvm.store.effects import Op
from clawvm.store.outage import is_outage, unless_down
from clawvm.turn.pages import Pages

_NO_RESULT = "This call has no result."


class Continuations:
    """The continuations of one request's caller."""

    def __init__(self, engine: AsyncEngine, request: ProxyRequest) -> None:
        self._engine, self._request = engine, request
        self.degraded: Degraded | None = None
        """The request's mark, if Redis could not say where its id leads."""

    def leave(self, session: str, given_id: str | None, held: Continuation) -> Op[None]:
        """Note where the client's id leads, unless the provider would take it as it is."""
        given_id = given_id or held.id
        if given_id == held.id and not held.calls:
            return
        log = self._engine.log
        key, link = yield from self._keys(given_id)
        yield from forwards.put(log, key, wire.encode(list(held)))
        if held.calls:
            yield from waiting.put_lasting(log, self._open(session).scope, link)

    def resumed(self) -> Op[Json | None]:
        """Return the request as the provider needs it, or None if it is right as it is."""
        if self._request.on_outage == "fail":
            return (yield from self._resumed())
        try:
            return (yield from unless_down(self._engine.log, self._resumed()))
        except StoreUnavailableError as error:
            if not is_outage(error):
                raise
        self.degraded = Degraded()
        self.degraded.report(self._engine.namespace)
        return None

    def _resumed(self) -> Op[Json | None]:
        body, log = self._request.body, self._engine.log
        given_id, items = body.get("previous_response_id"), body.get("input") or []
        if not isinstance(given_id, str) or not isinstance(items, str | list):
            return None
        key, link = yield from self._keys(given_id)
        if not (stored := (yield from forwards.get(log, key))):
            return None
        held, results = Continuation(*json.loads(stored)), {}
        if held.calls and (name := (yield from waiting.sole_sessions(log, [link]))[0]):
            results = yield from self._open(name).decide(partial(_results, calls=held.calls))
        outputs = [bare_output(FUNCTION, c, results.get(c, _NO_RESULT)) for c in held.calls]
        body = RESPONSES.prepared(body | {"input": items})
        return body | {"previous_response_id": held.id, "input": outputs + body["input"]}

    def _open(self, name: str) -> SessionOps:
        return self._engine.session(name, user=self._request.user, format=RESPONSES.format.name)

    def _keys(self, given_id: str) -> Op[tuple[str, str]]:
        """Name the forward, and the link to the session, which only the same caller can follow."""
        namespace, request = self._engine.namespace, self._request
        digest = fingerprint([given_id])
        own = fingerprint([given_id, request.token_digest, request.user])
        partitions = yield from self._engine.log.partitions()
        partition = partitions[int(digest, 16) % len(partitions)]
        return partition.forward(namespace, digest), partition.waiting(namespace, own)


def _results(pages: Pages, calls: Collection[str]) -> dict[Any, str]:
    """Find the text of the latest hidden results of these calls."""
    for rounds in reversed(list(pages.transcript.rounds)):
        pages.prefetch(rounds.pages)
        views = [pages.message(page).view for page in rounds.pages]
        if found := {view.answers: view.text for view in views if view.answers in calls}:
            return found
    return {}
