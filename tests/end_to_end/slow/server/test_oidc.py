"""OIDC bearer tokens, from an issuer on loopback."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import jwt
import pytest

from tests.support.access import actors_logged, bearer, status_of
from tests.support.issuer import AUDIENCE, DISCOVERY, Issuer, new_key
from tests.support.mcp import LIST_TOOLS
from tests.support.service import Service, grant, token
from tests.support.waiting import wait_until

pytestmark = pytest.mark.filterwarnings("ignore::jwt.warnings.InsecureKeyLengthWarning")

SHARED_SECRET = "a secret that the issuer should never have published"


@pytest.fixture(scope="module")
def issuer():
    with Issuer() as issuer:
        rsa = new_key("RS256")
        issuer.add_key("rsa", "RS256", rsa, alg="RS256", use="sig")
        issuer.add_key("no-alg", "PS384", rsa)
        issuer.add_key("edwards", "EdDSA")
        issuer.add_key("for-encryption", "RS256", rsa, use="enc")
        issuer.add_key("other-alg", "RS512", rsa, alg="RS256")
        issuer.add_key("weak", "RS256", new_key("RS256", 1024))
        secret = jwt.get_algorithm_by_name("HS256").to_jwk(SHARED_SECRET, as_dict=True)
        issuer.published += [secret | {"kid": "shared"}, {"kty": "unheard-of"}, "junk"]
        yield issuer


@pytest.fixture(scope="module")
def served(redis_url, issuer, tenant):
    with Service(redis_url, **issuer.variables(NAMESPACE=tenant)) as service:
        yield service


def role_of(service, signed):
    """The role that the service gives a token, or the status that refuses it."""
    response = service().delete("/v1/users/nobody", headers=bearer(signed))
    detail = response.json().get("detail", "") if response.content else ""
    if response.is_success or "bound to another user" in detail:
        return "admin"
    return detail.rstrip(".").split()[-1] if "needs the admin" in detail else response.status_code


@pytest.mark.parametrize("key", ["first", "rsa", "no-alg", "edwards"])
def test_a_token_signed_with_a_published_key_is_taken(served, issuer, tenant, key):
    signed = issuer.token(key, aud=["account", AUDIENCE], iat=int(time.time()) + 20)
    caller = served().get("/inspector/caller", headers=bearer(signed)).json()
    assert caller == {"namespace": tenant, "user": None}
    assert issuer.asked.count(DISCOVERY) == issuer.asked.count("/keys") == 1


@pytest.mark.parametrize(
    ("claims", "says"),
    [
        ({"exp": 1}, "expired"),
        ({"exp": None}, "no exp"),
        ({"exp": "never"}, "not a valid JWT"),
        ({"nbf": 2**40}, "not valid yet"),
        ({"aud": "another"}, "another audience"),
        ({"aud": None}, "no aud"),
        ({"iss": "https://issuer.test"}, "another issuer"),
        ({"sub": None}, "no sub"),
    ],
)
def test_a_token_with_a_wrong_claim_is_told_why(served, issuer, claims, says):
    response = served().get("/v1/sessions", headers=bearer(issuer.token(**claims)))
    assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")
    assert says in response.json()["detail"]


def test_a_token_gets_no_grace_after_its_expiry(served, issuer):
    assert status_of(served, issuer.token(exp=int(time.time()) - 1)) == 401


def test_only_the_issuers_own_signing_keys_count(served, issuer):
    claims = issuer.claims()
    refused = [
        jwt.encode(claims, None, "none"),
        jwt.encode(claims, SHARED_SECRET, "HS256", {"kid": "shared"}),
        jwt.encode(claims, new_key("ES256"), "ES256", {"kid": "first"}),
        jwt.encode(claims, new_key("ES256"), "ES256"),
        *map(issuer.token, ("for-encryption", "other-alg", "weak")),
        "a.b.c",
        "..",
    ]
    with ThreadPoolExecutor(len(refused)) as pool:
        assert set(pool.map(lambda each: status_of(served, each), refused)) == {401}
    assert served().get("/v1/sessions").status_code == 401


@pytest.mark.parametrize(
    ("roles", "role"),
    [
        (["other", "clawvm:read"], "read"),
        (["clawvm:agent", "clawvm:read"], "agent"),
        ("clawvm:admin", "admin"),
        (["admin"], 403),
        ("not clawvm:admin", 403),
        ({"clawvm:admin": False}, 403),
        (None, 403),
    ],
)
def test_by_default_only_our_own_role_names_give_a_role(served, issuer, roles, role):
    assert role_of(served, issuer.token(roles=roles)) == role


def test_an_idempotency_key_belongs_to_the_subject(served, issuer, direct, name):
    tokens = [issuer.token(sub=sub, jti=jti) for sub, jti in ("a1", "a2", "b3")]
    for signed in tokens:
        headers = bearer(signed) | {"Idempotency-Key": name}
        served().post(f"/v1/shared/memory/{name}/append", json={"content": "x"}, headers=headers)
    assert direct.shared.get(name).version == 2
    wait_until(lambda: actors_logged(served, 3)[-3:] == ["oidc:a"] * 2 + ["oidc:b"], "it logs them")


def test_a_token_is_masked_in_errors(served, issuer):
    signed = issuer.token()
    response = served().get(f"/v1/shared/memory/{signed}", headers=bearer(signed))
    assert response.status_code == 404
    assert signed.split(".")[1][:20] not in response.text + served.log


def test_mcp_takes_no_user_that_the_token_does_not_have(served, issuer):
    response = served().post("/v1/mcp?user=bob", json=LIST_TOOLS, headers=bearer(issuer.token()))
    assert response.status_code == 403


ACCOUNT = "system:serviceaccount:shop:bot"
ISSUERS = {
    "keycloak": (
        {
            "NAMESPACE_CLAIM": "organization",
            "ROLE_CLAIM": "resource_access.clawvm.api.roles",
            "USER_CLAIM": "sub",
        },
        {"organization": ["shop"], "resource_access": {"clawvm.api": {"roles": ["a", "bots"]}}},
        "ann",
    ),
    "entra": (
        {"NAMESPACE_CLAIM": "tid", "ROLE_CLAIM": "scp", "USER_CLAIM": "oid"},
        {"tid": "shop", "scp": "User.Read bots", "oid": "1f-3a"},
        "1f-3a",
    ),
    "auth0": (
        {
            "NAMESPACE_CLAIM": "https://shop.test/app.tenant",
            "ROLE_CLAIM": "https://shop.test/roles",
        },
        {"https://shop.test/app": {"tenant": "shop"}, "https://shop.test/roles": ["bots"]},
        None,
    ),
    "kubernetes": (
        {"NAMESPACE_CLAIM": "kubernetes.io.namespace", "ROLE_CLAIM": "sub"},
        {"sub": ACCOUNT, "kubernetes.io": {"namespace": "shop", "pod": {"name": "bot-0"}}},
        None,
    ),
}


@pytest.mark.parametrize(("settings", "claims", "user"), ISSUERS.values(), ids=ISSUERS)
def test_claims_give_the_tenant_the_role_and_the_user(redis_url, settings, claims, user):
    roles = json.dumps({"bots": "agent", ACCOUNT: "agent"})
    with (
        Issuer() as issuer,
        Service(redis_url, **issuer.variables(**settings, ROLES=roles)) as service,
    ):
        caller = service().get("/inspector/caller", headers=bearer(issuer.token(**claims))).json()
        assert caller == {"namespace": "shop", "user": user}
        assert role_of(service, issuer.token(**claims)) == "agent"
        # Neither a tenant nor a user is ever guessed, or left open.
        for claim in claims:
            for value in (None, "", ["shop", "bank"], True, "a\nb", "\ud800"):
                assert status_of(service, issuer.token(**claims | {claim: value})) in (401, 403)


def test_new_keys_are_fetched_together_and_withdrawn_ones_dropped(redis_url):
    with (
        Issuer() as issuer,
        Service(redis_url, **issuer.variables(JWKS_URL=issuer.jwks_url)) as service,
        ThreadPoolExecutor(20) as pool,
    ):
        assert status_of(service, issuer.token()) == 200
        issuer.published.clear()
        issuer.add_key("second", key=(key := new_key("ES256")))
        unknown = [jwt.encode(issuer.claims(), key, "ES256", {"kid": str(n)}) for n in range(19)]
        statuses = pool.map(lambda t: status_of(service, t), [issuer.token("second"), *unknown])
        assert list(statuses) == [200] + [401] * 19
        assert len(issuer.asked) <= 3 and DISCOVERY not in issuer.asked
        assert status_of(service, jwt.encode(issuer.claims(), key, "ES256")) == 200
        assert status_of(service, issuer.token("first")) == 401


def test_an_issuer_that_fails_is_a_503_and_holds_up_nobody_else(redis_url):
    with (
        Issuer() as issuer,
        Service(redis_url, [grant("a", "n", "read")], **issuer.variables()) as service,
        ThreadPoolExecutor(1) as pool,
    ):
        keys = issuer.documents.pop("/keys")
        issuer.answering.clear()
        waiting = pool.submit(service().get, "/v1/sessions", headers=bearer(issuer.token()))
        wait_until(lambda: issuer.asked, "it asks the issuer")
        assert status_of(service, token("a")) == 200
        issuer.answering.set()
        response = waiting.result()
        assert (response.status_code, response.json()["code"]) == (503, "ISSUER_UNAVAILABLE")
        assert response.headers["retry-after"] and "keys cannot be fetched" in service.log

        issuer.documents["/keys"] = keys
        wait_until(lambda: status_of(service, issuer.token()) == 200, "it recovers")
        issuer.documents.clear()
        issuer.add_key("second")
        assert status_of(service, issuer.token("second")) == 503
        assert status_of(service, issuer.token("first")) == 200


def test_discovery_must_name_the_same_issuer(redis_url):
    with Issuer() as issuer, Service(redis_url, **issuer.variables()) as service:
        issuer.documents[DISCOVERY]["issuer"] = "https://issuer.test"
        assert status_of(service, issuer.token()) == 503
        assert "calls itself 'https://issuer.test'" in service.log
        assert "/keys" not in issuer.asked
