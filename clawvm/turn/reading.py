"""`memory_read` of a page: as many of the asked-for lines as fit, and how to read on."""

from __future__ import annotations

from typing import Any, NamedTuple

from clawvm.core.pages import message_id, message_number
from clawvm.resolutions.lines import Lines
from clawvm.turn.forms import media_kinds
from clawvm.turn.pages import Pages, readable
from clawvm.turn.quotes import Quote, Template

_MOST_CHARS_PER_TOKEN = 8
_FRAME_TOKENS = 60


class ToolError(Exception):
    """A mistake in the model's call. It is told, and the agent goes on."""

    def __init__(self, status: str, message: str) -> None:
        super().__init__(f"[ClawVM {status}: {message}]")


class Answer(NamedTuple):
    template: Template
    read: tuple[str, ...] = ()
    attaches: int = 0


def read_page(pages: Pages, arguments: dict[str, Any], allowance: int) -> Answer:
    name = str(arguments["page"]).strip()
    page = _visible_page(pages, name)
    view = pages.message(page).view
    row = pages.transcript.row(page) if view.role == "tool" else None
    about = f"{view.role}{f' {row.tool}' if row and row.tool else ''}"
    if view.media:
        about += f", with {media_kinds(view)}, shown next if there is room"
    template = _excerpt(
        pages, Quote(message_id(page), "", 0, 0), readable(view), about, arguments, allowance
    )
    return Answer(template, (message_id(page),), page if view.media else 0)


def _visible_page(pages: Pages, name: str) -> int:
    transcript = pages.transcript
    page, visible = message_number(name.lower()), transcript.visible
    if page and page in visible:
        return page
    if page and page in transcript.branch:
        raise ToolError("denied", f"{name} is from before a reset")
    known = f"Pages run from m{visible.first} to m{visible.last}; name one" if visible.runs else ""
    raise ToolError("no_match", f"there is no page {name[:80]!r}. {known}".strip())


def _excerpt(
    pages: Pages, source: Quote, text: str, about: str, arguments: dict[str, Any], allowance: int
) -> Template:
    lines = Lines(text)
    if not text:
        return [f"[{source.page} ({about}) has no text]"]
    first = max(1, _line_number(arguments, "start") or 1)
    wanted = min(_line_number(arguments, "end") or len(lines), len(lines))
    if first > wanted:
        raise ToolError("error", f"no such lines; {source.page} has lines 1-{len(lines)}")
    allowance = max(1, allowance - _FRAME_TOKENS)
    chars = allowance * _MOST_CHARS_PER_TOKEN
    while True:
        last = min(wanted, max(first, lines.at(lines.start(first) + chars) - 1))
        excerpt = lines.slice(first, last)
        tokens = pages.count(excerpt)
        if tokens <= allowance or last == first:
            break
        chars = int(len(excerpt) * allowance / tokens * 0.98)
    template: list[str | Quote] = [
        f"[{source.page} ({about}), lines {first}-{last} of {len(lines)}]\n",
        source._replace(start=lines.start(first), end=lines.end(last)),
    ]
    if last < wanted:
        template.append(f'\n[More: memory_read(page="{source.page}", start={last + 1})]')
    return template


def _line_number(arguments: dict[str, Any], key: str) -> int | None:
    value = arguments.get(key)
    try:
        return None if value in (None, "") else int(value)
    except (TypeError, ValueError, OverflowError):
        raise ToolError("error", f"{key} must be a line number") from None
