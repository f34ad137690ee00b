"""Reads and spells durations, sizes and counts as people type them."""

from __future__ import annotations

import re
from decimal import Decimal

from clawvm.core.errors import InvalidInputError

_SECONDS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
_PREFIXES = "KMGT"
_WHOLE = r"(?:[0-9]{1,18}|[1-9][0-9]{0,2}(?:,[0-9]{3}){1,5})"
_SIZE = re.compile(rf"({_WHOLE}(?:\.[0-9]{{1,9}})?) ?(?:([{_PREFIXES}])(I)?)?B?")


def parse_duration(what: str, text: str, least: int = 0) -> int:
    """Read a duration as seconds. Units are lower case, since 6M could be meant as months."""
    match = re.fullmatch(r"([0-9]{1,12})([smhd])", text.strip())
    if not match or int(match[1]) < least:
        raise InvalidInputError(f"{what} must be like 30d, 12h, 90m or 45s.")
    return int(match[1]) * _SECONDS[match[2]]


def spell_duration(seconds: int) -> str:
    """Spell a duration exactly, in the largest unit that divides it."""
    return next(f"{seconds // size}{unit}" for unit, size in _SECONDS.items() if not seconds % size)


def parse_size(what: str, text: str) -> int:
    """Read a size as bytes. GB and G are powers of 1,000, and GiB and Gi powers of 1,024."""
    if match := _SIZE.fullmatch(text.strip().upper()):
        power = _PREFIXES.index(match[2]) + 1 if match[2] else 0
        size = Decimal(match[1].replace(",", "")) * (1_024 if match[3] else 1_000) ** power
        if size >= 1 and (power or size == int(size)):
            return int(size)
    raise InvalidInputError(f"{what} must be a size above zero, like 500MB, 1.5GB or 10GiB.")


def spell_size(size: int) -> str:
    """Spell a size roughly, for reading."""
    power = min((len(str(abs(size))) - 1) // 3, len(_PREFIXES))
    return f"{size / 1_000**power:.4g} {_PREFIXES[power - 1]}B" if power else f"{size} B"


def parse_count(what: str, text: str) -> int:
    """Read a whole number above zero."""
    if re.fullmatch(_WHOLE, text.strip()) and (count := int(text.replace(",", ""))):
        return count
    raise InvalidInputError(f"{what} must be a whole number above zero.")
