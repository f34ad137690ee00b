"""Extracts all that a note might show of one page, with the tokens of each part.

An extract depends only on the page and the call that it answers, so a worker can make it ahead of
time, and a repack only selects. A change here needs a new `stored.VERSION`.
"""

from __future__ import annotations

import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from clawvm.core.pages import Resolution
from clawvm.core.texts import to_json
from clawvm.formats.base import Count
from clawvm.notes.extract.identifiers import candidates, json_names, mentions, with_key
from clawvm.notes.write.wording import after_label, as_summary, listed_name, listed_value
from clawvm.text.calls import HUNK_BREAK, CallFacts, Change, patch_changes
from clawvm.text.key_lines import FAILURE
from clawvm.text.kinds import GUTTER, classify
from clawvm.text.labels import Safe, escape
from clawvm.text.lines import LINE_CHARS, parse_arguments
from clawvm.text.shrink import Resolver, Shrinker

_REFUSED = re.compile(
    r"(?i)^\W*(\w+ ){0,2}(\w*error|failed|rejected|could not|cannot|can't)\b(?![/.]\w)"
    r"|permission denied|read-only file|no such file|not found in|doesn't want to"
)
_MOST_CHARS = 120_000
_BRIEF_TITLE_CHARS = 44
_MOST_NAMES = 1_500
_GIST_CHARS = {"user": (700, 3_000, 12_000), "assistant": (450, 1_500, 6_000), "tool": (240, 1_200)}
_PASSAGE_LINES = 14
_TELLING_LINE_CHARS = 20


class Gist(NamedTuple):
    """A page's text, whole or shortened to its key lines."""

    resolution: Resolution
    text: Safe
    tokens: int
    """The tokens of the text as `after_label` words it."""
    names: Sequence[str]


class Passage(NamedTuple):
    """Consecutive lines of a file, exactly, without their gutter."""

    path: str
    first: int
    last: int
    text: str
    tokens: int
    """The tokens of the text once it is escaped."""
    names: Sequence[str]
    marks: Sequence[int]


class Extract(NamedTuple):
    """All that a note might show of one page. It is stored as a list: add fields at the end."""

    kind: str
    """A result's kind; or "user", or "reply"."""
    title: str
    title_tokens: int
    title_names: Sequence[str]
    brief: str
    """A shorter title, for a label that only names follow."""
    brief_tokens: int
    gists: Sequence[Gist]
    """From the smallest up."""
    passages: Sequence[Passage]
    names: dict[str, int]
    """Each identifier's tokens. But for JSON, they are those of its place in a list."""
    emphasis: Sequence[float]
    """For each name in turn, how much the page dwells on it."""
    keys: dict[str, str]
    """For JSON, each name's key. Otherwise, the words to show in place of an opaque name."""
    removed: dict[str, list[int]]
    """For each file that it changed, the marks of the lines that it took out."""
    replaces: Sequence[str]
    """Files that this page shows or writes whole."""
    numbering: str = ""
    """What a passage's `first` counts lines of: "file", "page", or nothing."""
    call: int = 0
    """For a result, a checksum of its call. For a message, how many calls it makes."""
    fragments: Sequence[tuple[str, str]] = ()
    """Each file and text of an edit too short for a mark, such as part of a line."""
    unchanged: Sequence[str] = ()
    """Files that its call was to change, and failed to."""
    unlisted: Sequence[str] = ()
    """Identifiers that it holds, but that are too many or too opaque for `names`."""
    failed: bool = False
    summarised: bool = False


def with_summary(extract: Extract, summary: str, count: Count) -> Extract:
    """Puts a model's summary in place of every shortened gist that is not far smaller."""
    text = as_summary(summary)
    gist = Gist("compressed", text, count(after_label(text)), list(mentions(text)))
    whole = [each for each in extract.gists if each.resolution == "full"]
    smaller = [
        e for e in extract.gists if e.resolution == "structured" and e.tokens * 2 < gist.tokens
    ]
    return extract._replace(gists=[*smaller, gist, *whole], summarised=True)


