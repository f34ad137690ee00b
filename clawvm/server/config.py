"""The service's settings, from the environment."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from clawvm.core.errors import InvalidInputError
from clawvm.core.pages import MAX_NAME_CHARS
from clawvm.server.proxy.settings import ProxySettings
from clawvm.store.address import Address

Role = Literal["read", "agent", "admin"]
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_CHARS)]

DEFAULT_MAX_BODY_BYTES = 32 * 2**20


class Grant(BaseModel):
    """One entry of `CLAWVM_TOKENS`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    token: str = Field(min_length=16, pattern=r"^[!-~]+$", repr=False)
    namespace: Name
    role: Role
    user: Name | None = None


@dataclass(frozen=True, kw_only=True)
class Config:
    url: str | None = field(default=None, repr=False)
    grants: tuple[Grant, ...] = ()
    namespace: str = "default"
    """Where requests go when there are no grants."""
    max_body_bytes: int = DEFAULT_MAX_BODY_BYTES
    trace_url: str | None = None
    """Where the inspector links a turn's trace, with `{trace_id}` and maybe `{span_id}` in it."""

    proxy: ProxySettings = field(default_factory=ProxySettings)

    @classmethod
    def from_environment(cls, url: str | None, namespace: str, proxy: ProxySettings) -> Config:
        limit = os.environ.get("CLAWVM_MAX_BODY_BYTES", "").strip() or str(DEFAULT_MAX_BODY_BYTES)
        if not limit.isdecimal() or not int(limit):
            raise InvalidInputError("CLAWVM_MAX_BODY_BYTES must be a number of bytes, from 1 up.")
        return cls(
            url=url or os.environ.get("CLAWVM_URL"),
            grants=parse_grants(os.environ.get("CLAWVM_TOKENS", "").strip() or "[]"),
            namespace=namespace,
            proxy=proxy,
            max_body_bytes=int(limit),
            trace_url=_trace_url(os.environ.get("CLAWVM_TRACE_URL", "").strip()),
        )

    def redact(self, text: str) -> str:
        secrets = Address.parse(self.url).secrets if self.url else set()
        secrets |= {grant.token for grant in self.grants}
        for secret in sorted(secrets - {""}, key=len, reverse=True):
            text = text.replace(secret, "***")
        return text


def _trace_url(template: str) -> str | None:
    if template and not (template.startswith(("http://", "https://")) and "{trace_id}" in template):
        raise InvalidInputError("CLAWVM_TRACE_URL must be an http(s) URL with {trace_id} in it.")
    return template or None


def parse_grants(text: str) -> tuple[Grant, ...]:
    try:
        grants = TypeAdapter(tuple[Grant, ...]).validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        # Neither a value nor an unknown key is quoted: either could be a token.
        known = [part for part in first["loc"] if type(part) is int or part in Grant.model_fields]
        where = "".join(f"[{part}]" if type(part) is int else f".{part}" for part in known)
        raise InvalidInputError(
            f"CLAWVM_TOKENS{where}: {first['msg']}. It must be a JSON list of objects with "
            '"token", "namespace", "role" and optionally "user".'
        ) from None
    if len({grant.token for grant in grants}) < len(grants):
        raise InvalidInputError("CLAWVM_TOKENS lists the same token twice.")
    return grants
