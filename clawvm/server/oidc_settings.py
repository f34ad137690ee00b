"""Which OIDC issuer the service trusts, and what its claims mean."""

from __future__ import annotations

from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, Json, field_validator

from clawvm.core.environment import Variables
from clawvm.core.errors import InvalidInputError
from clawvm.server.grants import Name, Role
from clawvm.server.loopback import is_loopback

# A bare "admin" is likely to mean some other application's.
_DEFAULT_ROLES: dict[str, Role] = {
    "clawvm:read": "read",
    "clawvm:agent": "agent",
    "clawvm:admin": "admin",
}


class OidcSettings(Variables):
    issuer: str = Field("", alias="CLAWVM_OIDC_ISSUER")
    audience: str = Field("", alias="CLAWVM_OIDC_AUDIENCE")
    jwks_url: str | None = Field(None, alias="CLAWVM_OIDC_JWKS_URL")
    namespace_claim: str | None = Field(None, alias="CLAWVM_OIDC_NAMESPACE_CLAIM")
    namespace: Name | None = Field(None, alias="CLAWVM_OIDC_NAMESPACE")
    role_claim: str = Field("roles", alias="CLAWVM_OIDC_ROLE_CLAIM")
    roles: Json[dict[str, Role]] = Field(
        _DEFAULT_ROLES,
        alias="CLAWVM_OIDC_ROLES",
        description='It must be a JSON object from claim value to role, as {"support": "read"}.',
    )
    user_claim: str | None = Field(None, alias="CLAWVM_OIDC_USER_CLAIM")

    @classmethod
    def from_environment(cls) -> Self | None:
        """Return the settings, or None if none of the variables is set."""
        settings = cls.read()
        if not settings.model_fields_set:
            return None
        if not (settings.issuer and settings.audience):
            raise InvalidInputError("OIDC needs both CLAWVM_OIDC_ISSUER and CLAWVM_OIDC_AUDIENCE.")
        if settings.namespace and settings.namespace_claim:
            raise InvalidInputError(
                "Set CLAWVM_OIDC_NAMESPACE or CLAWVM_OIDC_NAMESPACE_CLAIM, and not both."
            )
        if not settings.jwks_url and not is_secure_url(settings.issuer):
            raise InvalidInputError(
                "CLAWVM_OIDC_ISSUER must be an https URL with no password, unless "
                "CLAWVM_OIDC_JWKS_URL says where its keys are."
            )
        return settings

    @field_validator("jwks_url")
    @classmethod
    def _fetchable(cls, url: str) -> str:
        if not _host_of(url):
            raise ValueError("It must be an http(s) URL with no password")
        return url


def is_secure_url(url: str) -> bool:
    """Tell whether nobody on the network could change what comes from a URL."""
    host = _host_of(url)
    return bool(host) and (url.startswith("https:") or is_loopback(host))


def _host_of(url: str) -> str:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.port != 0 and "@" not in parts.netloc
    except ValueError:
        return ""
    return (parts.hostname or "") if usable else ""
