"""A chat tool call, whichever way a compatible server spells it."""

from __future__ import annotations

import json
from uuid import uuid4

from clawvm.formats.base import Json


def name_of(call: Json) -> str:
    name: str = (call.get("function") or call.get("custom") or {}).get("name") or ""
    return name


def arguments_of(call: Json) -> str:
    """Some servers send an object in place of its text."""
    arguments = (call.get("function") or {}).get("arguments")
    return json.dumps(arguments) if isinstance(arguments, dict) else arguments or ""


def completed_call(call: Json) -> Json:
    """Some servers leave these out, but no history is valid without them."""
    call = call | {"id": call.get("id") or f"call_{uuid4().hex[:24]}"}
    if function := call.get("function"):
        call["type"] = call.get("type") or "function"
        call["function"] = function | {"arguments": arguments_of(call)}
    return call
