"""Rounds that a proxy held with the model, of which its client saw only one reply.

The session stores what the model saw. Each later history from the client has that one reply in the
rounds' place, and gets them back if it comes from the same caller.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import islice, takewhile
from typing import Any, NamedTuple

from clawvm.core.events import RoundsHidden
from clawvm.core.texts import fingerprint
from clawvm.formats.base import Format, Json
from clawvm.formats.messages import History, accept_all
from clawvm.formats.plain import plain
from clawvm.proxy.callers import Caller
from clawvm.turn import refs
from clawvm.turn.ingest.align import align
from clawvm.turn.ingest.history import ingest_history, leading_system
from clawvm.turn.ingest.last_input import LastInput
from clawvm.turn.ingest.recent_calls import signature
from clawvm.turn.pages import Pages
from clawvm.turn.slots import Slots


class Unfolded(NamedTuple):
    history: History
    continues: bool
    """Whether the session holds all before their last reply, and no message that they lack."""
    covers: bool
    """Whether they have a reply, and every message of the session's history."""


def gist(format: Format, messages: Sequence[Json]) -> str:
    """The same however a client respells a reply, or trims it down to its text and calls."""
    views = [message.view for message in accept_all(format, messages)]
    return fingerprint(
        [["".join(v.text.split()), [[c.id, signature(c)] for c in v.calls]] for v in views]
    )


def asked(messages: Sequence[Any]) -> list[Any]:
    """The texts of the user's messages, whether spelled as strings or as blocks."""
    texts = []
    for content in (m.get("content") for m in messages if role_of(m) == "user"):
        if isinstance(content, list):
            texts += [block.get("text") for block in content if isinstance(block, dict)]
        else:
            texts.append(content)
    return [text for text in texts if text]


def conversation(messages: Sequence[Any]) -> Sequence[Any]:
    """Without the leading system messages, which may differ from turn to turn."""
    leading = takewhile(lambda m: role_of(m) in ("system", "developer"), messages)
    return messages[len(list(leading)) :]


def role_of(message: Any) -> Any:
    return message.get("role") if isinstance(message, dict) else None


class Accepted:
    """A decision may run several times, and a long history is slow to check."""

    def __init__(self, system: Any) -> None:
        self._system, self._latest = system, History()

    def of(self, pages: Pages, messages: list[Json]) -> History:
        if not self._latest.format or messages != self._latest.originals:
            last = pages.caches.of(LastInput)
            self._latest = last.accept_history(pages.format, messages, self._system)
        return self._latest


def unfold(pages: Pages, given: list[Json], accepted: Accepted, caller: Caller | None) -> Unfolded:
    """The history with the rounds that were held for it. With no `caller`, anyone's count."""
    pages.require_format()
    start = len(given) - len(conversation(given))
    rounds = list(pages.transcript.rounds)
    pages.draft.require(ref(r.pages[0]) for r in rounds for ref in (refs.shown, refs.made_for))
    if caller:
        rounds = _held_for(pages, rounds, caller, given[start:])
    # A window keeps the stored history before it, and so would keep another's rounds.
    may_slide = len(rounds) == len(pages.transcript.rounds)
    rounds = _answered_by(pages, rounds, given[start:])
    while True:
        messages = list(given)
        for each in reversed(rounds):
            pieces = [plain(pages.message(page).original) for page in each.pages]
            messages[start + each.index : start + each.index + 1] = pages.format.join(pieces)
        history = accepted.of(pages, messages)._replace(may_slide=may_slide)
        system = leading_system(history.messages)
        body = history.messages[len(system) :]
        aligned = align(pages, system, body, may_slide)
        # Rounds after an edit answered another history.
        still = [each for each in rounds if aligned.kept and each.pages[-1] <= aligned.kept[-1]]
        if still == rounds:
            # A window lacks the start of the history, so it proves no right to the session.
            kept = [] if aligned.resumes_after else aligned.kept
            replies = (at for at in reversed(range(len(body))) if body[at].view.role == "assistant")
            # A request that failed leaves its messages, which another chat must not inherit.
            left = pages.transcript.branch.after(kept[-1]).first if kept else 0
            whole = bool(kept) and (not left or pages.transcript.row(left).role == "assistant")
            last = next(replies, len(body))
            covers = bool(kept) and not left and last < len(body)
            return Unfolded(history, whole and len(kept) >= last, covers)
        rounds = still


def holds_only_history(pages: Pages) -> bool:
    """Whether a request that has the session's history has all that the session could show it."""
    memory = pages.draft.table.memory
    return _is_linear(pages) and not (pages.transcript.rounds or memory.rows or memory.stages)


def hide(
    pages: Pages,
    before: Sequence[Json],
    rounds: list[Json],
    system: Any,
    seen: list[Json],
    caller: Caller,
) -> None:
    """Store the rounds that followed `before`. `seen` is the client's history, with their reply."""
    format, transcript = pages.format, pages.transcript
    history = pages.caches.of(LastInput).accept_history(format, [*before, *rounds], system)
    ingest_history(pages, Slots(pages), history)
    hidden = tuple(islice(reversed(transcript.branch), len(list(format.split(rounds)))))[::-1]
    pages.changes.emit_exclusive(RoundsHidden(pages=hidden, index=len(conversation(seen)) - 1))
    pages.draft.put(refs.shown(hidden[0]), gist(format, seen[-1:]))
    pages.draft.put(refs.made_for(hidden[0]), _origin(pages, caller))


def _origin(pages: Pages, caller: Caller) -> Json:
    return {"caller": caller.digest(pages.settings.session), "system": fingerprint(caller.system)}


def _is_linear(pages: Pages) -> bool:
    """Whether no request has ever departed from the session's history."""
    return len(pages.transcript.branch) == pages.transcript.next_page - 1


def _held_for(
    pages: Pages, rounds: list[RoundsHidden], caller: Caller, messages: Sequence[Json]
) -> list[RoundsHidden]:
    """The rounds that are this caller's. They may quote the system text, so that counts too."""
    if not rounds:
        return []
    own = _origin(pages, caller)

    def is_theirs(each: RoundsHidden) -> bool:
        origin = pages.draft.text(refs.made_for(each.pages[0])) or own
        if origin == own or origin["caller"] != own["caller"]:
            return origin == own
        # A second chat would have branched the session, so this one's system text has changed.
        went_on = any(role_of(m) == "assistant" for m in messages[each.index + 1 :])
        return went_on and _is_linear(pages)

    return list(takewhile(is_theirs, rounds))


def _answered_by(
    pages: Pages, rounds: list[RoundsHidden], messages: Sequence[Json]
) -> list[RoundsHidden]:
    """The rounds whose reply is among the messages, each with the index that it has there."""
    gist_at = cache(lambda at: gist(pages.format, [messages[at]]))
    found: list[RoundsHidden] = []
    end = len(messages)
    for each in reversed(rounds):
        # In a sliding window the reply moves up, for as long as the window reaches back to it.
        since = len(pages.transcript.branch.after(each.pages[-1]))
        earliest = max(0, each.index - since - 2) if since < 2 * len(messages) else each.index
        shown = pages.draft.text(refs.shown(each.pages[0]))
        for at in range(min(each.index, end - 1), earliest - 1, -1):
            if role_of(messages[at]) == "assistant" and gist_at(at) == shown:
                found.append(replace(each, index=at))
                end = at
                break
    pages.prefetch(page for each in found for page in each.pages)
    return found[::-1]
