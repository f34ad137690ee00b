"""A workload: pages by size alone, and what an agent does with them turn by turn."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from clawvm.core.pages import DEFAULT_PIN, PageType, Pin, Resolution

RESOLUTIONS: tuple[Resolution, ...] = get_args(Resolution)
RANK = {resolution: rank for rank, resolution in enumerate(RESOLUTIONS)}

_DEFAULT_FLOOR: dict[PageType, Resolution] = {
    "bootstrap": "full",
    "constraint": "full",
    "plan": "structured",
}

Name = Annotated[str, Field(min_length=1)]
Tokens = Annotated[int, Field(ge=0, le=10**9)]
Boundary = Literal["compact", "reset"]


class WorkloadRecord(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class WorkloadPage(WorkloadRecord):
    """A page of a workload, known only by its type and sizes."""

    page: Name
    type: PageType
    tokens: dict[Resolution, Tokens]
    """Its size at each resolution that it has, from the lowest up."""
    pin: Pin | None = None
    floor: Resolution | None = None
    cost: Annotated[float, Field(ge=0, le=1)] = 0.0
    """How dear it is to get from its source again."""
    session: Name | None = None
    """The only session that sees it."""
    kind: str | None = None
    """What its text is, for the tuned weights."""

    @field_validator("tokens")
    @classmethod
    def _ascending(cls, tokens: dict[Resolution, int]) -> dict[Resolution, int]:
        if "full" not in tokens:
            raise ValueError('needs a size for "full"')
        tokens = {each: tokens[each] for each in RESOLUTIONS if each in tokens}
        for lower, higher in pairwise(tokens):
            if tokens[lower] > tokens[higher]:
                raise ValueError(f'"{lower}" is larger than "{higher}"')
        return tokens

    @field_validator("floor")
    @classmethod
    def _has_a_size(cls, floor: Resolution | None, info: ValidationInfo) -> Resolution | None:
        if floor and floor not in info.data.get("tokens", RESOLUTIONS):
            raise ValueError(f'"tokens" has no size for "{floor}"')
        return floor

    @property
    def effective_pin(self) -> Pin:
        return self.pin or DEFAULT_PIN[self.type]

    @property
    def effective_floor(self) -> Resolution:
        return self.at_least(self.floor or _DEFAULT_FLOOR.get(self.type, "pointer"))

    def at_least(self, resolution: Resolution) -> Resolution:
        """Return the lowest resolution that it has, from this one up."""
        return next(each for each in self.tokens if RANK[each] >= RANK[resolution])


class WorkloadTurn(WorkloadRecord):
    """One turn of a workload, with fields in the order of events. The request follows `new`."""

    session: Name = "main"
    boundary: Boundary | None = None
    new: list[Name] = []
    demand: dict[Name, Resolution] = {}
    """The pages that the agent uses, each with the least resolution that serves."""
    repeat: list[Name] = []
    """The pages whose calls it makes again."""
    write: list[Name] = []
    """The pages in which it notes something that is not yet committed."""


@dataclass(frozen=True)
class Workload:
    name: str
    pages: list[WorkloadPage]
    turns: list[WorkloadTurn]
    budget: int | None = None
    """The budget that it is meant for."""
