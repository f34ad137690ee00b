"""Verifies an OIDC bearer token, and reads a tenant, a role and a user from its claims."""

from __future__ import annotations

from typing import Any, NamedTuple

import jwt

from clawvm.core.errors import AccessDeniedError
from clawvm.core.pages import MAX_NAME_CHARS
from clawvm.server.access.callers import ROLES
from clawvm.server.access.issuer_keys import ALGORITHMS, IssuerKeys
from clawvm.server.grants import Role
from clawvm.server.oidc_settings import OidcSettings
from clawvm.server.problems import unauthenticated

# How far the issuer's clock may be ahead. `Gate` holds a token to its expiry exactly.
_SKEW_SECONDS = 60
# Only these hold several values in one string. Elsewhere a space can be part of a group's name.
_SPACED_CLAIMS = ("scope", "scp")
_CAUSES: dict[type[Exception], str] = {
    jwt.ExpiredSignatureError: "The token has expired.",
    jwt.ImmatureSignatureError: "The token is not valid yet.",
    jwt.InvalidAudienceError: "The token is for another audience.",
    jwt.InvalidSignatureError: "The token's signature is wrong.",
}


class Subject(NamedTuple):
    """Whom a valid token stands for."""

    issuer: str
    id: str
    namespace: str
    role: Role
    user: str | None
    expires: int


class Oidc:
    def __init__(self, settings: OidcSettings, default_namespace: str) -> None:
        self._settings, self._namespace = settings, settings.namespace or default_namespace
        self._keys = IssuerKeys(settings.issuer, settings.jwks_url)

    async def verify(self, token: str) -> Subject:
        """Refuse a token that is not valid with a 401, and one that gives no access with a 403."""
        try:
            claims = await self._claims_of(token)
        except jwt.MissingRequiredClaimError as error:
            raise unauthenticated(f"The token has no {error.claim} claim.") from None
        except jwt.PyJWTError as error:
            # PyJWT's own messages can quote the token's header.
            cause = _CAUSES.get(type(error), "The token is not a valid JWT.")
            raise unauthenticated(cause) from None
        tenant, user = self._settings.namespace_claim, self._settings.user_claim
        return Subject(
            issuer=claims["iss"],
            id=_name_in(claims, "sub"),
            namespace=_name_in(claims, tenant) if tenant else self._namespace,
            role=self._role_in(claims),
            user=_name_in(claims, user) if user else None,
            expires=int(claims["exp"]),
        )

    async def _claims_of(self, token: str) -> dict[str, Any]:
        # Another issuer's token must cost ours no request.
        unverified = jwt.decode_complete(token, options={"verify_signature": False})
        if unverified["payload"].get("iss") != self._settings.issuer:
            raise unauthenticated("The token is from another issuer.")
        header = unverified["header"]
        if header.get("alg") not in ALGORITHMS:
            raise unauthenticated("The token must be signed with an RSA, ECDSA or EdDSA key.")
        if not (key := await self._keys.find(header.get("kid"), header["alg"])):
            raise unauthenticated("The issuer does not publish the key that signed the token.")
        return jwt.decode(
            token,
            key,
            ALGORITHMS,
            options={"require": ["exp", "sub"]},
            audience=self._settings.audience,
            issuer=self._settings.issuer,
            leeway=_SKEW_SECONDS,
        )

    def _role_in(self, claims: dict[str, Any]) -> Role:
        path, roles = self._settings.role_claim, self._settings.roles
        values = _values_at(claims, path)
        if path in _SPACED_CLAIMS:
            values = [word for value in values for word in value.split(" ")]
        if not (given := [roles[value] for value in values if value in roles]):
            raise AccessDeniedError(f"Nothing in the token's {path} claim gives it a role.")
        return max(given, key=ROLES.index)


def _name_in(claims: dict[str, Any], path: str) -> str:
    match _values_at(claims, path):
        case [name] if 0 < len(name) <= MAX_NAME_CHARS and name.isprintable():
            return name
    raise AccessDeniedError(f"The token's {path} claim must hold exactly one name.")


def _values_at(claims: dict[str, Any], path: str) -> list[str]:
    """Return the texts and whole numbers in a claim, which may be a list."""
    value = _claim_at(claims, path)
    values = value if isinstance(value, list) else [value]
    return [str(each) for each in values if type(each) in (str, int)]


def _claim_at(claims: object, path: str) -> object:
    """Follow a dotted path. A key may have dots itself, as in `kubernetes.io.namespace`."""
    if not isinstance(claims, dict):
        return None
    if path in claims:
        return claims[path]
    key = max((key for key in claims if path.startswith(f"{key}.")), key=len, default=None)
    return None if key is None else _claim_at(claims[key], path[len(key) + 1 :])
