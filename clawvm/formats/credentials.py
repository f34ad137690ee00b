"""Takes credentials out of tool definitions before they are stored, and puts them back.

Fields are known by the words in their names, so that a provider's next tool is covered too.
Redacting too much costs little: only a rebuilt request shows it.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any

from clawvm.core.texts import to_json
from clawvm.formats.base import Json
from clawvm.formats.plain import plain

REDACTED = "[redacted]"

_SECRET = re.compile(
    r"(^|_)(auth|oauth|authorization|authentication|bearer|token|secrets?|password|passphrase"
    r"|credentials?|headers?|cookies?|env|environment_variables|connection_string"
    r"|(api|access|private|subscription)_?keys?)(_|$)"
)
_ADDRESS = re.compile(r"(^|_)(url|uri|endpoint)s?$")
# These describe a tool's arguments or results, under names that its author chose.
_SCHEMA = re.compile(r"(^|_)(parameters|schema|properties|input_examples)$")
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|-")
_URL = re.compile(r"([\w+.-]+://)?([^/?#]*@)?([^/?#]*)([^?#]*)([?#].*)?", re.S)
_PLAIN_SEGMENT = re.compile(r"[a-z._-]{0,15}|v\d{1,2}((alpha|beta)\d?)?")
_LABELS = ("type", "name", "domain")
_ITEMS_WITH_TOOLS = ("additional_tools", "tool_search_output")


def redacted(definition: Any) -> Any:
    """Return a copy of one tool's definition, or of a list of them, with no credentials."""
    if isinstance(definition, list):
        return list(map(redacted, definition))
    if isinstance(definition, dict):
        return {key: _redacted_field(key, value) for key, value in definition.items()}
    return definition


def redacted_item(item: Json) -> Json:
    """Return a Responses item with no credentials. Two kinds of item define tools."""
    return item | {"tools": redacted(item["tools"])} if _tools_in(item) else item


def restore_in_items(sent: Sequence[Json], given: Iterable[Json], tools: Sequence[Json]) -> None:
    """Give the tools that `sent` defines their credentials, from this call's items and tools."""
    if not (holders := [item for item in sent if _tools_in(item)]):
        return
    items = [item for item in given if _tools_in(item)]
    stored = list(map(redacted_item, items))
    offered = [*(tool for item in items for tool in item["tools"]), *tools]
    by_server = {_server(tool): tool for tool in offered if isinstance(tool, dict)}
    for holder in reversed(holders):
        # From the end, as it is the earlier of two like items that may have been paged out.
        if same := [at for at, item in enumerate(stored) if item == holder]:
            del stored[same[-1]]
            holder["tools"] = plain(items.pop(same[-1])["tools"])
            continue
        for tool in (tool for tool in holder["tools"] if isinstance(tool, dict)):
            for key, value in by_server.get(_server(tool), {}).items():
                if key in tool and tool[key] == _redacted_field(key, value):
                    tool[key] = plain(value)


def _tools_in(item: Json) -> bool:
    return item.get("type") in _ITEMS_WITH_TOOLS and isinstance(item.get("tools"), list)


def _server(tool: Json) -> str:
    """Return what must match before one definition lends its credentials to another."""
    names = ("type", "name", "server_label", "server_url", "connector_id", "tunnel_id")
    return to_json([_redacted_field(name, tool.get(name)) for name in names])


def _redacted_field(key: str, value: Any) -> Any:
    name = _WORD_BREAK.sub("_", key).lower()
    if _SCHEMA.search(name):
        return value
    if _SECRET.search(name):
        return _blanked(value)
    if _ADDRESS.search(name) and isinstance(value, str | list):
        return _redacted_url(value)
    return redacted(value)


def _blanked(value: Any, labels: Sequence[str] = ()) -> Any:
    """Redact every string, except those that label the entries of a list."""
    if isinstance(value, list):
        return [_blanked(entry, _LABELS) for entry in value]
    if isinstance(value, dict):
        return {key: each if key in labels else _blanked(each) for key, each in value.items()}
    return REDACTED if isinstance(value, str) and value else value


def _redacted_url(url: Any) -> Any:
    """Redact all but a URL's host and plain path.

    Hosted servers put a token in the login, the query or the path, so only plain words stay.
    """
    if isinstance(url, list):
        return list(map(_redacted_url, url))
    if not isinstance(url, str) or url.startswith("data:") or not (parts := _URL.fullmatch(url)):
        return redacted(url)
    scheme, login, host, path, rest = parts.groups("")
    path = "/".join(s if _PLAIN_SEGMENT.fullmatch(s) else REDACTED for s in path.split("/"))
    return f"{scheme}{login and REDACTED + '@'}{host}{path}{rest and rest[0] + REDACTED}"
