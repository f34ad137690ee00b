"""Answers `memory_read` with as much of a page or a search as fits, and how to read on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from clawvm.core.errors import ClawVMError
from clawvm.core.pages import message_id, message_number
from clawvm.core.spans import Span, split_remembered
from clawvm.memory.contents import as_text
from clawvm.memory.sources import find_page
from clawvm.search.index import Meaning
from clawvm.text.labels import NEWLINE, Safe, json_string, label, spelled
from clawvm.text.lines import Lines
from clawvm.tools.other_sessions import quote_of
from clawvm.tools.recall import read_spans
from clawvm.turn.layout.block_maker import media_kinds
from clawvm.turn.pages import Pages, readable
from clawvm.turn.quotes import Quote, Template
from clawvm.turn.said import Said

_MOST_CHARS_PER_TOKEN = 8
_FRAME_TOKENS = 60
_MOST_HITS = 6
SPANS_PER_SEARCH = _MOST_HITS + 1
"""One more than is shown: it may be the user's request, or tell that more pages match."""


class ToolError(ClawVMError):
    """A mistake in the model's call. It is told, and the agent goes on."""

    def __init__(self, status: str, message: str) -> None:
        super().__init__(label("[ClawVM {}: {}]", status, message))
        self.status = status


class Answer(NamedTuple):
    """A `memory_read` result, with the pages that it quotes and the one whose media it shows."""

    template: Template
    read: tuple[str, ...] = ()
    attaches: int = 0


def read_page(
    pages: Pages,
    arguments: dict[str, Any],
    allowance: int,
    *,
    said: Sequence[Said] = (),
    outside: bool = False,
) -> Answer:
    """Quote as many of the asked-for lines of a page as fit the allowance.

    A reader that is `outside` the conversation is not sent the session's requests. If the page is
    another session's, `said` holds it and its neighbours.
    """
    name = str(arguments["page"])
    is_message = (message_number(name) or 0) in pages.transcript.branch
    found = None if is_message else find_page(name, pages.drafts)
    found = found if found and pages.sees(*found) else None
    if found:
        scope, id_ = found
        row, text = pages.memory[scope].table.rows[id_], as_text(pages.memory[scope].get(id_) or "")
        source = Span(scope, id_, row.head.ref, 0, len(text))
        about = f"{row.head.type}, version {row.version}"
        template = _excerpt(pages, source, text, about, arguments, allowance)
        return Answer(template, (source.name,))
    if elsewhere := split_remembered(name.strip()):
        return _read_remembered(pages, message_id(elsewhere[0]), said, arguments, allowance)
    page = _visible_page(pages, name.strip(), outside)
    view = pages.message(page).view
    tool = pages.transcript.row(page).tool if view.role == "tool" else ""
    about = f"{view.role} {tool}".strip()
    if view.media:
        shown = "not shown" if outside else "shown next if there is room"
        about += f", with {media_kinds(view)}, {shown}"
    text = readable(view)
    source = Span("history", message_id(page), "", 0, len(text))
    template = _excerpt(pages, source, text, about, arguments, allowance)
    return Answer(template, (source.name,), page if view.media else 0)


def read_matches(
    pages: Pages,
    spans: Sequence[Span],
    allowance: int,
    *,
    said: Sequence[Said] = (),
    outside: bool = False,
    meaning: Meaning = "off",
) -> Answer:
    """Quotes the best of the spans that a search found, but not the user's current request."""
    own = read_spans(pages, [s for s in spans if outside or s.message != pages.transcript.ask])
    texts = dict(own) | {each.span: each.text for each in said}
    about = {each.span: f" {each.who}, {each.date}" for each in said}
    found = [(span, texts[span]) for span in spans if span in texts]
    caveat = "; search by meaning failed, so try other words" if meaning == "failed" else ""
    if not found:
        raise ToolError("no_match", f"the search ran, and no page holds those words{caveat}")
    opening = label("[ClawVM ok: best matches first; read a page for more{}]", caveat)
    template: list[Safe | Quote] = [opening]
    read: list[str] = []
    allowance -= _FRAME_TOKENS // 2
    for span, text in found[:_MOST_HITS]:
        quote = quote_of(pages, span, text)
        line = max(1, len(Lines(text[: span.start + 1])))
        heading = label("\n[{}{}, from line {}]", spelled(quote.name), about.get(span, ""), line)
        allowance -= pages.count(heading + NEWLINE) + 2
        tokens = pages.count(pages.fill([quote]))
        if allowance < 0 and read:
            break
        if tokens <= allowance:
            allowance -= tokens
            template += [heading, NEWLINE, quote]
        else:
            template.append(heading)
        read.append(quote.name)
    if outside and len(found) > len(read):
        template.append(label("\n[More pages match: search again with other or rarer words]"))
    return Answer(template, tuple(read))