def line_marks(text: str) -> list[int]:
    """Returns a checksum of each line that is long enough to tell parts of a file apart."""
    return [
        zlib.crc32(line.encode("utf-8", "replace"))
        for line in map(str.strip, text.split("\n"))
        if len(line) >= _TELLING_LINE_CHARS
    ]


def message_extract(
    role: str, text: str, calls: Sequence[tuple[CallFacts, str]], count: Count
) -> Extract:
    """Extracts from a message, given the facts and the arguments of each call that it makes."""
    changes = [change for facts, _ in calls for change in facts.changes]
    arguments = [_values(raw) for _, raw in calls]
    names, emphasis, keys, unlisted = _names(
        "\n".join([text[:_MOST_CHARS], *arguments])[: 2 * _MOST_CHARS], count
    )
    removed: dict[str, list[int]] = {}
    for change in changes:
        kept = set(line_marks(change.new))
        gone = (mark for mark in line_marks(change.old) if mark not in kept)
        removed.setdefault(change.path, []).extend(gone)
    shrinker = Shrinker(text, "prose")
    return Extract(
        title=role,
        title_tokens=1,
        title_names=(),
        brief=role,
        emphasis=emphasis,
        brief_tokens=1,
        kind="user" if role == "user" else "reply",
        gists=_gists(shrinker.shrink, text, _GIST_CHARS.get(role, _GIST_CHARS["user"]), count),
        names=names,
        keys=keys,
        unlisted=unlisted,
        passages=_changed_passages(changes, count),
        replaces=[change.path for change in changes if change.whole],
        removed=removed,
        fragments=[
            (change.path, old)
            for change in changes
            if "\n" not in (old := change.old.strip()) and len(old) > 2 and old not in change.new
        ],
        call=len(calls),
    )


def result_extract(
    text: str, call: CallFacts | None, resolver: Resolver | None, count: Count
) -> Extract:
    """Extracts from a tool's result, given the call that it answers."""
    shrinker = Shrinker(text, classify(text, call))
    title, kind = call.title if call else "tool result", shrinker.kind
    sample = _first_lines(shrinker.lines.text)
    passages, numbering = [], ""
    if resolver is None and kind == "source":
        numbering, runs = _numbered(sample)
        path = (call.reads if call else "") or ""
        passages = [p for first, lines in runs for p in _passages(path, first, lines, count)]
        sample = "\n".join(passage.text for passage in passages)
    elif resolver is None and kind == "diff":
        passages = _changed_passages(patch_changes(sample), count)
    if shrinker.value is None:
        names, emphasis, keys, unlisted = _names(sample, count)
    else:
        keys = dict(list(json_names(shrinker.value).items())[:_MOST_NAMES])
        names, emphasis, unlisted = (
            {name: max(1, count(listed_value(name))) for name in keys},
            [],
            [],
        )
    shrink = (lambda chars: escape(resolver(text, chars))) if resolver else shrinker.shrink
    return Extract(
        title=title,
        title_tokens=count(title),
        title_names=list(mentions(title)),
        emphasis=emphasis,
        removed={},
        brief=(brief := _brief(title)),
        brief_tokens=count(brief),
        kind=kind,
        failed=kind == "log" and bool(FAILURE.search(sample)),
        gists=() if passages else _gists(shrink, text, _GIST_CHARS["tool"], count),
        names=names,
        keys=keys,
        unlisted=unlisted,
        passages=passages,
        numbering=numbering,
        unchanged=[c.path for c in call.changes] if call and _REFUSED.search(text, 0, 200) else (),
        call=call.checksum if call else 0,
        replaces=[call.reads] if call and call.reads and call.reads_whole and passages else [],
    )


def _first_lines(text: str) -> str:
    """Cuts a long text between lines, since part of a line would pass for all of it."""
    if len(text) <= _MOST_CHARS:
        return text
    return text[: text.rfind("\n", 0, _MOST_CHARS) + 1 or _MOST_CHARS]


def _brief(title: str) -> str:
    """Shortens a title to the tool and the start of its subject, with only the ends of paths."""
    words = [re.sub(r"^[a-z_]+=|.*/(?=.)", "", word) for word in title.split()]
    while len(words) > 1 and len(" ".join(words)) > _BRIEF_TITLE_CHARS:
        words.pop()
    return " ".join(words)


