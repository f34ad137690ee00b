"""Reads and writes the message formats of each provider."""

from clawvm.core.errors import InvalidInputError
from clawvm.formats.anthropic import AnthropicMessages
from clawvm.formats.base import Format
from clawvm.formats.openai import OpenAIChat
from clawvm.formats.responses import OpenAIResponses

_FORMATS = {each.name: each for each in (OpenAIChat(), AnthropicMessages(), OpenAIResponses())}


def get_format(name: str) -> Format:
    if not isinstance(name, str) or name not in _FORMATS:
        raise InvalidInputError(f"Unknown format {name!r}. Use one of: {', '.join(_FORMATS)}.")
    return _FORMATS[name]
