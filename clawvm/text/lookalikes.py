"""Shows text as a reader sees it: without what is invisible, and with look-alikes as ASCII."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache

_UNUSUAL = re.compile(r"[^\t\n -~]")
_BREAKS = "\r\x0b\x0c\x1c\x1d\x1e\x85\u2028\u2029"
_INVISIBLE_LETTERS = "\u115f\u1160\u3164\uffa0"
_BLANK_BRAILLE = "\u2800"
# Cyrillic, Greek and Latin letters, and punctuation, that Unicode does not decompose.
_TWINS = {
    "a": "\u0430\u0410\u03b1\u0391\u0251",
    "c": "\u0441\u0421\u03f2\u03f9",
    "d": "\u0501",
    "e": "\u0435\u0415\u0395",
    "h": "\u04bb\u041d\u0397",
    "i": "\u0456\u0406\u03b9\u0399\u0131",
    "l": "\u04cf\u04c0\u01c0",
    "m": "\u043c\u041c\u039c\u1d0d",
    "n": "\u039d\u0578",
    "o": "\u043e\u041e\u03bf\u039f",
    "r": "\u0433",
    "s": "\u0455\u0405",
    "t": "\u0442\u0422\u03a4",
    "u": "\u03c5\u057d",
    "v": "\u03bd\u0475\u0474",
    "w": "\u051d\u051c",
    ":": "\u02d0\u0589\u2236\ua789",
    '"': "\u201c\u201d\u201e",
}
_TWIN_OF = {twin: plain for plain, twins in _TWINS.items() for twin in twins}


def as_seen(text: str) -> str:
    """Returns text as it looks. Breaks other than \\n become \\r, as they may pass for blanks."""
    return _UNUSUAL.sub(lambda found: char_as_seen(found[0]), text)


@lru_cache(maxsize=16_384)
def char_as_seen(char: str) -> str:
    if not _UNUSUAL.match(char):
        return char
    if char in _BREAKS:
        return "\r"
    if char in _TWIN_OF:
        return _TWIN_OF[char]
    category, name = unicodedata.category(char), unicodedata.name(char, "")
    if category in ("Cc", "Cf", "Cn", "Me", "Mn") or char in _INVISIBLE_LETTERS:
        return ""
    if (parts := unicodedata.normalize("NFKD", char)) != char:
        return as_seen(parts)
    if category == "Zs" or char == _BLANK_BRAILLE:
        return " "
    if category == "Ps" or name.startswith("LEFT SQUARE BRACKET"):
        return "["
    if category == "Pe" or name.startswith("RIGHT SQUARE BRACKET"):
        return "]"
    return str(unicodedata.decimal(char)) if category == "Nd" else char
