"""A chat tool call, whichever way a compatible server spells it."""

from __future__ import annotations

import json
from uuid import uuid4

from clawvm.formats.base import Json


def name_of(call: Json) -> str:
    name: str = (call.get("function") or call.get("custom") or {}).get("name") or ""
    return name


def arguments_of(call: Json) -> str:
    """Return a call's arguments as text. Some servers send an object."""
    arguments = (call.get("function") or {}).get("arguments")
    return json.dumps(arguments) if isinstance(arguments, dict) else arguments or ""


def completed_call(call: Json) -> Json:
    """Add the id and type that some servers leave out, and that a history needs."""
    call = call | {"id": call.get("id") or f"call_{uuid4().hex[:24]}"}
    if function := call.get("function"):
        call["type"] = call.get("type") or "function"
        call["function"] = function | {"arguments": arguments_of(call)}
    return call
