"""Token estimates for media. Providers bill by pixels, pages and seconds, not by base64 text."""

from __future__ import annotations

from clawvm.formats.base import Media

IMAGE_TOKENS = 1_600
LOW_DETAIL_IMAGE_TOKENS = 85
FILE_BYTES_PER_TOKEN = 32
AUDIO_BYTES_PER_TOKEN = 400


def image(*, low_detail: bool = False) -> Media:
    return Media("image", LOW_DETAIL_IMAGE_TOKENS if low_detail else IMAGE_TOKENS)


def file(base64_chars: int) -> Media:
    return Media("file", max(IMAGE_TOKENS, base64_chars * 3 // 4 // FILE_BYTES_PER_TOKEN))


def audio(base64_chars: int) -> Media:
    return Media("audio", 1 + base64_chars * 3 // 4 // AUDIO_BYTES_PER_TOKEN)
