"""Buying gists and source lines from the planner, by how likely each is to be needed again."""

from __future__ import annotations

from collections.abc import Sequence

from clawvm.core.planner import Candidate, Option, plan
from clawvm.keeping.files import FileHistory, Outdated, without
from clawvm.keeping.kept import LABEL_TOKENS, Kept, recency_at
from clawvm.resolutions.notes import Passage

# Utilities, all relative to each other. What the user said outweighs anything else.
_GIST = {"user": 3_000.0, "reply": 90.0, "json": 50.0, "prose": 25.0}
_OTHER_GIST = 15.0
_FAILURE_FACTOR = 3.0
_LAST_REPLY_FACTOR = 10.0
_ANSWER_FACTOR = 4.0
_NARRATION_FACTOR = 0.3
_SUMMARY_FACTOR = 8.0
_RUN_AGAIN_FACTOR = 0.3
_LINE = {"reply": 21.0, "source": 14.0, "diff": 7.0}
"""An agent quotes what it wrote more often than what it only read."""
_EDITED_FILE_BONUS = 2.0
_AGE_SCALE = 10

_RANGE_TOKENS = 4
_HEADING_TOKENS = 15
_LEFT_OUT = Option("pointer", 0, 0.0)


def buy_text(pages: Sequence[Kept], tokens: int) -> int:
    """Give `pages`, which are newest first, their gists and passages. Returns the tokens spent."""
    edited = {path: page.recency(_AGE_SCALE) for page in pages[::-1] for path in page.notes.removed}
    history = FileHistory()
    candidates: list[Candidate] = []
    offers: list[tuple[Kept, Passage | None, Outdated | None]] = []
    calls: dict[int, Kept] = {}
    for page in pages:
        notes = page.notes
        if notes.kind not in ("user", "reply") and notes.call:
            newer = calls.setdefault(notes.call, page)
            if newer is not page:
                # A resident page has gists only if a worker made its notes, which must not matter.
                same = notes.gists and not newer.resident and newer.notes.gists == notes.gists
                if newer.notes.passages or same:
                    continue  # Read again, or run again to the same result.
                page.run_again_in = newer.page
        passages = history.visit(page)
        if page.resident:
            continue
        name, recency = str(page.page), page.recency(_AGE_SCALE)
        if notes.gists:
            candidates.append(Candidate(name, _gist_options(page)))
            offers.append((page, None, None))
        if passages:
            heading = LABEL_TOKENS + notes.title_tokens + _HEADING_TOKENS
            overhead, worth = _RANGE_TOKENS + heading // len(passages), _LINE[notes.kind] * recency
            for passage, lines, outdated in passages:
                utility = worth * lines * (1 + _EDITED_FILE_BONUS * edited.get(passage.path, 0))
                option = Option("compressed", passage.tokens + overhead, utility)
                candidates.append(Candidate(name, (_LEFT_OUT, option)))
                offers.append((page, passage, outdated))
    spent = 0
    for index, level in enumerate(plan(candidates, tokens)):
        if level:
            page, bought, outdated = offers[index]
            spent += candidates[index].options[level].tokens
            if bought:
                page.passages.append(without(bought, *outdated) if outdated else bought)
            else:
                page.gist = page.notes.gists[level - 1]
    return spent


def gist_worth(kind: str, age: int, *, failed: bool = False) -> float:
    """The utility of the smallest gist of a page that has `age` newer ones."""
    worth = _GIST.get(kind, _OTHER_GIST) * (_FAILURE_FACTOR if failed else 1)
    recency = recency_at(age, _AGE_SCALE)
    # An instruction does not fade as a result does.
    return worth * (float(recency**0.3) if kind == "user" else recency)


def _gist_options(page: Kept) -> list[Option]:
    notes = page.notes
    worth = gist_worth(notes.kind, page.age, failed=notes.failed)
    per_level = 0.05 if notes.kind == "user" else 0.5  # An instruction is mostly its first lines.
    worth *= _RUN_AGAIN_FACTOR if page.run_again_in else 1
    worth *= _SUMMARY_FACTOR if notes.summarised else 1
    if notes.kind == "reply" and page.age < 3:
        worth *= _LAST_REPLY_FACTOR  # It is what "yes, do that" refers to.
    elif notes.kind == "reply":
        # An answer to the user holds conclusions. Words beside a call mostly announce it.
        worth *= _NARRATION_FACTOR if notes.call else _ANSWER_FACTOR
    label = LABEL_TOKENS + notes.title_tokens
    return [_LEFT_OUT] + [
        Option(gist.resolution, label + gist.tokens, worth * (1 + level * per_level))
        for level, gist in enumerate(notes.gists)
    ]
