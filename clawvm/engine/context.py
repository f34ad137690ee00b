"""What all of one client's operations share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from clawvm.core.pages import ScopeKind
from clawvm.memory.writes import Validator
from clawvm.store.keys import Scope
from clawvm.store.log import Log
from clawvm.text.tokens import Counter


@dataclass(frozen=True, slots=True)
class Context:
    log: Log
    namespace: str
    counter: Counter
    validators: Sequence[Validator]
    pin_quota: int
    may_pin: bool = True
    """Whether its writes may create, change or archive a hard-pinned page."""

    def scope(self, kind: ScopeKind, id: str | None = None) -> Scope:
        return Scope(self.namespace, kind, id or "")
