"""Caches the request that a session sent last."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from clawvm.core.layout import Block
from clawvm.formats.messages import Message


class LastRequest:
    """A process's copy of the last request.

    It may be behind the log. `render.last_request` returns it up to date.
    """

    def __init__(self) -> None:
        self.blocks: Sequence[Block] = ()
        self.messages: Sequence[Message] = ()
        """One for each block."""
        self.renderings: dict[str, Any] = {}
        """By reference. All of them are stored."""

    def replace(
        self, blocks: Sequence[Block], messages: Sequence[Message], renderings: dict[str, Any]
    ) -> None:
        self.blocks, self.messages = blocks, messages
        if renderings:
            known = self.renderings | renderings
            used = (part.ref for block in blocks for part in block.parts)
            self.renderings = {ref: known[ref] for ref in used if ref in known}
