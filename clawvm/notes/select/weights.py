"""Every weight that decides what a note shows. Change them here, and read the golden notes."""

from __future__ import annotations

from collections.abc import Sequence

from clawvm.notes.extract.parts import Line
from clawvm.notes.selection import PageSelection

# The user's words, the agent's prose and the calls' lines each take up to a share of what the ones
# before them leave. The user's short messages may take more.
USER_SHARE = 0.35
_PROSE_SHARE = 0.45
_CALLS_SHARE = 0.12
_FIRST_FOR_VALUES = 600
_LEAST_FOR_CALLS = 300
BRIEF_TOKENS = 50
"""A result of up to so many tokens is part of its call's line."""

_GIST = {"user": 3_000.0, "reply": 90.0, "json": 50.0, "prose": 25.0}
_OTHER_GIST = 15.0
_FAILURE_FACTOR = 3.0
_LAST_REPLY_FACTOR = 10.0
_LAST_REPLY_AGE = 3
_SUMMARY_FACTOR = 8.0
# What each longer gist adds. An instruction is mostly its first lines.
_LONGER_GIST = 0.5
_LONGER_USER_GIST = 0.05
# Words beside a call mostly announce it, unless there are more than an announcement takes.
_ANNOUNCEMENT_TOKENS = 40
_BESIDE_A_CALL = 0.7
_REPLY_LENGTH_POWER = 0.8

_CALL = 12.0
_RESULT_LINE = (0.0, 2.0, 10.0)
# An agent quotes what it wrote more often than what it only read.
_LINE = {"reply": 21.0, "source": 14.0, "diff": 7.0}
_EDITED_FILE_BONUS = 2.0
HEADING_SHARE = 0.6
"""What one line or passage is charged of a heading that others of its page may share."""
CLOSE_ENOUGH = 0.9
"""An offer that has kept this much of the next best's worth per token is taken as the best."""

# Of the evidence, this share goes to single lines that have names which the request lacks.
_NAMES_SHARE = 0.35
TOKENS_PER_NAME = 3
PASSAGES_PER_NAME = 2
_MENTION = {"user": 3.0, "reply": 3.0, "source": 1.0, "diff": 0.7, "search": 0.7}
_OTHER_MENTION = 0.4
_NAMES_THAT_HALVE = 1_000
_JSON_VALUE = 30.0
_NO_TOOL_TAKES_IT = 0.03

# Worth fades with age by a power law: an agent mostly goes back a few pages, but sometimes
# hundreds. The scales are in pages. What was said does not fade as a result does.
_FADING = 1.3
_SPOKEN_FADING_SHARE = 0.3
_TEXT_AGE_SCALE = 10
_MENTION_AGE_SCALE = 60
_JSON_AGE_SCALE = 60


def tokens_for_prose(tokens: int, values: int) -> int:
    """Returns how many of the tokens that the user's words leave may go to the agent's.

    Some are first set aside for JSON `values`, since a model cannot know that it is guessing an id.
    """
    return int((tokens - min(values, tokens / 2, _FIRST_FOR_VALUES)) * _PROSE_SHARE)


def tokens_for_calls(tokens: int) -> int:
    """Returns how many of the tokens that all prose leaves go to calls before any go to source."""
    return int(max(tokens * _CALLS_SHARE, min(tokens / 2, _LEAST_FOR_CALLS)))


def tokens_for_names(tokens: int) -> int:
    """Returns how many of the tokens for evidence go to single lines, for their names alone."""
    return int(tokens * _NAMES_SHARE)


def gist_worth(kind: str, age: int, *, failed: bool = False) -> float:
    """Weighs the smallest gist of a page of this kind that has `age` newer ones."""
    worth = _GIST.get(kind, _OTHER_GIST) * (_FAILURE_FACTOR if failed else 1)
    recency = _recency(age, _TEXT_AGE_SCALE)
    return worth * (float(recency**_SPOKEN_FADING_SHARE) if kind == "user" else recency)


def gist_worths(page: PageSelection) -> list[float]:
    """Weighs each of a page's gists, from the smallest up."""
    extract = page.extract
    if extract.kind == "reply":
        return [_reply_worth(page, gist.tokens) for gist in extract.gists]
    worth = gist_worth(extract.kind, page.age, failed=extract.failed)
    worth *= _SUMMARY_FACTOR if extract.summarised else 1
    longer = _LONGER_USER_GIST if extract.kind == "user" else _LONGER_GIST
    return [worth * (1 + level * longer) for level in range(len(extract.gists))]


def call_worth(page: PageSelection) -> float:
    """Weighs a call's line."""
    factor = _FAILURE_FACTOR if page.extract.failed and not page.run_again_in else 1
    return _CALL * factor * _recency(page.age, _TEXT_AGE_SCALE)


def result_line_worth(page: PageSelection, line: Line) -> float:
    """Weighs what a line says of its call's outcome."""
    return _RESULT_LINE[line.tells] * _recency(page.age, _TEXT_AGE_SCALE)


def line_worth(page: PageSelection) -> float:
    """Weighs one of a page's source lines that no newer page has."""
    return _LINE[page.extract.kind] * _recency(page.age, _TEXT_AGE_SCALE)


def edited_file_factors(pages: Sequence[PageSelection]) -> dict[str, float]:
    """Returns how much more each edited file's lines are worth. `pages` are newest first."""
    return {
        path: 1 + _EDITED_FILE_BONUS * _recency(page.age, _TEXT_AGE_SCALE)
        for page in reversed(pages)
        for path in page.extract.effects.removed
    }


def mention_worth(page: PageSelection) -> float:
    """Weighs a page's mention of a name. One among hundreds, as in a listing, says less."""
    extract = page.extract
    crowding = 1 + len(extract.names) / _NAMES_THAT_HALVE
    worth = _MENTION.get(extract.kind, _OTHER_MENTION) / crowding
    return worth * _recency(page.age, _MENTION_AGE_SCALE)


def value_worth(page: PageSelection, rivals: int, *, a_tool_takes_it: bool) -> float:
    """Weighs a JSON value that is one of `rivals` values for the same subject."""
    share = (1 if a_tool_takes_it else _NO_TOOL_TAKES_IT) / rivals
    return _JSON_VALUE * _recency(page.age, _JSON_AGE_SCALE) * share


def _reply_worth(page: PageSelection, tokens: int) -> float:
    """Weighs so many tokens of a reply. An answer to the user holds the conclusions."""
    worth = float(tokens**_REPLY_LENGTH_POWER)
    if page.extract.call:
        worth *= _BESIDE_A_CALL * min(1, tokens / (2 * _ANNOUNCEMENT_TOKENS))
    if page.age < _LAST_REPLY_AGE:
        worth *= _LAST_REPLY_FACTOR  # It is what "yes, do that" refers to.
    worth *= _SUMMARY_FACTOR if page.extract.summarised else 1
    return worth * float(_recency(page.age, _MENTION_AGE_SCALE) ** _SPOKEN_FADING_SHARE)


def _recency(age: int, scale: float) -> float:
    return float((1 + age / scale) ** -_FADING)
