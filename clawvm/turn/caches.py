"""Caches what a process knows of a session, so that a warm turn costs only its new text.

Each stage keeps a small cache of its own here, as a private class.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

from clawvm.core.draft import Caches, Draft
from clawvm.core.transcript import Transcript


class WindowCache(ABC):
    """A cache that a repack trims, so that it does not grow with the session."""

    @abstractmethod
    def trim(self, working_set: set[int]) -> None:
        """Drop what belongs to any other page."""


class SessionCaches(Caches):
    """One session's caches. They may quote the other scopes, so they lapse with those."""

    others: Sequence[object] = ()

    @classmethod
    def among(cls, drafts: Sequence[Draft]) -> SessionCaches:
        """Return the caches of the first draft's session, or new ones if they have lapsed."""
        caches, others = drafts[0].caches.of(cls), [each.caches.identity for each in drafts[1:]]
        if caches.others != others:
            caches = drafts[0].caches[cls] = cls()
            caches.others = others
        return caches

    def trim(self, transcript: Transcript) -> None:
        """Drop what the caches hold of pages outside the working set."""
        working_set = transcript.working_set()
        for cache in self.values():
            if isinstance(cache, WindowCache):
                cache.trim(working_set)
