"""Takes an erased page's text out of the model's `memory_write` calls."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, get_args

from clawvm.core.events import PageErased
from clawvm.core.pages import ERASED, Operation, PageType, ScopeKind, message_id
from clawvm.core.texts import to_json
from clawvm.formats.base import Call, Json
from clawvm.formats.messages import Message
from clawvm.formats.plain import valid_unicode
from clawvm.text.lines import parse_arguments
from clawvm.turn.own_tools import MEMORY_WRITE
from clawvm.turn.pages import Pages

_SCOPES = get_args(ScopeKind)
_LISTED_VALUES = (*_SCOPES, *get_args(Operation), *get_args(PageType))
_OUTCOME = re.compile(rf"\bClawVM (ok|rejected)\b.*?\b({'|'.join(_SCOPES)}):")
_VERSION = re.compile(r", now version ([0-9]{1,18})\b")


def redact_arrivals(
    pages: Pages, messages: Sequence[Message]
) -> tuple[Sequence[Message], list[PageErased]]:
    """Return new messages without their erased writes, and the events to emit after them.

    A reply can arrive after its write was erased: for the first time, or again after an edit.
    """
    if not any(contents.table.erased_at for contents in pages.memory.values()):
        return messages, []
    arrivals, events = list(messages), []
    for at, message in enumerate(messages):
        if not any(call.name.endswith(MEMORY_WRITE.name) for call in message.view.calls):
            continue
        results = messages[at + 1 : at + 1 + len(message.view.calls)]
        redacted = _as_redacted_before(pages, message) or _without_erased(pages, message, results)
        if redacted != message.original:
            arrivals[at] = Message(pages.format, redacted)
            arrivals[at].fingerprint = message.fingerprint
            page = message_id(pages.transcript.next_page + at)
            events.append(PageErased(page=page, message=True, in_part=True))
    return arrivals, events


def _as_redacted_before(pages: Pages, message: Message) -> Json | None:
    # On the current history, the same call once more is a new write.
    stored = pages.stored
    earlier = sorted(stored.erased_in_part - stored.erased)
    abandoned = [page for page in earlier if page not in pages.transcript.branch]
    known = dict(zip(pages.fingerprints(abandoned), abandoned, strict=True))
    return pages.original(known[message.fingerprint]) if message.fingerprint in known else None


def _without_erased(pages: Pages, message: Message, results: Sequence[Message]) -> Json:
    """Redact each call whose result names a version that has been erased."""
    redacted, told = message.original, {each.view.answers: each.view.text for each in results}
    for call in message.view.calls:
        result = told.get(call.id, "")
        if not (call.name.endswith(MEMORY_WRITE.name) and (version := _VERSION.search(result))):
            continue
        given = str((parse_arguments(call.arguments) or {}).get("page"))
        for scope, contents in pages.memory.items():
            name = given.removeprefix(f"{scope}:")
            row = contents.table.rows.get(name)
            if (
                row
                and int(version[1]) <= row.erased_through
                and writes_to(call, result, scope, name)
            ):
                redacted = without_content(redacted, call, name)
    return redacted


def writes_to(call: Call, result: str, scope: ScopeKind, name: str) -> bool:
    """Tell whether the call wrote this page, or tried to. A call need not name its scope."""
    arguments = valid_unicode(parse_arguments(call.arguments)) or {}
    page, named = arguments.get("page"), arguments.get("scope") or None
    if not isinstance(page, str):  # Its JSON was cut off, or it misnamed the argument.
        mentions = any(to_json(each) in call.arguments for each in (name, f"{scope}:{name}"))
        return mentions and (scope != "shared" or scope in call.arguments)
    prefix, _, rest = page.partition(":")
    if rest and prefix in _SCOPES and named in (None, prefix):
        named, page = prefix, rest
    if page != name:
        return False
    outcome = _OUTCOME.search(result)
    if outcome and outcome[1] == "ok":
        return outcome[2] == scope
    # A model that is refused in one scope tries the same text in another of its own.
    return named == scope or (scope != "shared" and (bool(outcome) or named not in _SCOPES))


def _without_text(call: Call, name: str) -> dict[str, Any]:
    arguments = valid_unicode(parse_arguments(call.arguments)) or {"arguments": ERASED}
    kept = (None, "", name, *(f"{scope}:{name}" for scope in _SCOPES), *_LISTED_VALUES)
    known = [key for key in arguments if key in MEMORY_WRITE.parameters["properties"]]
    redacted = {
        key: value
        if key != "content" and (value in kept or (key == "version" and type(value) is int))
        else ERASED
        for key, value in zip(known, map(arguments.get, known), strict=True)
    }
    return redacted or {"arguments": ERASED}


def without_content(message: Json, call: Call, name: str) -> Json:
    """Return the message with one call's text erased wherever it appears, and all else kept."""
    parsed, arguments = valid_unicode(parse_arguments(call.arguments)), _without_text(call, name)

    def replaced(field: Any) -> Any:
        if isinstance(field, str) and valid_unicode(field) == call.arguments:
            return field if parsed == arguments else to_json(arguments)
        return arguments if parsed and valid_unicode(field) == parsed else field

    def walk(part: Any) -> Any:
        if isinstance(part, list):
            return list(map(walk, part))
        if isinstance(part, dict):
            visit = replaced if part.get("name") == call.name else walk
            return {key: visit(field) for key, field in part.items()}
        return part

    redacted: Json = walk(message)
    return redacted
