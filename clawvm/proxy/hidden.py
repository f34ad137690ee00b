"""Rounds that the proxy held with the model, of which its client saw only one reply.

The session stores what the model saw. Each later history from the client has that one reply in the
rounds' place, and gets them back if it comes from the same caller.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import islice, takewhile

from clawvm.core.events import RoundsHidden
from clawvm.core.layout import Edit
from clawvm.core.texts import fingerprint
from clawvm.formats.base import Json
from clawvm.formats.messages import History, accept_all
from clawvm.formats.plain import plain
from clawvm.proxy.callers import Sender
from clawvm.proxy.conversation import Conversation, gist
from clawvm.turn import refs
from clawvm.turn.ingest.history import ingest_history
from clawvm.turn.own_tools import OWN_TOOL_NAMES
from clawvm.turn.pages import Pages
from clawvm.turn.slots import Slots


def hide(
    pages: Pages, history: History, rounds: Sequence[Json], seen: Conversation, sender: Sender
) -> None:
    """Store a history that ends in these rounds. `seen` is the client's, ending in their reply."""
    format, transcript = pages.format, pages.transcript
    ingest_history(pages, Slots(pages), history)
    hidden = tuple(islice(reversed(transcript.branch), len(list(format.split(rounds)))))[::-1]
    index = next(seen.replies()).start
    pages.changes.emit_exclusive(RoundsHidden(pages=hidden, index=index))
    pages.draft.put(refs.shown(hidden[0]), gist(format, seen.reply_at(index)))
    pages.draft.put(refs.made_for(hidden[0]), _origin(pages, sender))


def rounds_of(pages: Pages, given: Conversation, sender: Sender | None) -> list[RoundsHidden]:
    """List the stored rounds that are this sender's, or with no sender all of them."""
    rounds = list(pages.transcript.rounds)
    pages.draft.require(ref(r.pages[0]) for r in rounds for ref in (refs.shown, refs.made_for))
    if not rounds or not sender:
        return rounds
    # Rounds may quote the system text, so that must be the same too.
    own = _origin(pages, sender)

    def is_theirs(each: RoundsHidden) -> bool:
        origin = pages.draft.text(refs.made_for(each.pages[0])) or own
        if origin == own or origin["caller"] != own["caller"]:
            return origin == own
        # A second chat would have branched the session, so this one's system text has changed.
        return any(given.replies(each.index + 1)) and _is_linear(pages)

    return list(takewhile(is_theirs, rounds))


def shown_in(pages: Pages, given: Conversation, rounds: list[RoundsHidden]) -> list[RoundsHidden]:
    """Keep the rounds whose reply is in the conversation, each with the index that it has there."""
    if not rounds:
        return []

    @cache
    def gist_at(at: int, exact_ids: bool = False) -> str | None:
        return (
            gist(pages.format, reply, exact_ids=exact_ids)
            if (reply := given.reply_at(at))
            else None
        )

    found: list[RoundsHidden] = []
    end = len(given.body)
    for each in reversed(rounds):
        # In a sliding window the reply moves up, for as long as the window reaches back to it.
        since = len(pages.transcript.branch.after(each.pages[-1]))
        earliest = max(0, each.index - since - 2) if since < 2 * len(given.body) else each.index
        shown = pages.draft.text(refs.shown(each.pages[0]))
        for at in range(min(each.index, end - 1), earliest - 1, -1):
            # Format 1 took the ids of calls as they were spelled.
            if shown and (gist_at(at) == shown or gist_at(at, exact_ids=True) == shown):
                found.append(replace(each, index=at))
                end = at
                break
    pages.prefetch(page for each in found for page in each.pages)
    return found[::-1]


def put_back(pages: Pages, given: Conversation, rounds: Sequence[RoundsHidden]) -> list[Json]:
    """Return the client's messages with these rounds in place of their replies."""
    body = list(given.body)
    for each in reversed(rounds):
        pieces = [plain(pages.message(page).original) for page in each.pages]
        reply = given.reply_at(each.index)
        end = each.index + len(reply)
        _restore_ids(pages, each, reply, body, end)
        body[each.index : end] = pages.format.join(pieces)
    return given.leading + body


def _restore_ids(
    pages: Pages, rounds: RoundsHidden, reply: list[Json], body: list[Json], start: int
) -> None:
    """Make the results from `start` on name the stored calls, if the client respelled their ids."""
    format = pages.format
    made = (call for page in rounds.pages for call in pages.message(page).view.calls)
    kept = [call for piece in accept_all(format, reply) for call in piece.view.calls]
    theirs = [call for call in made if call.name not in OWN_TOOL_NAMES]
    stored = {given.id: call.id for given, call in zip(kept, theirs, strict=False)}
    if all(given == id_ for given, id_ in stored.items()):
        return
    for at in takewhile(lambda at: not format.reply_length(body, at), range(start, len(body))):
        pieces = [
            format.edited(piece.original, Edit(ids=(stored[piece.view.answers],)))
            if piece.view.answers in stored
            else piece.original
            for piece in accept_all(format, [body[at]])
        ]
        (body[at],) = format.join(pieces)


def holds_only_history(pages: Pages) -> bool:
    """Tell whether the session could show a request nothing but the history that it has."""
    memory = pages.draft.table.memory
    return _is_linear(pages) and not (pages.transcript.rounds or memory.rows or memory.stages)


def _origin(pages: Pages, sender: Sender) -> Json:
    return {"caller": sender.digest(pages.settings.session), "system": fingerprint(sender.system)}


def _is_linear(pages: Pages) -> bool:
    """Tell whether no request has ever departed from the session's history."""
    return len(pages.transcript.branch) == pages.transcript.next_page - 1
