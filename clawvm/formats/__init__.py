"""Provider message shapes, and readers of transcript files."""

from clawvm.core.errors import InvalidInputError
from clawvm.formats.base import Format
from clawvm.formats.openai import OpenAIChat

_FORMATS: dict[str, Format] = {"openai": OpenAIChat()}


def get_format(name: str) -> Format:
    if not isinstance(name, str) or name not in _FORMATS:
        raise InvalidInputError(f"Unknown format {name!r}. Use one of: {', '.join(_FORMATS)}.")
    return _FORMATS[name]
