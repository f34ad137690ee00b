"""The service's settings, from the environment."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, Json, field_validator

from clawvm.core.environment import DEFAULT_NAMESPACE, Environment, Variables
from clawvm.core.pages import MAX_NAME_CHARS
from clawvm.proxy.settings import ProxySettings
from clawvm.store.redis.address import Address

Role = Literal["read", "agent", "admin"]
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_CHARS)]

DEFAULT_MAX_BODY_BYTES = 32 * 2**20
DEFAULT_MAX_TURNS = 512


class Grant(BaseModel):
    """One entry of `CLAWVM_TOKENS`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    token: str = Field(min_length=16, pattern=r"^[!-~]+$", repr=False)
    namespace: Name
    role: Role
    user: Name | None = None


class ServiceVariables(Variables):
    grants: Json[tuple[Grant, ...]] = Field(
        (),
        alias="CLAWVM_TOKENS",
        repr=False,
        description='It must be a JSON list of objects with "token", "namespace", "role" and '
        'optionally "user".',
    )
    max_body_bytes: int = Field(DEFAULT_MAX_BODY_BYTES, alias="CLAWVM_MAX_BODY_BYTES", ge=1)
    max_turns: int = Field(DEFAULT_MAX_TURNS, alias="CLAWVM_MAX_TURNS", ge=1)
    trace_url: str | None = Field(None, alias="CLAWVM_TRACE_URL")

    @field_validator("grants")
    @classmethod
    def _distinct(cls, grants: tuple[Grant, ...]) -> tuple[Grant, ...]:
        if len({grant.token for grant in grants}) < len(grants):
            raise ValueError("The same token is listed twice")
        return grants

    @field_validator("trace_url")
    @classmethod
    def _links_a_trace(cls, template: str) -> str:
        if not (template.startswith(("http://", "https://")) and "{trace_id}" in template):
            raise ValueError("It must be an http(s) URL with {trace_id} in it")
        return template


@dataclass(frozen=True, kw_only=True)
class Config:
    url: str | None = field(default=None, repr=False)
    grants: tuple[Grant, ...] = ()
    namespace: str = DEFAULT_NAMESPACE
    """Where requests go when there are no grants."""
    max_body_bytes: int = DEFAULT_MAX_BODY_BYTES
    max_turns: int = DEFAULT_MAX_TURNS
    """How many may be in flight at once, those of the proxy included."""
    trace_url: str | None = None
    """Where the inspector links a turn's trace, with `{trace_id}` and maybe `{span_id}` in it."""

    proxy: ProxySettings = field(default_factory=ProxySettings)

    @classmethod
    def from_environment(cls, url: str | None, namespace: str, proxy: ProxySettings) -> Config:
        variables = ServiceVariables.read()
        return cls(
            url=url,
            grants=variables.grants,
            namespace=namespace,
            proxy=proxy,
            max_body_bytes=variables.max_body_bytes,
            max_turns=variables.max_turns,
            trace_url=variables.trace_url,
        )

    def redact(self, text: str) -> str:
        url = self.url or Environment.read().url
        secrets = Address.parse(url).secrets if url else set()
        secrets |= {grant.token for grant in self.grants}
        for secret in sorted(secrets - {""}, key=len, reverse=True):
            text = text.replace(secret, "***")
        return text
