"""Measures base64 media from its headers: an image's pixels, a PDF's pages, a clip's length.

The files are not trusted, so each function returns None or 0 for one that it cannot read. The
libraries are imported on first use, as most sessions hold no media.
"""

from __future__ import annotations

import io
import re
import time
from base64 import b64decode
from contextlib import suppress
from typing import Any

from clawvm.core.effort import expect_long_work

_CPU_SECONDS = 1.0
_MOST_UNPACKED_BYTES = 2**19
_LEAST_AUDIO_BYTES_A_SECOND = 100
_PDF_PAGE = re.compile(rb"/Type\s{0,9}/Page\b")
_URL_SAFE = b"-_"


class _Decoded(io.RawIOBase):
    """Base64 text as a file that decodes only what is read, and fails a reader that is slow."""

    def __init__(self, encoded: str) -> None:
        # Some encoders wrap their lines, which would put every offset out.
        self._encoded = encoded.replace("\n", "").replace("\r", "") if "\n" in encoded else encoded
        self._size = len(self._encoded) * 3 // 4 - self._encoded[-2:].count("=")
        self._at, self._deadline = 0, time.thread_time() + _CPU_SECONDS

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = max(0, (0, self._at, self._size)[whence] + offset)
        return self._at

    def readinto(self, buffer: Any) -> int:
        if time.thread_time() > self._deadline:
            raise TimeoutError
        group, skip = divmod(self._at, 3)
        text = self._encoded[group * 4 : (group + (skip + len(buffer) + 2) // 3) * 4]
        data = b64decode(text + "==", _URL_SAFE)[skip : skip + len(buffer)]
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)


class _File(io.BufferedReader):
    def __init__(self, encoded: str) -> None:
        super().__init__(_Decoded(encoded))
        self._most = len(encoded)

    def read(self, size: int | None = -1) -> bytes:
        # The buffer is allocated first, and a header can claim any size.
        return super().read(self._most if size is None or size < 0 else min(size, self._most))


def pixels(encoded: str) -> tuple[int, int] | None:
    """Return an image's width and height."""
    import imagesize

    with suppress(Exception):
        file = _File(encoded)
        if not file.peek().startswith(b"<"):  # No provider takes SVG, and it has to be parsed.
            width, height = imagesize.get(file, exif_rotation=False)
            if width > 0 and height > 0:
                return int(width), int(height)
    return None


def pages(encoded: str) -> int:
    """Count the pages of a PDF."""
    try:
        if b"%PDF-" not in _File(encoded).read(1_024):
            return 0
    except ValueError:
        return 0
    expect_long_work()
    import pypdf

    limits = pypdf.apply_configuration(
        zlib_maximum_output_length=_MOST_UNPACKED_BYTES,
        lzw_maximum_output_length=_MOST_UNPACKED_BYTES,
        brotli_maximum_output_length=_MOST_UNPACKED_BYTES,
        run_length_maximum_output_length=_MOST_UNPACKED_BYTES,
    )
    with suppress(Exception), limits:
        # Strict, since repairing a file is slow and fills the caller's log.
        count = len(pypdf.PdfReader(_File(encoded), strict=True).pages)
        if 0 < count < len(encoded):  # An encrypted file's count is only its own claim.
            return count
    with suppress(ValueError, TimeoutError):
        return sum(1 for _ in _PDF_PAGE.finditer(_File(encoded).read()))
    return 0


def seconds(encoded: str) -> float:
    """Return the length of an audio clip."""
    from tinytag import TinyTag

    size = len(encoded) * 3 // 4
    with suppress(Exception):
        file = _File(encoded)
        is_wave = file.peek().startswith(b"RIFF")
        tag = TinyTag.get(file_obj=file, tags=False)
        length = tag.duration or 0.0
        if is_wave and tag.bitrate:
            # One that was written as a stream has no true length in its header.
            by_size = size * 8 / (tag.bitrate * 1_000)
            length = min(length or by_size, by_size)
        if 0 < length <= size / _LEAST_AUDIO_BYTES_A_SECOND:
            return length
    return 0.0
