"""Names the guards that a commit reads and writes.

Replicas of every version must spell them alike.
"""

TRANSCRIPT = "transcript"
"""Turns commit by compare-and-set on it."""
MEMORY = "memory"
"""A turn reads it, to see its own scope's writes. It watches the other scopes' logs instead."""
PINNED = "pinned"
"""For the quota on hard pins."""
ERASURE = "erasure"
"""A worker reads it, so that nothing made from erased text can land."""
STAGES = "stages"
"""Held to settle a stage, or to change its text."""
NOTES = "notes"
SUMMARIES = "summaries"
STORY = "story"
"""An erasure reads it, so that it misses no story that covers the page."""
FACTS = "facts"
"""Held to claim, write or erase drawn facts, and to record a session's progress with them."""
VECTORS = "vectors"
SNAPSHOT = "snapshot"


def page(name: str) -> str:
    """Return the guard that every write to a memory page writes."""
    return f"page {name}"


def shape(name: str) -> str:
    """Return the guard that every write to a memory page but an append writes.

    Appends read only this guard, so that they do not get in each other's way.
    """
    return f"shape {name}"
