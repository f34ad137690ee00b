"""What the validators share. Of the library they use only the vocabulary."""

import functools
import json
import re

from clawvm.text.tokens import get_counter

PER_MESSAGE = 3
# The least that a provider charges for an image or a file.
PER_MEDIUM = 85
NAME = re.compile(r"[a-zA-Z0-9_-]+\Z")
# Fields that a model does not read as text.
_OPAQUE = frozenset(
    ("type", "id", "call_id", "tool_use_id", "status", "cache_control", "signature", "data")
) | {"encrypted_content", "encrypted_index"}


class Refusal(AssertionError):
    """A request that the provider would answer with a 400, in the provider's words."""

    def __init__(self, message, param=None, code=None):
        super().__init__(message)
        self.message, self.param, self.code = message, param, code


def require(condition, message, param=None, code=None):
    if not condition:
        raise Refusal(message, param, code)


def require_json(body):
    try:
        json.dumps(body, ensure_ascii=False, allow_nan=False).encode("utf-8")
    except (ValueError, TypeError) as error:
        raise Refusal(f"The request body is not valid JSON: {error}") from None


@functools.lru_cache(maxsize=20_000)
def count(text):
    return get_counter(None)(text)


def compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def strings_of(value):
    """The readable text of a block whose shape is not known."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from strings_of(item)
    elif isinstance(value, dict):
        yield from strings_of([item for key, item in value.items() if key not in _OPAQUE])


def tokens_in(value):
    return sum(map(count, strings_of(value)))


def openai_error(status, message, param=None, code=None):
    kind = "server_error" if status >= 500 else "invalid_request_error"
    if status == 429:
        kind, code = "requests", code or "rate_limit_exceeded"
    return {"error": {"message": message, "type": kind, "param": param, "code": code}}


def require_field(item, field, kind, where):
    """OpenAI's wording for a field that is absent or of another type."""
    param = f"{where}.{field}"
    missing = f"Missing required parameter: '{param}'."
    require(field in item, missing, param, "missing_required_parameter")
    require(isinstance(item[field], kind), f"Invalid type for '{param}'.", param, "invalid_type")
