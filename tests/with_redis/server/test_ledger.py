"""Audit records, claims and the store's metrics, over HTTP."""

import hashlib

from prometheus_client.parser import text_string_to_metric_families

from tests.support.histories import user
from tests.support.ledger import set_limit, used


def scrape(service):
    families = text_string_to_metric_families(service().get("/metrics").text)
    return {" ".join([s.name, *s.labels.values()]): s.value for f in families for s in f.samples}


def test_metrics_count_a_library_clients_turns_and_bytes(service, vm, namespace):
    vm.shared.create("rule", "Be brief.")
    set_limit(vm, 10**6)
    before, session = scrape(service), vm.session("s")
    tokens = session.assemble([user("Hello.")]).tokens
    session.compact()
    tokens += session.assemble().tokens
    after = scrape(service)

    def rise(name):
        return after[f"clawvm_store_{name}"] - before.get(f"clawvm_store_{name}", 0)

    assert (rise("turns_total"), rise("tokens_total")) == (2, tokens)
    assert rise("repacks_total compact") == rise("sessions live") == 1
    tenant = hashlib.sha256(namespace.encode()).hexdigest()[:12]
    assert namespace not in repr(after)
    assert after[f"clawvm_tenant_stored_bytes {tenant}"] == used(vm)
    assert after[f"clawvm_tenant_stored_bytes_limit {tenant}"] == 10**6


def test_only_an_unbound_token_claims_and_an_admin_sees_who_did(service, direct, name):
    direct.session(name).assemble([user("Hello.")])
    path = f"/v1/sessions/{name}"
    assert service("bob").post(f"{path}/claim", json={}).status_code == 403
    assert service("agent").post(f"{path}/claim", json={}).status_code == 422
    for claimed in (True, False):
        answer = service("agent").post(f"{path}/claim", json={"user": "ann"})
        assert answer.json() == {"claimed": claimed}
    assert service("ann").get(f"{path}/history").json()["items"] == [user("Hello.")]
    assert service("admin").delete(path).json() == {"erased": True}

    query = {"session": name, "limit": 1}
    first = service("admin").get("/v1/audit", params=query).json()
    rest = service("admin").get("/v1/audit", params=query | {"cursor": first["next_cursor"]}).json()
    (erasure,), (claim,) = first["items"], rest["items"]
    assert (erasure["action"], claim["action"]) == ("erase_session", "claim")
    assert claim["actor"].startswith("token:") and claim["actor"] != erasure["actor"]
    assert rest["next_cursor"] is None
    assert service("stranger").get("/v1/audit", params=query).json()["items"] == []


def test_the_inspector_shows_a_turn_from_before_the_claim(service, direct, name):
    direct.user(f"guest-{name}").create("name", "A visitor.")
    direct.session(name, user=f"guest-{name}").assemble([user("Hello.")])
    direct.claim_session(name, user="ann", guest=f"guest-{name}")
    for view in ("overview", "pages", "request"):
        answer = service("ann").get(f"/inspector/{view}", params={"session": name, "turn": 1})
        assert answer.status_code == 200, answer.text
