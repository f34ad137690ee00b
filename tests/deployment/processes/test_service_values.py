"""Values that set the service's variables, checked by what the service then does."""

import httpx

from tests.support.deployment.local_release import LocalRelease
from tests.support.histories import user
from tests.support.issuer import AUDIENCE, Issuer
from tests.support.providers import Endpoint


def test_an_identity_providers_token_is_served_and_its_calls_go_on_without_redis(tmp_path):
    def chat(token):
        return httpx.post(
            f"http://127.0.0.1:{release.ports['server-a']}/v1/chat/completions",
            headers={"X-ClawVM-Token": token, "X-ClawVM-Session": "s"},
            json={"model": "m", "messages": [user("Hello.")]},
            trust_env=False,
            timeout=60,
        )

    with Issuer() as issuer, Endpoint() as model:
        oidc = {"issuer": issuer.url, "audience": AUDIENCE, "jwksUrl": issuer.jwks_url}
        oidc |= {"namespaceClaim": "org", "userClaim": "sub"}
        oidc |= {"roleClaim": "groups", "roles": {"support": "agent"}}
        proxy = {"upstream": f"{model.url}/v1", "budget": 8_000, "onOutage": "continue"}
        with LocalRelease(tmp_path, {"auth": {"oidc": oidc}, "proxy": proxy}) as release:
            release.start_redis()
            release.start_all()
            claims = {"org": "shop", "groups": ["support"]}
            assert chat(issuer.token(**claims, aud="another")).status_code == 401
            assert (
                "X-ClawVM-Degraded" not in chat(issuer.token(**claims)).raise_for_status().headers
            )
            listing = ("clawvm", "sessions", "--namespace", "shop")
            assert "ann" in release.execute("Deployment", "worker", *listing)

            release.kill("redis")
            assert chat(issuer.token(**claims)).headers["X-ClawVM-Degraded"] == "true"
