"""Anthropic's binding of a thinking block to everything before it.

A signature names the prefix without its thinking, and the thinking block just before. So blocks can
be removed from the start or the end, but not from the middle, and none can be put back.
"""

import hashlib
import json

from .anthropic import THINKING, blocks_of, located_blocks
from .common import require


def _canonical(block):
    fields = {k: v for k, v in block.items() if v is not None and k != "cache_control"}
    if block.get("type") == "tool_result":
        fields["content"] = [_canonical(inner) for inner in blocks_of(block.get("content"))]
    return fields


def spelling(role, block):
    """The block as bytes that ignore cache marks, nulls and a string against one text block."""
    return json.dumps([role, _canonical(block)], sort_keys=True).encode()


def _field(block):
    return "signature" if block["type"] == "thinking" else "data"


def _thinking(body):
    """Each thinking block, with its path and the digest of what it is bound to."""
    prefix = hashlib.sha256()
    for where, role, block in located_blocks(body):
        if block.get("type") in THINKING:
            own = prefix.copy()
            own.update(json.dumps([block["type"], block.get("thinking")]).encode())
            yield where, block, own.hexdigest()[:32]
        else:
            prefix.update(spelling(role, block))


def sign(body, content):
    """Sign, in place, the thinking in the content of a reply to this request."""
    whole = body | {"messages": [*body["messages"], {"role": "assistant", "content": content}]}
    previous = "first"
    for _, block, digest in _thinking(whole):
        if any(block is new for new in content):
            # Real ones are long, which matters to an estimate that counts them as text.
            block[_field(block)] = f"{digest}.{previous}.{digest * 8}"
        previous = digest


def verify(body):
    previous = None
    for where, block, digest in _thinking(body):
        invalid = f"{where}: Invalid `{_field(block)}` in `{block['type']}` block"
        parts = block[_field(block)].split(".")
        require(len(parts) == 3 and parts[2] == parts[0] * 8, invalid)
        require(
            parts[0] == digest and previous in (None, parts[1]),
            f"{invalid}. The block is bound to a different conversation. Remove the block, or set "
            '`thinking.block_binding.prefix_mismatch_behavior` to "drop_block".',
        )
        previous = digest
