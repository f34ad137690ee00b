"""The paper's six policies and six ablations. Each is only settings of the one engine."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

from clawvm.core.errors import InvalidInputError
from clawvm.replay.policies.workload import Boundary


@dataclass(frozen=True, kw_only=True)
class Policy:
    resolves_pointers: bool = False
    prefetches: bool = False
    pins: bool = False
    writes_back_at: tuple[Boundary, ...] = ()
    upgrades_by: Literal["recency", "last use", "utility", "lookahead"] | None = None


_CLAWVM = Policy(
    resolves_pointers=True,
    prefetches=True,
    pins=True,
    writes_back_at=("compact", "reset"),
    upgrades_by="utility",
)
POLICIES = {
    "retrieval": Policy(),
    "retrieval-cache": Policy(resolves_pointers=True),
    "hybrid": Policy(
        resolves_pointers=True, prefetches=True, writes_back_at=("compact",), upgrades_by="recency"
    ),
    "lru": replace(_CLAWVM, upgrades_by="last use"),
    "clawvm": _CLAWVM,
    "oracle": replace(_CLAWVM, upgrades_by="lookahead"),
}
ABLATIONS = {
    "no-pointers": replace(_CLAWVM, resolves_pointers=False),
    "no-compact-writeback": replace(_CLAWVM, writes_back_at=("reset",)),
    "no-pins": replace(_CLAWVM, pins=False),
    "no-reset-writeback": replace(_CLAWVM, writes_back_at=("compact",)),
    "no-upgrades": replace(_CLAWVM, upgrades_by=None),
    "no-prefetch": replace(_CLAWVM, prefetches=False),
}


def policies_named(names: list[str]) -> dict[str, Policy]:
    """Look policies up by name. "all" stands for the six, and "ablations" for those."""
    groups = {name: {name: policy} for name, policy in (POLICIES | ABLATIONS).items()}
    groups |= {"all": POLICIES, "ablations": ABLATIONS}
    chosen: dict[str, Policy] = {}
    for name in names:
        if name not in groups:
            raise InvalidInputError(
                f"There is no policy {name!r}. Choose from {', '.join(groups)}."
            )
        chosen |= groups[name]
    return chosen
