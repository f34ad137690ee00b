"""Answering the model's calls to ClawVM's own tools."""

from __future__ import annotations

from collections.abc import Sequence

from clawvm.core.events import PagedIn
from clawvm.core.texts import fingerprint
from clawvm.formats.base import Call, Json, View
from clawvm.formats.plain import valid_unicode
from clawvm.resolutions.lines import parse_arguments
from clawvm.turn import refs
from clawvm.turn.pages import Pages
from clawvm.turn.reading import Answer, ToolError, read_page

# The results of one reply go out whole if they take at most half the room.
_SHARE_OF_ROOM = 0.45
_MOST_TOKENS = 16_000


def answer_reads(pages: Pages, calls: Sequence[Call], *, record: bool = True) -> list[Json]:
    turn = pages.transcript.turn
    room = turn.room if turn else pages.settings.limits(pages.transcript).tokens
    allowance = min(int(room * _SHARE_OF_ROOM) // len(calls), _MOST_TOKENS)
    results = []
    read: list[str] = []
    for call in calls:
        answer = _answer(pages, call, allowance)
        text = pages.fill(answer.template)
        results.append(pages.format.bare(View("tool", text, answers=call.id)))
        if answer.read and record:
            read += answer.read
            stored = {"template": answer.template, "attaches": answer.attaches}
            pages.draft.put(refs.answered(fingerprint(text)), stored)
    if read:
        pages.emit(PagedIn(pages=tuple(read)))
    return results


def _answer(pages: Pages, call: Call, allowance: int) -> Answer:
    try:
        arguments = valid_unicode(parse_arguments(call.arguments))
        if not arguments or not arguments.get("page"):
            raise ToolError("error", 'give a page, as in {"page": "m12"}')
        return read_page(pages, arguments, allowance)
    except ToolError as error:
        return Answer([str(error)])
    except RecursionError:
        return Answer([str(ToolError("error", "the arguments are nested too deeply"))])
