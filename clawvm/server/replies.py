"""JSON responses that lose nothing."""

from __future__ import annotations

import dataclasses
import datetime
import json
from typing import Any

from starlette.responses import JSONResponse


class Reply(JSONResponse):
    """A JSON response, of data or of bytes that are JSON already."""

    def render(self, content: Any) -> bytes:
        return content if isinstance(content, bytes) else encode(content)


def encode(content: Any) -> bytes:
    """Encode any JSON data. orjson refuses big integers, and it and pydantic lone surrogates."""
    return json.dumps(content, separators=(",", ":"), default=_as_json).encode()


def _as_json(value: Any) -> Any:
    return value.isoformat() if isinstance(value, datetime.date) else fields_of(value)


def fields_of(record: Any) -> dict[str, Any]:
    names = (each.name for each in dataclasses.fields(record))
    return {name: getattr(record, name) for name in names if not name.startswith("_")}
