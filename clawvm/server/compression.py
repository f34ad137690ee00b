"""Reads a compressed body, without ever holding more of it than the limit."""

from __future__ import annotations

import gzip
import sys
import zlib
from collections.abc import Callable
from io import BytesIO

import brotli
from starlette.datastructures import Headers

from clawvm.server.problems import Refusal

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


def _gzip(raw: bytes, most: int) -> bytes:
    return gzip.GzipFile(fileobj=BytesIO(raw)).read(most)


def _zstd(raw: bytes, most: int) -> bytes:
    return zstd.ZstdFile(BytesIO(raw)).read(most)


def _deflate(raw: bytes, most: int) -> bytes:
    decoder = zlib.decompressobj()
    return _whole(decoder.decompress(raw, most), most, ended=decoder.eof)


def _brotli(raw: bytes, most: int) -> bytes:
    decoder = brotli.Decompressor()
    body = decoder.process(raw, output_buffer_limit=most)[:most]
    return _whole(body, most, ended=decoder.is_finished())


def _whole(body: bytes, most: int, *, ended: bool) -> bytes:
    if not ended and len(body) < most:
        raise EOFError
    return body


_DECODERS: dict[str, Callable[[bytes, int], bytes]] = {
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": _deflate,
    "zstd": _zstd,
    "br": _brotli,
}


def encoding_of(headers: Headers) -> str:
    """Return the body's content encoding, or nothing if it is plain."""
    names = ",".join(headers.getlist("content-encoding")).lower().replace(" ", "").split(",")
    names = [name for name in names if name not in ("", "identity")]
    known = ", ".join(_DECODERS)
    if len(names) > 1 or not set(names) <= set(_DECODERS):
        detail = f"Content-Encoding must be one of {known}."
        raise Refusal(415, "INVALID_INPUT", detail, {"Accept-Encoding": known})
    return "".join(names)


def decompressed(raw: bytes, encoding: str, most_bytes: int) -> bytes:
    """Return the body, or its first `most_bytes`."""
    try:
        return _DECODERS[encoding](raw, most_bytes)
    except (EOFError, OSError, zlib.error, zstd.ZstdError, brotli.error):
        raise Refusal(400, "INVALID_INPUT", f"The body is not valid {encoding}.") from None
