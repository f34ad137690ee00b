"""Request bodies. Messages and page content pass through as they are, for the client to check."""

from __future__ import annotations

import asyncio
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SkipValidation, field_validator

from clawvm.client.transaction import Transaction
from clawvm.core.pages import PageType, ScopeKind
from clawvm.memory.writes import require_write_count
from clawvm.server.config import Name
from clawvm.server.large_bodies import let_threads_switch

Text = SkipValidation[str]
Object = SkipValidation[dict[str, Any]]
Content = SkipValidation[str | dict[str, Any]]

# Between these, other requests get the event loop.
_OPERATIONS_AT_ONCE = 100

_ASK = {"role": "user", "content": "Where is order 17?"}
_REPLY = {"role": "assistant", "content": "Let me look."}


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class ForSession(_Body):
    user: Name | None = Field(None, description="As the query parameter.")
    remember: bool | Name = Field(
        False,
        description="Let the session find, and be found by, its user's other remembering "
        "sessions. Text limits that to the sessions with the same text.",
        examples=[False],
    )


class TurnBody(ForSession):
    messages: list[Object] | None = Field(
        None,
        description="The whole history. Leave it out to use the stored one.",
        examples=[[_ASK]],
    )
    tools: list[Object] | None = Field(None, examples=[[]])
    system: Any = Field(None, description="For a format that sends it apart.", examples=[None])
    model: Name | None = Field(None, description="The model that the request is for.")
    budget: int | None = Field(None, ge=1, examples=[32_000])
    format: str = "openai"
    memory_tools: bool = True
    oversize: Literal["error", "page"] = "error"
    max_bytes: int = Field(20_000_000, ge=1)
    max_images: int = Field(100, ge=0)


class MessagesBody(ForSession):
    messages: list[Object] = Field(examples=[[_ASK]])
    format: str = "openai"


class ToolCallsBody(ForSession):
    reply: SkipValidation[dict[str, Any] | list[Any]] = Field(
        description="The model's message, or its output items.", examples=[_REPLY]
    )
    format: str = "openai"
    memory_tools: bool = True
    shared_writes: bool = False


class UsageBody(ForSession):
    usage: SkipValidation[int | dict[str, Any]] = Field(
        description="The last reply's usage, or its input tokens.", examples=[1_200]
    )


class ErrorBody(ForSession):
    error: SkipValidation[str | dict[str, Any]] = Field(
        description="The provider's refusal of the last turn.", examples=["prompt is too long"]
    )


class RecallBody(ForSession):
    query: Text
    limit: int = Field(10, ge=1, le=1_000)


class _Written(_Body):
    type: PageType | None = None
    sources: list[str] = []


class PageBody(_Written):
    content: Content
    structured: Text | None = None


class AppendBody(_Written):
    content: Text


class MergeBody(_Written):
    content: Object


class RevertBody(_Body):
    to: int = Field(ge=1, description="The version to bring back.")


class Create(PageBody):
    op: Literal["create"]
    page: Name


class Append(AppendBody):
    op: Literal["append"]
    page: Name


class Merge(MergeBody):
    op: Literal["merge"]
    page: Name
    version: int | None = None


class Replace(PageBody):
    op: Literal["replace"]
    page: Name
    version: int | None = None


class Archive(_Body):
    op: Literal["archive"]
    page: Name
    version: int | None = None


class TransactionBody(_Body):
    operations: list[
        Annotated[
            Create | Append | Merge | Replace | Archive,
            Field(discriminator="op"),
            AfterValidator(let_threads_switch),
        ]
    ] = Field(fail_fast=True)

    @field_validator("operations", mode="before")
    @classmethod
    def _count_first(cls, operations: Any) -> Any:
        if isinstance(operations, list):
            require_write_count(len(operations))
        return operations

    async def add_to(self, transaction: Transaction) -> None:
        for number, operation in enumerate(self.operations, 1):
            if not number % _OPERATIONS_AT_ONCE:
                await asyncio.sleep(0)
            arguments = dict(operation)
            getattr(transaction, arguments.pop("op"))(**arguments)


class StageBody(TransactionBody, ForSession):
    scope: ScopeKind = "session"
