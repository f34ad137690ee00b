"""Feed a transcript to a session as the agent that recorded it would have."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from clawvm.client.sync import Session
from clawvm.core.errors import BudgetError, InvalidInputError
from clawvm.core.faults import Fault
from clawvm.harnesses.transcripts import RecordedSession
from clawvm.turn.render.prompt import Prompt


@dataclass(frozen=True, kw_only=True)
class ReplayedTurn:
    """What one request came to."""

    turn: int
    messages: int
    """How many of the transcript's messages came before it."""
    tokens: int
    cached_tokens: int
    repack: str | None
    cache_break: str | None
    faults: tuple[Fault, ...]


def request_ends(transcript: RecordedSession) -> list[int]:
    """List the length of the history at each model call: one before each reply."""
    return [at for at, _, view in transcript.pieces if view.role == "assistant" and at > 0]


def replay(
    transcript: RecordedSession,
    session: Session,
    observe: Callable[[int, Prompt], None] | None = None,
) -> Iterator[ReplayedTurn]:
    """Yield each turn. Once exhausted, the session's history is the whole transcript.

    `observe` is given each request, after the length of its history.
    """
    if session.history():
        # Replaying would branch the history of whoever is using it.
        raise InvalidInputError("That session already has messages. Replay into a new one.")
    stored, model = 0, next(iter(transcript.models.values()), None)
    for end in request_ends(transcript):
        model = transcript.models.get(end, model)
        try:
            prompt = session.assemble(**transcript.request(end), model=model)
        except BudgetError as error:
            error.add_note(f"The replay stopped after {end:,} of the transcript's messages.")
            raise
        stored = end
        if observe:
            observe(end, prompt)
        yield ReplayedTurn(
            turn=prompt.turn,
            messages=end,
            tokens=prompt.tokens,
            cached_tokens=prompt.cached_tokens,
            repack=prompt.repack,
            cache_break=prompt.cache_break,
            faults=prompt.faults,
        )
    session.append(transcript.messages[stored:])