def _read_remembered(
    pages: Pages, page: str, said: Sequence[Said], arguments: dict[str, Any], allowance: int
) -> Answer:
    """Quote another session's message, between those of its neighbours that fit whole."""
    if not said or said[0].span.page != page:
        name = str(arguments["page"])[:80]
        raise ToolError("no_match", f"there is no page {name!r}. Search by query for its words")
    asked, *neighbours = said
    about = f"{asked.who}, {asked.date}"
    shown = {asked.span: _excerpt(pages, asked.span, asked.text, about, arguments, allowance)}
    allowance -= pages.count(pages.fill(shown[asked.span])) + _FRAME_TOKENS
    in_part = _line_number(arguments, "start") or _line_number(arguments, "end")
    for each in () if in_part else neighbours:
        if len(each.text) <= allowance * _MOST_CHARS_PER_TOKEN:
            heading = label("[{} ({}, {})]\n", each.span.name, each.who, str(each.date))
            quoted: Template = [heading, quote_of(pages, each.span, each.text)]
            if (tokens := pages.count(pages.fill(quoted)) + 2) <= allowance:
                shown[each.span], allowance = quoted, allowance - tokens
    order = sorted(shown, key=lambda span: message_number(span.page) or 0)
    template = [piece for span in order for piece in (NEWLINE, *shown[span])][1:]
    return Answer(template, tuple(span.name for span in order))


def _visible_page(pages: Pages, name: str, outside: bool) -> int:
    transcript = pages.transcript
    page, visible = message_number(name.lower()), transcript.visible
    if page and page in visible:
        return page
    if page and page in transcript.branch:
        raise ToolError("denied", f"{name} is from before a reset")
    if name in ("system", "tools") and not outside:
        raise ToolError("ok", f"{name} is whole in every request")
    known = f"Pages run from m{visible.first} to m{visible.last}; name one" if visible.runs else ""
    raise ToolError("no_match", f"there is no page {name[:80]!r}. {known}".strip())


def _excerpt(
    pages: Pages, source: Span, text: str, about: str, arguments: dict[str, Any], allowance: int
) -> Template:
    lines = Lines(text)
    if not text:
        return [label("[{} ({}) has no text]", spelled(source.name), about)]
    first = max(1, _line_number(arguments, "start") or 1)
    wanted = min(_line_number(arguments, "end") or len(lines), len(lines))
    if first > wanted:
        raise ToolError("error", f"no such lines; {spelled(source.name)} has lines 1-{len(lines)}")
    allowance = max(1, allowance - _FRAME_TOKENS - 2 * pages.count(json_string(source.name)))
    chars = allowance * _MOST_CHARS_PER_TOKEN
    while True:
        last = min(wanted, max(first, lines.at(lines.start(first) + chars) - 1))
        quote = quote_of(pages, source.at(lines.start(first), lines.end(last)), text)
        tokens = pages.count(pages.fill([quote]))
        if tokens <= allowance or last == first:
            break
        chars = int((quote.end - quote.start) * allowance / tokens * 0.98)
    name = spelled(source.name)
    heading = label("[{} ({}), lines {}-{} of {}]\n", name, about, first, last, len(lines))
    template: list[Safe | Quote] = [heading, quote]
    if last < wanted:
        more = "\n[More: memory_read(page={}, start={})]"
        template.append(label(more, json_string(source.name), last + 1))
    return template


def _line_number(arguments: dict[str, Any], key: str) -> int | None:
    value = arguments.get(key)
    try:
        return None if value in (None, "") else int(value)
    except (TypeError, ValueError, OverflowError):
        raise ToolError("error", f"{key} must be a line number") from None
