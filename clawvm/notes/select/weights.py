"""Every weight that decides what a note shows. Change them here, and read the golden notes."""

from __future__ import annotations

from clawvm.notes.selection import PageSelection

# Gists and lines compete for the same tokens. What the user said outweighs anything else.
_GIST = {"user": 3_000.0, "reply": 90.0, "json": 50.0, "prose": 25.0}
_OTHER_GIST = 15.0
_FAILURE_FACTOR = 3.0
_LAST_REPLY_FACTOR = 10.0
_LAST_REPLY_AGE = 3
_ANSWER_FACTOR = 4.0
_NARRATION_FACTOR = 0.3
_SUMMARY_FACTOR = 8.0
_RUN_AGAIN_FACTOR = 0.3
# What each longer gist adds. An instruction is mostly its first lines.
_LONGER_GIST = 0.5
_LONGER_USER_GIST = 0.05
# An agent quotes what it wrote more often than what it only read.
_LINE = {"reply": 21.0, "source": 14.0, "diff": 7.0}
_EDITED_FILE_BONUS = 2.0

# Names compete only with each other, for a quarter of a note. A small note is mostly names, since
# a model can ask for a page again but cannot know that it is guessing an id.
_NAMES_SHARE = 0.24
_NAMES_LEAST = 600
_NAMES_MOST_SHARE = 0.65
_MENTION = {"user": 3.0, "reply": 3.0, "source": 1.0, "diff": 0.7, "search": 0.7}
_OTHER_MENTION = 0.4
_NAMES_THAT_HALVE = 200
_JSON_VALUE = 6.0
_NO_TOOL_TAKES_IT = 0.03

# Worth fades with age by a power law: an agent mostly goes back a few pages, but sometimes
# hundreds. The scales are in pages. An instruction does not fade as a result does.
_FADING = 1.3
_USER_FADING_SHARE = 0.3
_TEXT_AGE_SCALE = 10
_MENTION_AGE_SCALE = 20
_JSON_AGE_SCALE = 60


def tokens_for_names(tokens: int) -> int:
    """Returns how many of a note's tokens are set aside for names."""
    return int(max(tokens * _NAMES_SHARE, min(_NAMES_LEAST, tokens * _NAMES_MOST_SHARE)))


def gist_worth(kind: str, age: int, *, failed: bool = False) -> float:
    """Weighs the smallest gist of a page of this kind that has `age` newer ones."""
    worth = _GIST.get(kind, _OTHER_GIST) * (_FAILURE_FACTOR if failed else 1)
    recency = _recency(age, _TEXT_AGE_SCALE)
    return worth * (float(recency**_USER_FADING_SHARE) if kind == "user" else recency)


def gist_worths(page: PageSelection) -> list[float]:
    """Weighs each of a page's gists, from the smallest up."""
    extract = page.extract
    worth = gist_worth(extract.kind, page.age, failed=extract.failed)
    worth *= _RUN_AGAIN_FACTOR if page.run_again_in else 1
    worth *= _SUMMARY_FACTOR if extract.summarised else 1
    if extract.kind == "reply" and page.age < _LAST_REPLY_AGE:
        worth *= _LAST_REPLY_FACTOR  # It is what "yes, do that" refers to.
    elif extract.kind == "reply":
        # An answer to the user holds conclusions. Words beside a call mostly announce it.
        worth *= _NARRATION_FACTOR if extract.call else _ANSWER_FACTOR
    longer = _LONGER_USER_GIST if extract.kind == "user" else _LONGER_GIST
    return [worth * (1 + level * longer) for level in range(len(extract.gists))]


def line_worth(page: PageSelection) -> float:
    """Weighs one of a page's source lines that no newer page has."""
    return _LINE[page.extract.kind] * _recency(page.age, _TEXT_AGE_SCALE)


def edited_file_factor(edit: PageSelection) -> float:
    """Returns how much more a file's lines are worth because this page edited the file."""
    return 1 + _EDITED_FILE_BONUS * _recency(edit.age, _TEXT_AGE_SCALE)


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


def _recency(age: int, scale: float) -> float:
    return float((1 + age / scale) ** -_FADING)
