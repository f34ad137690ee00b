"""Turns a session's messages into the documents that an index is given."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from clawvm.core.pages import message_id
from clawvm.core.spans import SpanScope
from clawvm.formats.base import Call, Format, Json, View
from clawvm.formats.plain import valid_text, valid_unicode
from clawvm.harnesses import call_facts
from clawvm.search.index import Document
from clawvm.text.labels import labels_in
from clawvm.text.lines import spell_call
from clawvm.turn.own_tools import OWN_TOOL_NAMES
from clawvm.turn.pages import readable


def view_of(format: Format, original: Json) -> View:
    """Read a stored message, without the counting and the caches of a `Message`."""
    return format.view(format.outgoing(valid_unicode(original))[0])


def message_documents(
    format: Format, originals: Mapping[int, Json | None], session: str = ""
) -> Iterator[Document]:
    """Yield a document for each message, in order. One that is None gets no text.

    Name the `session` if others are to find them. They do not find its system messages, or what
    its memory tools answered, which may be a copy of another session's text.
    """
    scope: SpanScope = "remembered" if session else "history"
    calls: dict[str | None, Call] = {}
    for page, original in originals.items():
        text, title = None, ""
        if original is not None:
            view = view_of(format, original)
            call = calls.pop(view.answers, None)
            if view.role in ("user", "assistant"):
                calls = {each.id: each for each in view.calls}
            if call and call.name not in OWN_TOOL_NAMES:
                title = valid_text(call_facts(call.name, call.arguments).title)
            ours = call and call.name.endswith(tuple(OWN_TOOL_NAMES))  # MCP clients add a prefix.
            if not (session and (ours or view.role == "system")):
                text = searchable(view)
        yield Document(scope, message_id(page), "", text, title, session)


def is_shared(view: View) -> bool:
    """Tell whether other sessions may be shown a message.

    A result that opens with our labels is a copy of other pages, which their erasure would miss.
    """
    return view.role != "system" and not (view.role == "tool" and labels_in(view.text[:500]))


def searchable(view: View) -> str | None:
    """Return a message's text with our own calls blanked, so that a search does not find itself.

    Blanks keep the offsets that the rest has in the text that `memory_read` returns.
    """
    text = whole = readable(view)
    for call in view.calls:
        if call.name.endswith(tuple(OWN_TOOL_NAMES)):
            spelled = valid_text(spell_call(call.name, call.arguments))
            before, _, after = text.rpartition(spelled)
            text = f"{before}{' ' * len(spelled)}{after}"
    return (text if text == whole else text.rstrip()) or None
