"""Defines the options that a session is opened with."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from clawvm.core.errors import AccessDeniedError, InvalidInputError
from clawvm.core.layout import Footprint
from clawvm.core.pages import ScopeKind
from clawvm.core.transcript import Transcript
from clawvm.formats.base import Format, ToolSpec
from clawvm.text.shrink import Resolver
from clawvm.text.tokens import Counter
from clawvm.turn.own_tools import MEMORY_READ, OWN_TOOLS

DEFAULT_BUDGET = 32_000


@dataclass(frozen=True, kw_only=True, slots=True)
class ToolPolicy:
    """How ClawVM treats the results of one tool."""

    pinned: bool = False
    """True keeps them whole in every request, as a loaded skill needs."""
    resolver: Resolver | None = None
    """A function that shrinks a result, given its text and about how many characters to keep."""
    reusable: bool = False
    """True answers a repeated call from the stored result."""
    lifetime: float | None = None
    """For how many seconds a result may be reused, by default without limit."""

    def __post_init__(self) -> None:
        if self.resolver is not None and not callable(self.resolver):
            raise InvalidInputError("resolver must be a function of the text and a size.")
        if self.lifetime is not None and not (
            self.reusable and isinstance(self.lifetime, int | float) and self.lifetime >= 0
        ):
            raise InvalidInputError("lifetime must be a number of seconds, with reusable=True.")


@dataclass(frozen=True, kw_only=True, slots=True)
class Settings:
    """The options of one open session."""

    session: str
    user: str | None
    budget: int | None
    format: Format
    counter: Counter
    tool_policies: Mapping[str, ToolPolicy]
    memory_tools: bool
    oversize: Literal["error", "page"]
    max_bytes: int
    max_images: int
    shared_writes: bool
    model_writes: bool = True
    parent: str | None = None
    """For a subagent's session, the session that it is erased with."""
    remember: str | None = None
    """The group that it was asked to remember in, "" for `True`. `group` has the last word."""
    own_marks: bool = True
    """False leaves out ClawVM's cache marks."""
    only_as_given: bool = False
    """For the proxy: take the turn only if its request is the caller's history, unchanged."""

    answered_trailer: tuple[int, int] | None = None
    """For the proxy's later rounds: the version of the request's trailer, and how many of the
    history's last pages follow it."""

    @property
    def scopes(self) -> tuple[ScopeKind, ...]:
        """The scopes that the session sees, nearest first."""
        return ("session", "shared") if self.user is None else ("session", "user", "shared")

    @property
    def own_tools(self) -> tuple[ToolSpec, ...]:
        if not self.memory_tools:
            return ()
        return OWN_TOOLS if self.model_writes else (MEMORY_READ,)

    def limits(self, transcript: Transcript) -> Footprint:
        """Return the limits on a request. With no budget given, the last turn's applies."""
        budget = self.budget or (transcript.turn.budget if transcript.turn else DEFAULT_BUDGET)
        return Footprint(budget, self.max_bytes, self.max_images)

    def group(self, transcript: Transcript) -> str | None:
        """Return the group of sessions that it finds, or None. Once stored, that never changes."""
        return self.remember if transcript.remember is None else transcript.remember

    def require_owner(self, transcript: Transcript) -> None:
        """Raise `AccessDeniedError` if the session was first opened as someone else."""
        if transcript.opened and transcript.opened.user != self.user:
            how = "with another user" if transcript.opened.user is not None else "without a user"
            raise AccessDeniedError(
                f"Session {self.session!r} was first opened {how}. Open it the same way, or use "
                "another session id."
            )
        if self.remember is not None and self.group(transcript) != self.remember:
            raise InvalidInputError(
                f"Session {self.session!r} was opened with remember={transcript.remember or True!r}"
                ". Open it the same way, or use another session id."
            )
