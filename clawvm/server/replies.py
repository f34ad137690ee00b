"""JSON responses that lose nothing."""

from __future__ import annotations

import dataclasses
import json
from typing import Any

from starlette.responses import JSONResponse


class Reply(JSONResponse):
    """orjson refuses big integers, and both it and pydantic refuse lone surrogates."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, separators=(",", ":"), default=fields_of).encode()


def fields_of(record: Any) -> dict[str, Any]:
    names = (each.name for each in dataclasses.fields(record))
    return {name: getattr(record, name) for name in names if not name.startswith("_")}
