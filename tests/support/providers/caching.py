"""Anthropic's prompt cache, which is written only at marks."""

import hashlib

from .anthropic import block_tokens, located_blocks, marks_on
from .signatures import spelling

# A mark also finds what was cached up to this many blocks before it.
LOOKBACK = 20


class Cache:
    def __init__(self):
        self._prefixes = set()

    def use(self, body):
        """How many of the request's tokens are read from the cache, and how many written."""
        prefix, tokens, ends, marks = hashlib.sha256(), 0, [], []
        for position, (_, role, block) in enumerate(located_blocks(body)):
            prefix.update(spelling(role, block))
            tokens += block_tokens(role, block)
            ends.append((prefix.digest(), tokens))
            if marks_on(block):
                marks.append(position)
        if body.get("cache_control"):
            marks.append(len(ends) - 1)
        reached = (end for mark in marks for end in ends[max(0, mark - LOOKBACK) : mark + 1])
        read = max((size for digest, size in reached if digest in self._prefixes), default=0)
        self._prefixes.update(ends[mark][0] for mark in marks)
        return read, (ends[marks[-1]][1] - read if marks else 0)
