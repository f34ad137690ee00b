"""The shapes of responses. They describe them in OpenAPI; no data passes through them."""

from __future__ import annotations

from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, Field

from clawvm.core.audit import Action
from clawvm.core.events import Rejection
from clawvm.core.faults import Fault
from clawvm.core.pages import Author, Operation, PageType, Pin, ScopeKind

T = TypeVar("T")
Message = dict[str, Any]


class Listing(BaseModel, Generic[T]):
    items: list[T]
    next_cursor: str | None = Field(description="Null on the last page.")


class Prompt(BaseModel):
    messages: list[Message]
    tools: list[Message]
    system: Any
    format: str
    turn: int
    tokens: int
    cached_tokens: int
    repack: str | None
    cache_break: str | None
    faults: list[Fault]
    rejected: list[Rejection]


class Page(BaseModel):
    id: str
    version: int
    content: str | dict[str, Any] | None
    type: PageType
    pin: Pin
    structured: str | None
    op: Operation
    by: Author
    session: str | None
    sources: list[str]
    at: float


class Session(BaseModel):
    id: str
    written: float = Field(description="When it was last used, in seconds since the epoch.")


class User(BaseModel):
    user: str
    sessions: int
    memory: bool = Field(description="Whether their memory has ever been written to.")
    written: float | None = Field(description="When one of their sessions was last used.")


class ToolResults(BaseModel):
    messages: list[Message]


class Retry(BaseModel):
    retry: bool = Field(description="Whether a new turn will mend what the provider refused.")


class Boundary(BaseModel):
    rejected: list[Rejection]


class Erasure(BaseModel):
    erased: bool = Field(description="Whether there was anything to erase.")


class Claim(BaseModel):
    claimed: bool = Field(description="False if the session was this user's already.")


class PageChange(BaseModel):
    page: str = Field(description="A pseudonym, unless the page is shared or is a message.")
    op: Operation | Literal["erase"]


class AuditRecord(BaseModel):
    id: str
    at: float = Field(description="In seconds since the epoch.")
    actor: str
    action: Action
    scope: ScopeKind | None = None
    user: str | None = Field(None, description="A pseudonym, as the next two are.")
    guest: str | None = None
    session: str | None = None
    pages: list[PageChange] | None = None
    settings: dict[str, int | str] | None = Field(None, description="The tenant's new settings.")
    backup: str | None = Field(None, description="The backup that was restored.")


class Health(BaseModel):
    status: Literal["ok"]


class Problem(BaseModel):
    type: str
    title: str
    status: int
    code: str = Field(description="Stable, unlike `detail`.")
    detail: str
    index: int | None = Field(None, description="The message or operation at fault, from 0.")
    page: str | None = None
    version: int | None = Field(None, description="In a conflict, the page's current version.")
    content: Any = Field(None, description="In a conflict, the page's current content.")
    pages: dict[str, int] | None = Field(None, description="The floors that did not fit.")
    shortfall: int | None = None
