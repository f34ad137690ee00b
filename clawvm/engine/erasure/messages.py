"""Erasing within one session: a message, or what the session holds of a memory page."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from clawvm.core import guards
from clawvm.core.draft import Draft
from clawvm.core.events import MessageAdded, PageErased, StageRedacted
from clawvm.core.pages import ERASED, ScopeKind, message_id
from clawvm.core.spans import session_tag
from clawvm.core.texts import to_json, tombstone
from clawvm.engine.erasure.copies import copies_of
from clawvm.formats.base import View
from clawvm.formats.messages import Message
from clawvm.text.labels import ESCAPE, spelled
from clawvm.turn import refs
from clawvm.turn.ingest.write_calls import without_content, writes_to
from clawvm.turn.instructions import instructions_with
from clawvm.turn.own_tools import MEMORY_READ, MEMORY_WRITE
from clawvm.turn.pages import Pages

_VERSION = re.compile(r"version ([0-9]{1,18})[])]")


def erase_message(pages: Pages, page: int) -> None:
    """Erase a message with its copies and everything that was made from them."""
    erase_messages(pages, {page} | copies_of(pages, page))


def erase_messages(pages: Pages, numbers: set[int], but_for_rules: Collection[int] = ()) -> None:
    """Erase these messages and what was made from them. Some keep their harness's rules."""
    _erase_trailers(pages, pages.fingerprints(sorted(numbers)))
    reads = _copied_reads(pages, map(message_id, numbers))
    _erase_messages(pages, (numbers | reads).difference(but_for_rules))
    pages.prefetch(but_for_rules)
    for page in but_for_rules:
        rules = instructions_with(pages.format, pages.message(page), ERASED)
        pages.draft.put(refs.original(page), rules.original)
        _drop_derived(pages, [page])
        pages.changes.emit_exclusive(PageErased(page=message_id(page), message=True, in_part=True))


def erase_traces(pages: Pages, scope: ScopeKind, page: str, erased_at: int) -> None:
    """Take a memory page's text out of this session's calls, results and stages."""
    erase_traces_of_versions(pages, scope, page)
    _redact_stages(pages, scope, page, erased_at)


def erase_traces_of_versions(pages: Pages, scope: ScopeKind, page: str, through: int = 0) -> None:
    """Take a page's text out of calls and results, but for those of a version after `through`."""
    _redact_calls(pages, scope, page, through)
    name = f"{scope}:{page}"  # Format 1 spelled an unusual name as plain JSON.
    names = map(re.escape, [spelled(name), to_json(name)])
    _erase_messages(pages, _copied_reads(pages, names, through))


def erase_reads_of(pages: Pages, sessions: Iterable[str], numbers: Collection[int]) -> None:
    """Erase the results that hold these messages of other sessions as text, by default any."""
    which = "|".join(map(str, numbers)) or r"\d+"
    names = [f"m(?:{which})@{re.escape(session_tag(session))}" for session in sessions]
    _erase_messages(pages, _copied_reads(pages, names))


def mark_expired(draft: Draft) -> None:
    """Put a draft's erasures down to retention, so that they do not count as use of the session."""
    for index, event in enumerate(draft.events):
        if isinstance(event, PageErased):
            draft.events[index] = replace(event, expired=True)


