"""Finds words, for search and for relevance, in scripts with spaces between them and without."""

from __future__ import annotations

import re
import unicodedata

_SYLLABIC = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
_ALPHABETIC = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese and Khmer
_UNSPACED = re.compile(f"([{_SYLLABIC}]+|[{_ALPHABETIC}]+)")
_IS_ALPHABETIC = re.compile(f"[{_ALPHABETIC}]")
_WORD = re.compile(r"[^\W_]+")
_STEM_CHARS = 5

# Of Latin, Greek and Cyrillic, and the optional vowels of Hebrew and Arabic. In other scripts a
# mark makes another word.
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u064b-\u065f\u0670]")
# Unicode does not take these apart.
_PLAIN = dict(zip("łøđðħŧ\u0131", "loddhti", strict=True)) | {"æ": "ae", "œ": "oe", "þ": "th"}
_STROKED = re.compile(f"[{''.join(_PLAIN)}]")

_STOP_WORDS = frozenset(
    """a about also an and any are as at be been being but by can could did do does for from had
    has have how i if in into is it its just many me much my now of ok okay on or our please
    should so some sure than thank thanks that the their them then there these they this those to
    us very was we were what when where which who why will with would yeah yes you your""".split()  # noqa: SIM905
)


def folded(text: str) -> str:
    """Drops case and accents, so that `Łódź` reads as `lodz`."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).casefold()
    return unicodedata.normalize("NFC", _STROKED.sub(lambda letter: _PLAIN[letter[0]], bare))


def indexable(text: str) -> str:
    """Makes each character of an unspaced script a word, so that a phrase finds any run."""
    if text.isascii():
        return text
    return _UNSPACED.sub(lambda run: f" {' '.join(run[0])} ", folded(text))


def phrases(query: str) -> list[str]:
    """Splits a query into the phrases to look for. A path or an identifier stays one phrase."""
    found: list[str] = []
    for piece in folded(query).split():
        for index, run in enumerate(_UNSPACED.split(piece)):
            if index % 2:
                found += map(" ".join, _windows(run))
            elif _WORD.search(run):
                found.append(re.sub("['\u2019]s$", "", run))
    found = list(dict.fromkeys(found))
    return [each for each in found if each.strip("?!.,:;") not in _STOP_WORDS] or found


def stems(text: str) -> frozenset[str]:
    """Returns the rough stems of a text's words, cheap enough to compare on every turn."""
    found: set[str] = set()
    text = folded(text)
    for index, run in enumerate([text] if text.isascii() else _UNSPACED.split(text)):
        if index % 2:
            found.update(_windows(run))
        else:
            words = set(_WORD.findall(run)) - _STOP_WORDS
            found.update(w.removesuffix("s")[:_STEM_CHARS] if w.isalpha() else w for w in words)
    return frozenset(found - {""})


def _windows(run: str) -> list[str]:
    width = 4 if _IS_ALPHABETIC.match(run) else 2
    return [run[start : start + width] for start in range(max(1, len(run) - width + 1))]
