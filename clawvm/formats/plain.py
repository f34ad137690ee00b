"""Copies the caller's objects as plain JSON data that ClawVM owns."""

from __future__ import annotations

import marshal
import math
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeGuard

from pydantic import BaseModel

from clawvm.core.errors import InvalidInputError

MAX_DEPTH = 100
_MAX_INTEGER_BITS = 14_000  # Python refuses to read integers of more than 4,300 digits.
_CONTAINERS = frozenset((dict, list))
_SURROGATE = re.compile("[\ud800-\udfff]")


def plain(value: Any, depth: int = 0) -> Any:
    """Return a deep copy that holds only JSON's types. Strings are shared, not copied."""
    if type(value) is str or value is None or type(value) is bool:
        return value
    if depth > MAX_DEPTH:
        raise InvalidInputError(f"it is nested more than {MAX_DEPTH} levels deep", code="TOO_LARGE")
    if isinstance(value, (dict, Mapping)):
        copy = {}
        for key, item in value.items():
            if not isinstance(key, str):
                raise InvalidInputError("it has a key that is not a string")
            copy[str.__str__(key)] = item if type(item) is str else plain(item, depth + 1)
        return copy
    if isinstance(value, (list, tuple)):
        return [plain(item, depth + 1) for item in value]
    if isinstance(value, BaseModel):
        # The same choice of fields that the providers' SDKs make when they send such an object.
        private = getattr(value, "__api_exclude__", None)
        fields = value.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=private)
        return plain(fields, depth)
    return _scalar(value)


def _scalar(value: Any) -> str | int | float:
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int) and value.bit_length() <= _MAX_INTEGER_BITS:
        return int(value)
    if isinstance(value, float) and math.isfinite(value):
        return float(value)
    what = repr(value) if isinstance(value, float) else f"a value of type {type(value).__name__}"
    raise InvalidInputError(f"it holds {what}, which JSON cannot express")


def valid_text(text: str) -> str:
    """Replace each lone surrogate with one U+FFFD, so that positions in the text do not move."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            return _SURROGATE.sub("\ufffd", text)
    return text


def valid_unicode(value: Any) -> Any:
    """Apply `valid_text` to every string in a JSON value."""
    if type(value) is str:
        return valid_text(value)
    if type(value) is dict:
        return {valid_text(key): valid_unicode(item) for key, item in value.items()}
    return [valid_unicode(item) for item in value] if type(value) is list else value


def is_flat(value: Any) -> TypeGuard[dict[str, Any]]:
    """Tell whether a value is a dict that holds no dict or list."""
    return type(value) is dict and _CONTAINERS.isdisjoint(map(type, value.values()))


def copier(value: Any) -> Callable[[], Any]:
    """Return a function that copies a value quickly. Each prompt's caller may change its copy."""
    if is_flat(value):
        return value.copy
    # Version 2 neither interns keys nor tracks shared objects, which only slow a copy down.
    return partial(marshal.loads, marshal.dumps(value, 2))
