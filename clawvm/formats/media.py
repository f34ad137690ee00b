"""Estimates the tokens of media.

Providers bill by pixels, pages and seconds, not by base64 text.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil, sqrt
from typing import Any

from clawvm.core.texts import to_json
from clawvm.formats import media_files
from clawvm.formats.base import Json, Media, Thought
from clawvm.formats.providers import Billing, ImageRate

# Our estimates for what cannot be measured: a URL, a file id, or data that no reader knows.
IMAGE_TOKENS = 1_600
FILE_BYTES_PER_TOKEN = 32
TEXT_BYTES_PER_TOKEN = 3
AUDIO_BYTES_PER_TOKEN = 400
ENCRYPTED_CHARS_PER_TOKEN = 6

_LEAST_IMAGE_TOKENS = 85
_PCM_SAMPLE_BYTES, _PCM_RATE = 2, 24_000
_HEADER_CHARS = 256


def image(billing: Billing, source: Any, detail: Any = None) -> Media:
    """Describe an image. Here and below, `source` is base64, a data URL, a URL, or None."""
    rate = billing.by_detail.get(str(detail))
    return Media("image", _image_tokens, ((rate,) if rate else billing.image, source))


def file(billing: Billing, source: Any) -> Media:
    return Media("file", _file_tokens, (billing, source))


def audio(billing: Billing, source: Any, format: Any = None) -> Media:
    return Media("audio", _audio_tokens, (billing, source, format))


def document(images: Sequence[Media], text_bytes: int) -> Media:
    """Describe a document that is made of images and text."""
    return Media("file", _document_tokens, (tuple(images), text_bytes))


def thought(block: Json) -> Thought:
    """Estimate the tokens of a Claude thinking block."""
    sealed = str(block.get("signature") or block.get("data") or "")
    return Thought(str(block.get("thinking") or ""), len(sealed) // ENCRYPTED_CHARS_PER_TOKEN)


def reasoning(item: Json, framing: int) -> Thought:
    """Estimate the tokens of a Responses reasoning item."""
    shown = [item[field] for field in ("summary", "content") if item.get(field)]
    hidden = len(str(item.get("encrypted_content") or "")) // ENCRYPTED_CHARS_PER_TOKEN
    return Thought(to_json(shown) if shown else "", hidden + framing)


def _split(source: Any) -> tuple[str, str]:
    """Return a source's media type, if it has one, and its base64 data, if it is inline."""
    if not isinstance(source, str) or "://" in source[:_HEADER_CHARS]:
        return "", ""
    if not source.startswith("data:"):
        return "", source
    header, _, data = source.partition(",")
    return header.removeprefix("data:").lower(), data


def _image_tokens(rates: Sequence[ImageRate], source: Any) -> int:
    data = _split(source)[1]
    if size := data and media_files.pixels(data):
        return max(_LEAST_IMAGE_TOKENS, *(_patches(rate, *size) for rate in rates))
    return min(IMAGE_TOKENS, max(rate.most_tokens for rate in rates))


def _patches(rate: ImageRate, width: int, height: int) -> int:
    by_area = rate.patch * sqrt(rate.most_tokens / (width * height))
    scale = min(1, rate.longest_side / max(width, height), by_area)
    across, down = (ceil(max(1, round(side * scale)) / rate.patch) for side in (width, height))
    return min(rate.most_tokens, across * down)


def _file_tokens(billing: Billing, source: Any) -> int:
    kind, data = _split(source)
    size = len(data) * 3 // 4
    if kind.startswith(("text/", "application/json")):
        return 1 + size // TEXT_BYTES_PER_TOKEN
    if kind.startswith("image/"):
        return _image_tokens(billing.image, data)
    if pages := media_files.pages(data):
        return pages * billing.pdf_page
    return max(IMAGE_TOKENS, size // FILE_BYTES_PER_TOKEN) if data else billing.pdf_page


def _audio_tokens(billing: Billing, source: Any, format: Any) -> int:
    kind, data = _split(source)
    if not data:
        return 60 * billing.audio_second
    size, fields = len(data) * 3 // 4, format if isinstance(format, dict) else {"type": format}
    if "pcm" in f"{kind} {fields.get('type')}":  # Bare samples, with no header.
        rate = fields.get("sample_rate")
        rate = rate if type(rate) is int and rate > 0 else _PCM_RATE
        seconds = size / (_PCM_SAMPLE_BYTES * rate)
    else:
        seconds = media_files.seconds(data)
    return ceil(seconds * billing.audio_second) or 1 + size // AUDIO_BYTES_PER_TOKEN


def _document_tokens(images: Sequence[Media], text_bytes: int) -> int:
    return sum(each.tokens for each in images) + text_bytes // 2
