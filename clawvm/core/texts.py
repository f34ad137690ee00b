"""Encodes, decodes and fingerprints the text that is stored beside the log."""

from __future__ import annotations

import hashlib
import json
from typing import Any

import orjson

# orjson is many times faster, but it refuses lone surrogates and integers above 64 bits, and it
# reads such integers as floats. Both must survive, so they go through the standard library.
_AS_GIVEN = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))
_SORTED = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), sort_keys=True)


def to_json(value: Any) -> str:
    return _AS_GIVEN.encode(value)


def encode_if_ordinary(value: Any) -> bytes | None:
    """Encode a value quickly, or return None if it holds a lone surrogate or a huge integer."""
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        return None


def encode_text(value: Any) -> bytes:
    return encode_if_ordinary(value) or to_json(value).encode("utf-8", "surrogatepass")


def decode_text(stored: bytes) -> Any:
    return json.loads(stored.decode("utf-8", "surrogatepass"))


def tombstone(message_fingerprint: str) -> str:
    """Shorten an erased message's fingerprint to just enough to notice it being sent again."""
    return message_fingerprint[:6]


def fingerprint(value: Any) -> str:
    """Hash a JSON value. Equal values get the same hash, whatever their key order."""
    try:
        encoded = orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
    except orjson.JSONEncodeError:
        encoded = _SORTED.encode(value).encode("utf-8", "surrogatepass")
    return hashlib.blake2b(encoded, digest_size=16).hexdigest()