def uncounted(text: str) -> int:
    """Stands in for `count` to skim a resident page, for what it repeats or puts out of date."""
    return 1


def _gists(
    shrink: Callable[[int], Safe], text: str, sizes: Sequence[int], count: Count
) -> list[Gist]:
    gists: list[Gist] = []
    for index, chars in enumerate(() if count is uncounted else sizes):
        whole = len(text) <= chars
        shown = escape(text) if whole else shrink(chars) or _opening(text, chars)
        if shown.strip() and (not gists or len(shown) > len(gists[-1].text)):
            resolution: Resolution = "full" if whole else "compressed" if index else "structured"
            gists.append(Gist(resolution, shown, count(after_label(shown)), list(mentions(shown))))
        if whole:
            break
    return gists


def _opening(text: str, chars: int) -> Safe:
    """Returns the first sentences of a text whose first line is too long to keep."""
    end = text.rfind(". ", 0, chars)
    return escape(f"{text[: end + 1]} [...]" if end > 0 and text[0] not in "{[" else "")


def _names(
    text: str, count: Count
) -> tuple[dict[str, int], list[float], dict[str, str], list[str]]:
    if count is uncounted:
        return {}, [], {}, candidates(text)
    found = mentions(text)
    names, emphasis, keys = {}, [], {}
    for name, times in found.most_common(_MOST_NAMES):
        if shown := with_key(name, text):
            names[name] = count(listed_name(shown))
            emphasis.append(round(times**0.4, 1))
            if shown != name:
                keys[name] = shown
    return names, emphasis, keys, [name for name in found if name not in names]


def _values(arguments: str) -> str:
    values = parse_arguments(arguments) or {"input": arguments}
    spelled = ((key, v if isinstance(v, str) else to_json(v)) for key, v in values.items())
    # A number is a name only with its key, and most are settings such as a timeout.
    return "\n".join(
        f"{key}={text}" if len(text) < 40 and text[:1].isdigit() else text[:_MOST_CHARS]
        for key, text in spelled
    )


def _numbered(text: str) -> tuple[str, list[tuple[int, list[str]]]]:
    """Splits source into runs of consecutive lines, each with its first line's number."""
    rows = text.removesuffix("\n").split("\n")
    gutters = list(map(GUTTER.match, rows))
    if sum(map(bool, gutters)) * 2 < len(rows):
        # The page's numbering counts a long line as several, so such a line ends its run.
        runs: list[tuple[int, list[str]]] = [(1, [])]
        for row in rows:
            if len(row) > LINE_CHARS:
                runs.append((runs[-1][0] + len(runs[-1][1]) - (-len(row) // LINE_CHARS), []))
            else:
                runs[-1][1].append(row)
        return "page", runs
    runs = []
    for row, gutter in zip(rows, gutters, strict=True):
        if gutter and len(gutter[1]) < 10:
            if not runs or runs[-1][0] + len(runs[-1][1]) != int(gutter[1]):
                runs.append((int(gutter[1]), []))
            runs[-1][1].append(row[gutter.end() :])
    return "file", runs


def _changed_passages(changes: Sequence[Change], count: Count) -> list[Passage]:
    """Splits edits into passages, numbered so that only those of one hunk follow on."""
    passages: list[Passage] = []
    first = 1
    for change in changes:
        for hunk in _first_lines(change.new).split(f"\n{HUNK_BREAK}\n"):
            lines = hunk.split("\n")
            passages += _passages(change.path, first, lines, count)
            first += len(lines) + 1
    return passages


def _passages(path: str, first: int, lines: list[str], count: Count) -> Iterator[Passage]:
    """Splits lines at blank ones, so that a passage is about one function or paragraph."""
    start = 0
    for end, line in enumerate(lines, 1):
        length = end - start
        if (length >= 4 and not line.strip()) or length == _PASSAGE_LINES or end == len(lines):
            text = "\n".join(lines[start:end]) + "\n"
            if text.strip():
                lines_of = first + start, first + end - 1
                counts = count is not uncounted
                found = list(mentions(text)) if counts else [], line_marks(text)
                yield Passage(
                    path, *lines_of, text, count(escape(text) if counts else text), *found
                )
            start = end
