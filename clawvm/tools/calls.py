"""Answers the model's calls to ClawVM's own tools."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, cast, get_args

from clawvm.core.events import PagedIn
from clawvm.core.pages import MAX_NAME_CHARS, Operation, ScopeKind
from clawvm.core.spans import Span
from clawvm.core.texts import fingerprint
from clawvm.formats.base import MESSAGE_TOKENS, Call
from clawvm.formats.plain import valid_unicode
from clawvm.memory.novelty import unseen_part
from clawvm.memory.writes import Write, owned_copy
from clawvm.search.index import Meaning
from clawvm.text.lines import parse_arguments
from clawvm.text.small_json import leaves
from clawvm.tools.reading import ToolError, read_matches, read_page
from clawvm.turn import refs
from clawvm.turn.markers import holds_omission_marker
from clawvm.turn.pages import Pages
from clawvm.turn.quotes import quotes_in
from clawvm.turn.said import Said

# The results of one reply go out whole if they take at most half the room.
_SHARE_OF_ROOM = 0.45
_MOST_TOKENS = 16_000
_REFUSAL_TOKENS = 25
_MARKER_REFUSED = (
    "nothing was saved, because the content holds a marker that stands for omitted text. "
    "Write the text itself; memory_read returns it unless it was erased"
)


def room_for_results(pages: Pages) -> int:
    """Return the tokens that ClawVM's results for one reply may take together."""
    turn = pages.transcript.turn
    return int(
        (turn.room if turn else pages.settings.limits(pages.transcript).tokens) * _SHARE_OF_ROOM
    )


def query_of(call: Call) -> str | None:
    """Returns what a `memory_read` call searches for, or None if it is no search."""
    arguments = arguments_of(call)
    return str(arguments["query"]) if arguments.get("query") and not arguments.get("page") else None


def answer_read(
    pages: Pages,
    call: Call,
    found: Sequence[Span],
    calls_left: int,
    spent: int,
    *,
    said: Sequence[Said] = (),
    record: bool = True,
    meaning: Meaning = "off",
) -> tuple[str, int]:
    """Returns a `memory_read` call's result and its tokens.

    If it is a search, that `found` these spans. Earlier calls of its reply have `spent` some room.
    What it shows of other sessions is in `said`.
    """
    left = room_for_results(pages) - spent
    allowance = min(left // calls_left, _MOST_TOKENS)
    arguments = arguments_of(call)
    if arguments.get("page"):
        answer = read_page(pages, arguments, allowance, said=said)
    elif arguments.get("query"):
        answer = read_matches(pages, found, allowance, said=said, meaning=meaning)
    else:
        raise ToolError("error", 'give a page, as in {"page": "m12"}, or a query')
    text = pages.fill(answer.template)
    tokens = pages.count(text) + MESSAGE_TOKENS
    if spent and tokens > left - _REFUSAL_TOKENS * (calls_left - 1):
        raise ToolError("error", "no room for this many reads at once; ask again")
    if record:
        stored = {"template": answer.template, "attaches": answer.attaches}
        pages.draft.put(refs.answered(fingerprint(text)), stored)
        for quote in quotes_in(answer.template):
            if quote.revision in pages.copies:
                pages.draft.put(quote.revision, pages.copies[quote.revision])
        pages.changes.emit(PagedIn(pages=answer.read))
    return text, tokens


def parse_write(pages: Pages, call: Call, *, in_session: bool = True) -> Write:
    """Return the write that a `memory_write` call asks for. One not `in_session` needs a user."""
    given = {key: value for key, value in arguments_of(call).items() if value not in (None, "")}
    page, op, scope = given.get("page"), given.get("op", "append"), given.get("scope")
    if not isinstance(page, str) or len(page) > MAX_NAME_CHARS:
        raise ToolError("error", "give the page a short name")
    if op not in get_args(Operation) or scope not in (None, *get_args(ScopeKind)):
        raise ToolError("error", "op or scope is not one of the listed values")
    # The model knows pages by their labels, as in user:notes.
    prefix, _, rest = page.partition(":")
    if rest and prefix in get_args(ScopeKind) and scope in (None, prefix):
        scope, page = prefix, rest
    if scope is None:
        own: list[ScopeKind] = [kind for kind in pages.drafts if kind != "shared"]
        if not in_session:
            own.remove("session")
        holders = [kind for kind in own if pages.memory[kind].table.live(page)]
        scope = holders[0] if holders else own[0] if given.get("type") == "plan" else own[-1]
    content, version = given.get("content"), given.get("version")
    row = pages.memory[scope].table.live(page) if scope in pages.memory else None
    if isinstance(content, str) and (op == "merge" or (row and row.is_object)):
        content = valid_unicode(parse_arguments(content)) or content
    if op != "archive" and any(holds_omission_marker(str(v)) for _, v in leaves(content)):
        raise ToolError("error", _MARKER_REFUSED)
    return Write(
        op="merge" if op == "append" and isinstance(content, dict) else op,
        page=page,
        content=None if op == "archive" else owned_copy(content),
        type=given.get("type"),
        # Models fill optional numbers with 0, and quote them.
        version=int(str(version)[:18]) or None if str(version).isdecimal() else version,
        sources=given.get("sources", ()),
        scope=cast(ScopeKind, scope),
        user=pages.settings.user,
        session=pages.settings.session if in_session else None,
        by="model",
    )


def repeated_appends(pages: Pages, calls: Mapping[int, Call]) -> dict[int, Write]:
    """Find the appends of one reply that together only repeat the end of their page.

    Taken one at a time, those of a reply that is handled twice would look like facts changing back.
    """
    by_page: defaultdict[tuple[ScopeKind, str], dict[int, Write]] = defaultdict(dict)
    for index, call in calls.items():
        with suppress(ToolError):
            write = parse_write(pages, call)
            by_page[write.scope, write.page][index] = write
    repeated: dict[int, Write] = {}
    for (scope, page), writes in by_page.items():
        row = pages.memory[scope].table.live(page) if scope in pages.memory else None
        if len(writes) < 2 or not row or row.is_object or row.head.pin == "hard":
            continue
        texts = [
            write.content
            for write in writes.values()
            if write.op == "append" and write.type in (None, row.head.type)
            if isinstance(write.content, str)
        ]
        if len(texts) == len(writes):
            current = str(pages.memory[scope].get(page))
            repeated |= {} if unseen_part(current, "\n".join(texts)) else writes
    return repeated


def arguments_of(call: Call) -> dict[str, Any]:
    try:
        arguments: dict[str, Any] = valid_unicode(parse_arguments(call.arguments)) or {}
    except RecursionError:
        raise ToolError("error", "the arguments are nested too deeply") from None
    return arguments
