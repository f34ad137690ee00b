"""A namespace as Markdown for people: its current memory pages and its sessions' histories."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from clawvm.engine.engine import SyncEngine
from clawvm.engine.memory import MemoryOps
from clawvm.engine.session import as_owner
from clawvm.store.archive.reading import bring_back
from clawvm.turn.pages import Pages, readable
from clawvm.turn.slots import Slots

_ORDER = ("shared", "user", "session")


def markdown_blocks(engine: SyncEngine) -> Iterator[str]:
    """Yield the namespace as blocks of Markdown.

    Stored text is always inside code, so that none of it becomes a heading, a link or HTML.
    """
    run, context = engine.run, engine.context
    yield f"# Namespace {code(context.namespace)}\n"
    scopes = run(context.log.scopes(context.namespace))
    for scope in sorted(scopes, key=lambda scope: (_ORDER.index(scope.kind), scope.id)):
        run(bring_back(context.log, scope, briefly=True))
        session = run(as_owner(context, scope.id)) if scope.kind == "session" else None
        title = f"{scope.kind.title()} {code(scope.id) if scope.id else 'memory'}"
        user = session.settings.user if session else None
        yield f"## {title}{f', of user {code(user)}' if user else ''}\n"
        for page in run(MemoryOps(context, scope).current()):
            about = f"{page.type}, version {page.version}, by the {page.by}"
            yield f"### {code(page.id)}\n\n{about}{', pinned' if page.pin == 'hard' else ''}\n"
            yield fenced(page.content)
        if session and (messages := run(session.decide(_history))):
            yield "### History\n"
            yield from (f"{label}\n\n{fenced(text)}" for label, text in messages)


def _history(pages: Pages) -> list[tuple[str, str]]:
    system = [("**system**", readable(message.view)) for message in Slots(pages).system()]
    pages.prefetch(pages.transcript.branch)
    views = ((page, pages.message(page).view) for page in pages.transcript.branch)
    return [*system, *((f"**{view.role}** (m{page})", readable(view)) for page, view in views)]


def code(name: str) -> str:
    """Put a name inside inline code that it cannot break out of."""
    ticks = "`" * (_longest_ticks(name) + 1)
    padding = " " if "`" in name else ""
    return ticks + padding + name.replace("\n", r"\n").replace("\r", r"\r") + padding + ticks


def fenced(content: Any) -> str:
    """Put text or an object inside a code block that it cannot break out of."""
    is_text = isinstance(content, str)
    text = content if is_text else json.dumps(content, indent=2, ensure_ascii=False)
    fence = "`" * max(3, _longest_ticks(text) + 1)
    return f"{fence}{'text' if is_text else 'json'}\n{text}\n{fence}\n"


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
