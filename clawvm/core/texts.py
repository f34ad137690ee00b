"""How the text beside the log is spelled in Redis."""

from __future__ import annotations

import hashlib
import json
from typing import Any

# Not orjson: it refuses lone surrogates and reads integers above 64 bits as floats.
_AS_GIVEN = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False)
_SORTED = json.JSONEncoder(
    ensure_ascii=False, separators=(",", ":"), check_circular=False, sort_keys=True
)


def to_json(value: Any) -> str:
    return _AS_GIVEN.encode(value)


def encode_text(value: Any) -> bytes:
    return _AS_GIVEN.encode(value).encode("utf-8", "surrogatepass")


def decode_text(stored: bytes) -> Any:
    return json.loads(stored.decode("utf-8", "surrogatepass"))


def fingerprint(value: Any) -> str:
    """Equal for equal JSON values, whatever their key order."""
    return hashlib.sha256(_SORTED.encode(value).encode("utf-8", "surrogatepass")).hexdigest()[:32]
