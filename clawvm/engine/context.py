"""What all of one engine's operations share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from clawvm.core.pages import ScopeKind
from clawvm.memory.writes import Validator
from clawvm.store.keys import Scope
from clawvm.store.log import Log
from clawvm.text.tokens import Counter
from clawvm.turn.settings import ToolPolicy

if TYPE_CHECKING:
    from clawvm.engine.meaning.embedder import Embedder


@dataclass(frozen=True, slots=True)
class Context:
    """One namespace of a log, with the options that its operations follow."""

    log: Log
    namespace: str
    counter: Counter
    tool_policies: Mapping[str, ToolPolicy]
    validators: Sequence[Validator]
    pin_quota: int
    may_pin: bool = True
    """Whether its writes may create, change or archive a hard-pinned page."""
    embedder: Embedder | None = None
    """The model for search by meaning, if one is set."""

    def scope(self, kind: ScopeKind, id: str | None = None) -> Scope:
        """Name a scope of this namespace."""
        return Scope(self.namespace, kind, id or "")
