"""Pieces of a reply that are the same at every provider."""

import json
import uuid

from .common import count

_PIECE = 12


def new_id(prefix):
    return f"{prefix}{uuid.uuid4().hex[:24]}"


def pieces(text):
    return [text[start : start + _PIECE] for start in range(0, len(text), _PIECE)]


def event(data, name=None):
    head = f"event: {name}\n" if name else ""
    return f"{head}data: {json.dumps(data, ensure_ascii=False)}\n\n".encode()


def output_tokens(reply):
    texts = [reply.text or "", reply.thinking or "", *(call.text for call in reply.calls)]
    return max(1, sum(map(count, texts)))
