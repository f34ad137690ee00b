"""Makes the extract of a message or of a result."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial

from clawvm.core.pages import Resolution
from clawvm.core.texts import to_json
from clawvm.formats.base import Count
from clawvm.harnesses import objection_in, preamble_of
from clawvm.notes.extract.identifiers import candidates, mentions
from clawvm.notes.extract.lines import keyed_values, telling_lines
from clawvm.notes.extract.parts import Effects, Extract, Gist
from clawvm.notes.extract.source import (
    MOST_CHARS,
    changed_passages,
    first_lines,
    line_marks,
    source_passages,
    uncounted,
)
from clawvm.notes.write.wording import after_label, as_summary
from clawvm.text.calls import CallFacts, patch_changes
from clawvm.text.key_lines import FAILURE
from clawvm.text.kinds import classify
from clawvm.text.labels import Safe, call_title, escape
from clawvm.text.lines import Lines, parse_arguments
from clawvm.text.prose import shortened
from clawvm.text.shrink import Resolver, Shrinker

_REFUSED = re.compile(
    r"(?i)^\W*(\w+ ){0,2}(\w*error|failed|rejected|could not|cannot|can't)\b(?![/.]\w)"
    r"|^exit code:? [1-9]|permission denied|read-only file|no such file|not found in"
    r"|doesn't want to"
)
_MOST_NAMES = 1_500
_GIST_CHARS = {"user": (700, 3_000, 12_000), "reply": (500, 1_800, 12_000), "tool": (240, 1_200)}
_BRIEF_RESULT_CHARS = 160


def with_summary(extract: Extract, summary: str, count: Count) -> Extract:
    """Puts a model's summary in place of every shortened gist that is not far smaller."""
    text = as_summary(summary)
    gist = Gist("compressed", text, count(after_label(text)), list(mentions(text)))
    whole = [each for each in extract.gists if each.resolution == "full"]
    smaller = [
        e for e in extract.gists if e.resolution == "structured" and e.tokens * 2 < gist.tokens
    ]
    return extract._replace(gists=[*smaller, gist, *whole], summarised=True)


def says_it_failed(result: str) -> bool:
    """Tells whether a result opens by saying that its call failed."""
    start, failed = preamble_of(result)
    return failed or bool(_REFUSED.search(result[start : start + 200]))


def message_extract(
    role: str, text: str, calls: Sequence[tuple[CallFacts, str]], count: Count
) -> Extract:
    """Extracts from a message, given the facts and the arguments of each call that it makes."""
    kind, arguments = "user" if role == "user" else "reply", [_values(raw) for _, raw in calls]
    names, unlisted = _names("\n".join([text[:MOST_CHARS], *arguments])[: 2 * MOST_CHARS], count)
    text = text if kind == "user" else text.strip()
    return Extract(
        kind,
        title=role,
        names=names,
        unlisted=unlisted,
        call=len(calls),
        gists=_gists(partial(shortened, _both_ends(text)), text, _GIST_CHARS[kind], count),
        passages=changed_passages([each for facts, _ in calls for each in facts.changes], count),
        effects=effects_of([facts for facts, _ in calls]),
    )


def effects_of(calls: Sequence[CallFacts]) -> Effects:
    """Works out what these calls do to files, if they succeed."""
    changes = [change for facts in calls for change in facts.changes]
    removed: dict[str, list[int]] = {}
    for change in changes:
        kept = set(line_marks(change.new))
        gone = (mark for mark in line_marks(change.old) if mark not in kept)
        removed.setdefault(change.path, []).extend(gone)
    return Effects(
        replaces=[change.path for change in changes if change.whole],
        removed=removed,
        fragments=[
            (change.path, old)
            for change in changes
            if "\n" not in (old := change.old.strip()) and len(old) > 2 and old not in change.new
        ],
        rewrites=[path for facts in calls for path in facts.rewrites],
        unknown=any(facts.unknown_effect for facts in calls),
    )


