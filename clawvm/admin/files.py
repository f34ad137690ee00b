"""Opening a user's file as text."""

from __future__ import annotations

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from clawvm.core.errors import InvalidInputError


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Open a UTF-8 or UTF-16 file, dropping its byte order mark and making line ends newlines."""
    try:
        if path.exists() and not path.is_file():
            raise InvalidInputError(f"{path} is not a regular file.")
        with path.open("rb") as raw:
            yield io.TextIOWrapper(raw, json.detect_encoding(raw.peek(4)))
    except OSError as error:
        raise InvalidInputError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeError:
        raise InvalidInputError(f"{path} is not valid Unicode. Save it as UTF-8.") from None
