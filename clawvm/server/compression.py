"""Reads a compressed body, without ever holding more of it than the limit."""

from __future__ import annotations

from io import BytesIO

from starlette.datastructures import Headers
from urllib3 import HTTPResponse
from urllib3.exceptions import HTTPError

from clawvm.server.problems import Refusal


def encoding_of(headers: Headers) -> str:
    """Return the body's content encoding, or nothing if it is plain."""
    names = ",".join(headers.getlist("content-encoding")).lower().replace(" ", "").split(",")
    names = [name for name in names if name not in ("", "identity")]
    known = ", ".join(HTTPResponse.CONTENT_DECODERS)
    if len(names) > 1 or not set(names) <= set(HTTPResponse.CONTENT_DECODERS):
        detail = f"Content-Encoding must be one of {known}."
        raise Refusal(415, "INVALID_INPUT", detail, {"Accept-Encoding": known})
    return "".join(names)


def decompressed(raw: bytes, encoding: str, most_bytes: int) -> bytes:
    """Return the body, or its first `most_bytes`."""
    # urllib3 offers its decoders only through a response.
    reader = HTTPResponse(BytesIO(raw), {"content-encoding": encoding}, preload_content=False)
    try:
        body = reader.read(most_bytes)
        # Only a read at the end reports a body that was cut short.
        return body if len(body) == most_bytes else body + reader.read()
    except HTTPError:
        raise Refusal(400, "INVALID_INPUT", f"The body is not valid {encoding}.") from None