def result_extract(
    whole: str, call: CallFacts | None, resolver: Resolver | None, count: Count
) -> Extract:
    """Extracts from a tool's result, given the call that it answers."""
    call = call or CallFacts("tool result")
    if call.reads is None and (words := objection_in(whole)):
        return _objection(words, call, count)
    start = 0 if resolver else preamble_of(whole)[0]
    shrinker = Shrinker(text := whole[start:], classify(text, call))
    kind, sample = shrinker.kind, first_lines(shrinker.lines.text)
    extract = Extract(kind, call.title, count(call.title), list(mentions(call.title)))
    if resolver is None and kind == "source":
        above = len(Lines(whole[:start]))
        numbering, passages = source_passages(call.reads or "", sample, above, count)
        replaces = [call.reads] if call.reads and call.reads_whole and passages else []
        extract = extract._replace(numbering=numbering, effects=Effects(replaces))
        extract, sample = extract._replace(passages=passages), "\n".join(p.text for p in passages)
    elif resolver is None and kind == "diff":
        extract = extract._replace(passages=changed_passages(patch_changes(sample), count))
    refused = kind in ("log", "prose", "search", "json") and says_it_failed(whole)
    failed = refused or (kind == "log" and bool(FAILURE.search(sample)))
    if call.changes and refused:
        extract = extract._replace(effects=Effects(refused=[each.path for each in call.changes]))
    names, unlisted = _names(sample, count) if shrinker.value is None else ({}, [])
    extract = extract._replace(
        names=names,
        unlisted=unlisted,
        call=call.checksum,
        reads=call.reads if call.reads is not None else "" if kind == "search" else None,
        failed=failed,
        outcome=_outcome(shrinker, call, refused=refused, failed=failed),
    )
    if shrinker.value is not None and count is uncounted and not (resolver or call.changes):
        return extract._replace(lines=keyed_values(shrinker.value, count))
    if extract.passages or count is uncounted or (call.changes and not refused):
        return extract
    return _with_text(extract, shrinker, resolver, count)


def _objection(words: str, call: CallFacts, count: Count) -> Extract:
    """Ranks a refusal as the user's own words, but labels it as the result that it came in."""
    title = f"{call_title(call.title)}; refused, with this reason"
    return message_extract("user", words, [], count)._replace(
        title=title,
        title_tokens=count(title),
        effects=Effects(refused=[change.path for change in call.changes]),
    )


def _with_text(
    extract: Extract, shrinker: Shrinker, resolver: Resolver | None, count: Count
) -> Extract:
    """Adds what a note might show of a result that is no source."""
    text, sizes = shrinker.text, _GIST_CHARS["tool"]
    if resolver:
        gists = _gists(lambda chars: escape(resolver(text, chars)), text, sizes, count)
        return extract._replace(gists=gists)
    if shrinker.value is not None:
        gists = _gists(shrinker.shrink, text, sizes, count)
        return extract._replace(gists=gists, lines=keyed_values(shrinker.value, count))
    if len(text := shrinker.lines.text.strip()) <= _BRIEF_RESULT_CHARS:
        return extract._replace(gists=_gists(shrinker.shrink, text, sizes, count))
    if extract.kind in ("prose", "html"):
        gists = _gists(partial(shortened, _both_ends(text)), text, sizes, count)
        return extract._replace(gists=gists)
    lines = telling_lines(_both_ends(text), count, is_log=extract.kind == "log")
    return extract._replace(lines=lines)


def _outcome(shrinker: Shrinker, call: CallFacts, *, refused: bool, failed: bool) -> str:
    if refused or failed:
        return "failed" if refused else "reported errors"
    if call.changes:
        return "done"
    if not shrinker.text.strip():
        return "no output"
    lines = len(shrinker.lines)
    return "answered" if shrinker.kind == "json" or lines == 1 else f"{lines} lines"


def _both_ends(text: str) -> str:
    """Leaves the middle of a very long text out, in whole lines."""
    if len(text) <= MOST_CHARS:
        return text
    start, end = text[: MOST_CHARS // 2], text[-MOST_CHARS // 2 :]
    return "\n\n[...]\n\n".join([start.rpartition("\n")[0] or start, end.partition("\n")[2]])


def _gists(
    shrink: Callable[[int], Safe], text: str, sizes: Sequence[int], count: Count
) -> list[Gist]:
    gists: list[Gist] = []
    for index, chars in enumerate(() if count is uncounted else sizes):
        whole = len(text) <= chars
        shown = escape(text) if whole else shrink(chars)
        if shown.strip() and (not gists or len(shown) > len(gists[-1].text)):
            resolution: Resolution = "full" if whole else "compressed" if index else "structured"
            gists.append(Gist(resolution, shown, count(after_label(shown)), list(mentions(shown))))
        if whole:
            break
    return gists


def _names(text: str, count: Count) -> tuple[dict[str, float], list[str]]:
    if count is uncounted:
        return {}, candidates(text)
    found = mentions(text)
    names = {name: round(times**0.4, 1) for name, times in found.most_common(_MOST_NAMES)}
    return names, [name for name in found if name not in names]


def _values(arguments: str) -> str:
    values = parse_arguments(arguments) or {"input": arguments}
    return "\n".join(
        (v if isinstance(v, str) else to_json(v))[:MOST_CHARS] for v in values.values()
    )
