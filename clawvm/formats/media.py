"""Estimates the tokens of media.

Providers bill by pixels, pages and seconds, not by base64 text.
"""

from __future__ import annotations

from clawvm.core.texts import to_json
from clawvm.formats.base import Json, Media, Thought

IMAGE_TOKENS = 1_600
LOW_DETAIL_IMAGE_TOKENS = 85
FILE_BYTES_PER_TOKEN = 32
AUDIO_BYTES_PER_TOKEN = 400
ENCRYPTED_CHARS_PER_TOKEN = 6


def image(*, low_detail: bool = False) -> Media:
    return Media("image", LOW_DETAIL_IMAGE_TOKENS if low_detail else IMAGE_TOKENS)


def file(base64_chars: int) -> Media:
    return Media("file", max(IMAGE_TOKENS, base64_chars * 3 // 4 // FILE_BYTES_PER_TOKEN))


def thought(block: Json) -> Thought:
    """Estimate the tokens of a Claude thinking block."""
    sealed = str(block.get("signature") or block.get("data") or "")
    return Thought(str(block.get("thinking") or ""), len(sealed) // ENCRYPTED_CHARS_PER_TOKEN)


def reasoning(item: Json, framing: int) -> Thought:
    """Estimate the tokens of a Responses reasoning item."""
    shown = [item[field] for field in ("summary", "content") if item.get(field)]
    hidden = len(str(item.get("encrypted_content") or "")) // ENCRYPTED_CHARS_PER_TOKEN
    return Thought(to_json(shown) if shown else "", hidden + framing)


def audio(base64_chars: int) -> Media:
    return Media("audio", 1 + base64_chars * 3 // 4 // AUDIO_BYTES_PER_TOKEN)