def made_from_any(numbers: Iterable[int]) -> list[str]:
    """Name what was made from these messages in few prefixes, such as `m1[23][047]/~`.

    Redis matches each prefix as a pattern against all of a session's text, and does nothing else
    meanwhile.
    """
    by_tens: dict[int, str] = defaultdict(str)
    for number in sorted(set(numbers)):
        by_tens[number // 10] += str(number % 10)
    # The tens of one hundred share a pattern if they end alike.
    alike: dict[tuple[str, str], str] = defaultdict(str)
    for tens, units in by_tens.items():
        if tens:
            alike[str(tens)[:-1], units] += str(tens % 10)
    patterns = [f"{start}[{tens}][{units}]" for (start, units), tens in alike.items()]
    patterns += [f"[{by_tens[0]}]"] if 0 in by_tens else []
    return [refs.made_from(1).replace("1", pattern) for pattern in patterns]


def _erase_messages(pages: Pages, numbers: set[int]) -> None:
    """Erase messages but for their roles and call ids, which keep earlier requests valid."""
    if not numbers:
        return
    draft = pages.draft
    pages.prefetch(numbers)
    draft.require(map(refs.fingerprint, numbers))
    for page in sorted(numbers):
        view, blank = pages.message(page).view, to_json({"arguments": ERASED})
        calls = tuple(call._replace(arguments=blank) for call in view.calls)
        draft.put(refs.original(page), pages.format.bare(view._replace(text=ERASED, calls=calls)))
        if known := draft.text(refs.fingerprint(page)):
            draft.put(refs.fingerprint(page), tombstone(known))
    callers = {page for page in numbers if pages.message(page).view.calls}
    later = _rows(pages, min(callers)) if callers else ()
    _drop_derived(pages, numbers, [row for row in later if row.unit in callers])
    for page in sorted(numbers):
        pages.changes.emit_exclusive(PageErased(page=message_id(page), message=True))


def _erase_trailers(pages: Pages, fingerprints: Collection[str | None]) -> None:
    """Erase the copies of messages from the requests that took them for a trailer."""
    slot, draft, format = pages.transcript.trailer, pages.draft, pages.format
    versions = [refs.slot("trailer", n) for n in range(1, slot.version + 1)] if slot else []
    draft.require(versions)
    for ref in versions:
        for trailer in (Message(format, each) for each in draft.text(ref) or ()):
            if trailer.fingerprint in fingerprints:
                draft.put(ref, [format.bare(View(trailer.view.role, ERASED))])


def _drop_derived(
    pages: Pages, numbers: Collection[int], results: Iterable[MessageAdded] = ()
) -> None:
    """Delete the text that was made from erased messages.

    What is kept of a result is labelled with the arguments of its call, so it goes too.
    """
    pages.draft.delete_prefixes += made_from_any([*numbers, *(row.page for row in results)])
    stories = (story for story in pages.transcript.stories if any(map(story.covers, numbers)))
    pages.draft.delete_prefixes += map(refs.made_from_story, stories)
    pages.draft.reads.add(guards.STORY)
    pages.draft.exclusive(guards.ERASURE)


def _rows(pages: Pages, first: int = 1) -> Iterator[MessageAdded]:
    """List the session's messages, including those of abandoned branches."""
    return map(pages.transcript.row, range(first, pages.transcript.next_page))


def _names_later_version(label: str, through: int) -> bool:
    return bool(through and (version := _VERSION.search(label)) and int(version[1]) > through)


def _copied_reads(pages: Pages, names: Iterable[str], through: int = 0) -> set[int]:
    """Find the results of `memory_read` that hold one of these pages as text, not by reference.

    Such a result came through MCP, was changed by the harness, or was served by a full Redis.
    The names are patterns.
    """
    reads = {
        row.page
        for row in _rows(pages)
        if row.tool.endswith(MEMORY_READ.name) and not row.quotes  # MCP clients add a prefix.
    } - pages.transcript.erased
    pages.prefetch(reads)
    label = re.compile(rf"\[(?:{ESCAPE})?(?:{'|'.join(names)})[ ,](\(\w+, version \d+\))?")
    return {
        page
        for page in reads
        for about in label.findall(pages.message(page).view.text)
        if not _names_later_version(about, through)
    }


def _redact_calls(pages: Pages, scope: ScopeKind, name: str, through: int) -> None:
    """Take a page's text out of the calls that wrote it.

    A message keeps its fingerprint, so a harness that sends the original is matched to it.
    """
    draft, tool = pages.draft, MEMORY_WRITE.name
    results: dict[int, list[MessageAdded]] = {}
    for row in _rows(pages):
        if any(called.endswith(tool) for _, called in row.calls):
            results[row.page] = []
        elif row.unit in results and row.tool.endswith(tool):
            results[row.unit].append(row)
    pages.prefetch([*results, *(row.page for rows in results.values() for row in rows)])
    draft.require(map(refs.shown, results))
    for page, rows in results.items():
        if page in pages.transcript.erased:
            continue
        message = pages.message(page)
        told = {row.answers: pages.message(row.page).view.text for row in rows}
        redacted = message.original
        for index, call in enumerate(message.view.calls):
            result = told.get(index, "")
            if _names_later_version(result, through):
                continue
            if call.name.endswith(tool) and writes_to(call, result, scope, name):
                redacted = without_content(redacted, call, name)
        if redacted != message.original:
            draft.put(refs.original(page), redacted)
            _drop_derived(pages, [page], rows)
            if shown := draft.text(refs.shown(page)):  # A proxy finds its hidden rounds by it.
                draft.put(refs.shown(page), shown)
            pages.changes.emit_exclusive(
                PageErased(page=message_id(page), message=True, in_part=True)
            )


def _redact_stages(pages: Pages, scope: ScopeKind, page: str, erased_at: int) -> None:
    """Take a page's text out of the stages from before the erasure, which will be rejected."""
    draft = pages.draft
    stages = draft.table.memory.stages.values()
    names = [each.stage for each in stages if each.scope == scope and each.after < erased_at]
    draft.require(map(refs.stage, names))
    for name in names:
        writes = draft.text(refs.stage(name)) or []
        redacted = [
            {key: value for key, value in write.items() if key not in ("content", "structured")}
            if write["page"] == page
            else write
            for write in writes
        ]
        if redacted != writes:
            draft.put(refs.stage(name), redacted)
            draft.exclusive(guards.STAGES)
            draft.writes.add(guards.MEMORY)
            pages.changes.emit(StageRedacted(stage=name))
