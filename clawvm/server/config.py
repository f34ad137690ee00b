"""The service's settings, from the environment."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pydantic import Field, Json, field_validator

from clawvm.core.environment import DEFAULT_NAMESPACE, Environment, Variables
from clawvm.proxy.settings import ProxySettings
from clawvm.server.grants import GRANTS_HINT, Grant, Grants, Name, Role, TokensFile
from clawvm.server.oidc_settings import OidcSettings
from clawvm.store.redis.address import Address

__all__ = ["Config", "Grant", "Name", "Role", "ServiceVariables"]

DEFAULT_MAX_BODY_BYTES = 32 * 2**20
DEFAULT_MAX_TURNS = 512

# A JWT starts with `{"` in base64. The dots are optional, so that no text is scanned twice.
_MAYBE_JWT = re.compile(r"eyJ[\w-]*(?P<signed>\.[\w-]+\.[\w-]*)?", re.ASCII)


class ServiceVariables(Variables):
    grants: Json[Grants] = Field((), alias="CLAWVM_TOKENS", repr=False, description=GRANTS_HINT)
    tokens_file: Path | None = Field(None, alias="CLAWVM_TOKENS_FILE", repr=False)
    max_body_bytes: int = Field(DEFAULT_MAX_BODY_BYTES, alias="CLAWVM_MAX_BODY_BYTES", ge=1)
    max_turns: int = Field(DEFAULT_MAX_TURNS, alias="CLAWVM_MAX_TURNS", ge=1)
    trace_url: str | None = Field(None, alias="CLAWVM_TRACE_URL")
    name_tenants: bool = Field(
        False, alias="CLAWVM_METRICS_NAME_TENANTS", description="Use on or off."
    )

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
    tokens_file: TokensFile | None = None
    oidc: OidcSettings | None = None
    namespace: str = DEFAULT_NAMESPACE
    """Where requests go when nothing else says."""
    max_body_bytes: int = DEFAULT_MAX_BODY_BYTES
    max_turns: int = DEFAULT_MAX_TURNS
    """How many may be in flight at once, those of the proxy included."""
    trace_url: str | None = None
    """Where the inspector links a turn's trace, with `{trace_id}` and maybe `{span_id}` in it."""
    name_tenants: bool = False
    """Whether /metrics, which needs no token, shows tenants' names and not their hashes."""

    proxy: ProxySettings = field(default_factory=ProxySettings)

    @classmethod
    def from_environment(cls, url: str | None, namespace: str, proxy: ProxySettings) -> Config:
        variables = ServiceVariables.read()
        path = variables.tokens_file
        return cls(
            url=url,
            grants=variables.grants,
            tokens_file=TokensFile(path, variables.grants) if path else None,
            oidc=OidcSettings.from_environment(),
            namespace=namespace,
            proxy=proxy,
            max_body_bytes=variables.max_body_bytes,
            max_turns=variables.max_turns,
            trace_url=variables.trace_url,
            name_tenants=variables.name_tenants,
        )

    @property
    def is_open(self) -> bool:
        """Whether callers need no token. A tokens file closes the service, whatever it holds."""
        return not (self.grants or self.tokens_file or self.oidc)

    def redact(self, text: str) -> str:
        """Mask the service's tokens, Redis's passwords and any JWT."""
        secrets = self._fixed_secrets | (self.tokens_file.secrets if self.tokens_file else set())
        for secret in sorted(secrets, key=len, reverse=True):
            text = text.replace(secret, "***")
        return _MAYBE_JWT.sub(lambda found: "***" if found["signed"] else found[0], text)

    @cached_property
    def _fixed_secrets(self) -> set[str]:
        url = self.url or Environment.read().url
        passwords = Address.parse(url).secrets if url else set()
        return passwords | {grant.token for grant in self.grants}
