"""Counts tokens, with a tiktoken encoding or the application's own function."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import lru_cache
from numbers import Integral

import tiktoken

from clawvm.core.errors import InvalidInputError
from clawvm.text.encodings import BUNDLED_ENCODING, load_encoding

DEFAULT_COUNTER = BUNDLED_ENCODING

# tiktoken panics on a million spaces, and slows down on any very long unbroken run.
CHUNK_CHARS = 65_536
# Places where every OpenAI pre-tokeniser splits, so that a cut changes no token: before a space
# that follows anything visible, and where a word or number ends (but not at an apostrophe).
NATURAL_BOUNDARY = re.compile(r"(?<=\S) |(?<=[^\W_])[\t\r\n!-&(-/:-@\[-`{-~\u3001\u3002\uff0c]")
# A cut inside a run may save a token or two; this keeps the total from falling below the truth.
_FORCED_CUT_MARGIN = 8
_DIGITS_PER_GROUP = 3
_CACHED_CHUNKS = 8
# The same tool names come up on every turn.
_NAME_CHARS = 16
_CACHED_NAMES = 256

# Stored counter names hold the count of this text: changing it renames every custom counter.
_PROBE_TEXT = 64 * (
    "The agent's 3rd call wasn't retried: HTTP 429 after 1,234.56 ms.\n"
    '\tdef fit(pages):  return {"naïve": [0x1F, None]}  # 予算を超えた, превышен 🙂\n'
)


class Counter(ABC):
    """Counts the tokens of a text."""

    name: str
    """Stored with counts, so that those of another counter are not trusted."""
    adds_up = False
    """Cutting a text before a space that follows anything visible leaves its count the same."""

    @abstractmethod
    def __call__(self, text: str) -> int: ...


def get_counter(counter: str | Callable[[str], int] | None) -> Counter:
    """Returns the counter for a tiktoken encoding's name or a function. Loads nothing yet."""
    if counter is None:
        counter = DEFAULT_COUNTER
    if isinstance(counter, Counter):
        return counter
    if isinstance(counter, str):
        return _EncodingCounter(counter)
    if callable(counter):
        return _FunctionCounter(counter)
    raise InvalidInputError(
        "counter must be the name of a tiktoken encoding or a function from text to a number of "
        f"tokens, not {type(counter).__name__}."
    )


class _EncodingCounter(Counter):
    adds_up = True

    def __init__(self, name: str) -> None:
        if name != BUNDLED_ENCODING and name not in (known := tiktoken.list_encoding_names()):
            raise InvalidInputError(
                f"Unknown token counter {name!r}. Give a function, or one of: {', '.join(known)}."
            )
        self.name = name
        self._encode: Callable[[str], list[int]] = self._load_and_encode
        self._count_name = lru_cache(_CACHED_NAMES)(lambda text: len(self._encode(text)))

    def __call__(self, text: str) -> int:
        if len(text) <= _NAME_CHARS:
            return self._count_name(text)
        if len(text) <= CHUNK_CHARS:
            return len(self._encode(text))
        # Long runs are slow to encode, but their chunks are alike.
        count = lru_cache(_CACHED_CHUNKS)(lambda chunk: len(self._encode(chunk)))
        return sum(count(chunk) + forced * _FORCED_CUT_MARGIN for chunk, forced in _split(text))

    def _load_and_encode(self, text: str) -> list[int]:
        self._encode = load_encoding(self.name).encode_ordinary
        return self._encode(text)


class _FunctionCounter(Counter):
    def __init__(self, function: Callable[[str], int]) -> None:
        self._function = function
        named = function if hasattr(function, "__qualname__") else type(function)
        self._label = f"{getattr(named, '__module__', None) or 'builtins'}.{named.__qualname__}"
        self.name = f"{self._label}:{self(_PROBE_TEXT)}"

    def __call__(self, text: str) -> int:
        count: object = self._function(text)
        if isinstance(count, bool) or not isinstance(count, int | Integral):
            raise self._bad_result(f"a {type(count).__name__}")
        if (tokens := int(count)) < 0:
            raise self._bad_result(str(tokens))
        return tokens

    def _bad_result(self, result: str) -> InvalidInputError:
        return InvalidInputError(
            f"The token counter {self._label} returned {result}; "
            "it must return an int of 0 or more."
        )


def _split(text: str) -> Iterator[tuple[str, bool]]:
    """Yields each chunk, and whether the cut after it was forced where no token ends."""
    start = 0
    while (limit := start + CHUNK_CHARS) < len(text):
        if boundary := NATURAL_BOUNDARY.search(text, start + CHUNK_CHARS // 2, limit):
            end = boundary.start()
        else:
            # Digits are grouped from the start of their run: a cut must not shift the groups.
            end = limit - _trailing_digits(text[start:limit]) % _DIGITS_PER_GROUP
        yield text[start:end], not boundary
        start = end
    yield text[start:], False


def _trailing_digits(text: str) -> int:
    run = re.match(r"\d+", text[::-1])
    return run.end() if run else 0
