"""What a sweep asks of each kind of thing that expires by age."""

from __future__ import annotations

from collections.abc import Collection
from typing import ClassVar, NamedTuple, Protocol

from clawvm.core.errors import DAMAGE, ArchiveError, StoreUnavailableError
from clawvm.core.table import PageTable
from clawvm.store.ages import Kind
from clawvm.store.effects import Op
from clawvm.store.keys import Scope


class Survey(NamedTuple):
    """What has expired in one scope."""

    expired: list[str]
    """The ids of messages, or of pages with an expired version."""
    oldest: float | None
    """A time before which nothing else that can expire was written. None if nothing else can."""
    in_part: Collection[str] = ()
    """Those of the expired that keep their later versions, or a harness's rules."""


class Expiry(Protocol):
    """The expiry of what was written by a time."""

    kind: ClassVar[Kind]
    cutoff: float

    def survey(self, scope: Scope, table: PageTable) -> Op[Survey]:
        """Find what has expired. It changes nothing, and leaves an archived session where it is."""

    def erase(self, scope: Scope, ids: list[str]) -> Op[list[str]]:
        """Erase those of the latest survey that are still expired, and return them."""

    def erase_copies(self, scope: Scope, ids: list[str]) -> Op[None]:
        """Erase what other scopes hold of those of these that have been erased."""


def spares_other_scopes(error: StoreUnavailableError) -> bool:
    """Tell whether a sweep can go on to other scopes after this error."""
    codes = (*DAMAGE, "STORE_FULL", "STORE_CONTENDED")
    return isinstance(error, ArchiveError) or error.code in codes
