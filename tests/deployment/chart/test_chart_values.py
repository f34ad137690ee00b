import json
import shutil
from collections import defaultdict

import pytest
import yaml

from tests.compatibility.interface.snapshots import RELEASED
from tests.support.deployment.chart import (
    CHART,
    EVERYTHING,
    container_of,
    decoded,
    environment_of,
    pod_of,
    render,
    run_tool,
    settings_of,
    template,
)


def nested(path, value):
    for key in reversed(path.split(".")):
        value = {key: value}
    return value


def test_it_lints_and_renders_with_no_values():
    run_tool("helm", "lint", "--strict", CHART)
    assert "kind: StatefulSet" in run_tool("helm", "template", CHART).stdout


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("retension", "30d"),
        ("server.replicaCount", 3),
        ("server.resources.limits.memroy", "1Gi"),
        ("redis.persistence.sise", "1Gi"),
        ("auth.tokens.agent.users", "u1"),
        ("tracing.env.CLAWVM_URL", "x"),
        ("server.replicas", 0),
        ("worker.replicas", "two"),
        ("retention", "a month"),
        ("plugins", "no_function"),
        ("service.port", 70_000),
        ("auth.tokens.agent.role", "root"),
        ("auth.agentToken", "nobody"),
        ("redis.appendfsync", "sometimes"),
        ("redis.maxmemoryPercent", 100),
        ("redis.password", "would@break/the:url"),
        ("redis.resources.limits.memory", "2GB"),
        ("redis.resources.limits.memory", None),
        ("tracing.endpoint", "collector:4318"),
        ("ingress.enabled", True),
        ("autoscaling.minReplicas", 9),
        ("proxy.upstream", "api.example/v1"),
        ("proxy.budget", "32k"),
        ("embedding.url", "api.example/v1"),
        ("proxy.upstreams", [{"provider": "other"}]),
        ("proxy.upstreams", [{"budjet": 8_000}]),
        ("proxy.timeoutSeconds", 0),
        ("tracing.traceUrl", "https://jaeger.example/trace/"),
        ("externalRedis.url", "redis.example:6379"),
        ("externalRedis.url", "redis+sentinel://a.example,b.example"),
        ("externalRedis.waitReplicas", -1),
        ("externalRedis.waitReplicas", 1),
        ("externalRedis.queue.url", "redis+cluster://a.example"),
        ("externalRedis.queue.secret", "mine"),
        ("image.digest", "abc123"),
        ("archive.url", "file:///tmp/archive"),
        ("archive.after", "a day"),
        ("backup.keep", 0),
        ("backup.schedule", "nightly"),
        ("backup.extraContainers", [{"name": "never-ends"}]),
        ("proxy.onOutage", "retry"),
        ("server.drainSeconds", 0),
        ("auth.tokens.agent.expires", "next year"),
        ("auth.oidc.issuer", "https://login.example"),
        ("serviceAccount.annotations", {"needs": "create"}),
    ],
)
def test_an_unknown_key_or_a_bad_value_fails_by_name(path, value):
    refused = template(nested(path, value), check=False)
    assert refused.returncode != 0
    assert path.rpartition(".")[2] in refused.stderr


@pytest.mark.parametrize(("limit", "mebibytes"), [("500Mi", 300), ("10Gi", 6144)])
def test_redis_is_capped_below_its_pods_limit(limit, mebibytes):
    objects = render(nested("redis.resources.limits.memory", limit))
    config = objects["ConfigMap", "clawvm-redis"]["data"]["redis.conf"].splitlines()
    assert f"maxmemory {mebibytes * 2**20}" in config


@pytest.mark.parametrize(
    ("values", "fsync"), [({}, "always"), ({"appendfsync": "everysec"}, "everysec")]
)
def test_the_bundled_redis_syncs_every_write_unless_told_otherwise(values, fsync):
    config = render({"redis": values})["ConfigMap", "clawvm-redis"]["data"]["redis.conf"]
    assert {"appendonly yes", f"appendfsync {fsync}"} <= set(config.splitlines())


def test_an_http_agent_gets_the_agent_token_and_no_way_into_redis():
    objects = render()
    given = decoded(objects["Secret", "clawvm-http-agent"])
    tokens = json.loads(decoded(objects["Secret", "clawvm-tokens"])["CLAWVM_TOKENS"])
    assert {token["token"]: token["role"] for token in tokens}[given["CLAWVM_TOKEN"]] == "agent"
    assert decoded(objects["Secret", "clawvm-redis"])["password"] not in str(given)


def test_values_reach_the_workers_environment():
    objects = render(EVERYTHING)
    worker = container_of(objects["Deployment", "clawvm-worker"])
    environment = environment_of(worker, lambda name: decoded(objects["Secret", name]))
    assert environment["CLAWVM_RETENTION"] == "30d"
    assert environment["CLAWVM_PLUGINS"] == "app.memory:settings"
    assert environment["CLAWVM_LEASE"] == "10s"
    assert environment["CLAWVM_CACHE_BYTES"] == str(256 * 2**20)
    assert environment["OTEL_TRACES_SAMPLER"] == "always_on"
    assert environment["OTEL_EXPORTER_OTLP_ENDPOINT"] == "http://clawvm-jaeger.default.svc:4318"


def test_the_proxys_values_reach_the_service_and_no_policy_keeps_it_from_its_upstreams():
    def settings(objects):
        server = container_of(objects["Deployment", "clawvm-server"])
        environment = environment_of(server, lambda name: decoded(objects["Secret", name]))
        return {k: v for k, v in environment.items() if "UPSTREAM" in k or "BUDGET" in k}

    assert settings(render()) == {}
    upstreams = [{"model": "claude-*", "url": "https://b.example", "budget": 2_000_000}]
    proxy = {"upstream": "https://a.example/v1", "budget": 1_000_000, "upstreams": upstreams}
    objects = render({"proxy": proxy | {"timeoutSeconds": 90}})
    assert settings(objects) == {
        "CLAWVM_UPSTREAM": "https://a.example/v1",
        "CLAWVM_BUDGET": "1000000",
        "CLAWVM_UPSTREAMS": json.dumps(upstreams, sort_keys=True, separators=(",", ":")),
        "CLAWVM_UPSTREAM_TIMEOUT": "90",
    }
    assert objects["NetworkPolicy", "clawvm-server"]["spec"]["policyTypes"] == ["Ingress"]


def test_the_identity_provider_and_the_choice_for_an_outage_reach_the_service():
    oidc = {
        "issuer": "https://login.example",
        "audience": "clawvm",
        "jwksUrl": "https://login.example/keys",
        "namespaceClaim": "org",
        "roleClaim": "groups",
        "roles": {"platform team": "admin"},
        "userClaim": "email",
    }
    objects = render({"auth": {"oidc": oidc}, "proxy": {"onOutage": "continue"}})
    given = settings_of(objects, "Deployment", "server")
    assert {name: value for name, value in given.items() if "OIDC" in name} == {
        "CLAWVM_OIDC_ISSUER": "https://login.example",
        "CLAWVM_OIDC_AUDIENCE": "clawvm",
        "CLAWVM_OIDC_JWKS_URL": "https://login.example/keys",
        "CLAWVM_OIDC_NAMESPACE_CLAIM": "org",
        "CLAWVM_OIDC_ROLE_CLAIM": "groups",
        "CLAWVM_OIDC_ROLES": '{"platform team":"admin"}',
        "CLAWVM_OIDC_USER_CLAIM": "email",
    }
    assert given["CLAWVM_PROXY_ON_OUTAGE"] == "continue"


@pytest.mark.parametrize("server", [{}, {"drainSeconds": 3600, "preStopSeconds": 30}])
def test_the_grace_period_outlasts_the_pause_and_the_drain(server):
    objects = render({"server": server})
    workload = objects["Deployment", "clawvm-server"]
    _, pause = container_of(workload)["lifecycle"]["preStop"]["exec"]["command"]
    drain = int(settings_of(objects, "Deployment", "server")["CLAWVM_DRAIN_SECONDS"])
    assert (drain, int(pause)) == (server.get("drainSeconds", 600), server.get("preStopSeconds", 5))
    assert pod_of(workload)["spec"]["terminationGracePeriodSeconds"] > int(pause) + drain


def test_values_kept_from_the_last_release_render_with_nothing_new_turned_on(tmp_path):
    """With --reuse-values, the old chart's defaults take the place of the new one's."""

    def as_released(recorded, current):
        if not isinstance(recorded, dict):
            return json.loads(recorded)
        kept = {key: current[key] for key in ("image", "resources") if key in current}
        return kept | {key: as_released(value, current[key]) for key, value in recorded.items()}

    chart = shutil.copytree(CHART, tmp_path / "chart")
    recorded = json.loads((RELEASED / "chart.json").read_text())["defaults"]
    values = as_released(recorded, yaml.safe_load((chart / "values.yaml").read_text()))
    (chart / "values.yaml").write_text(json.dumps(values))
    optional = {key: EVERYTHING[key] for key in ("jaeger", "ingress", "serviceMonitor")}
    assert set(render(optional)) - set(render(optional, chart=chart)) == {
        ("PersistentVolumeClaim", "clawvm-archive")
    }


def test_the_trace_link_reaches_the_service():
    link = "https://jaeger.example/trace/{trace_id}?uiFind={span_id}"
    server = container_of(render({"tracing": {"traceUrl": link}})["Deployment", "clawvm-server"])
    assert {"name": "CLAWVM_TRACE_URL", "value": link} in server["env"]


def test_with_secrets_of_your_own_every_rendering_is_the_same():
    values = {"auth": {"existingSecret": "mine"}, "redis": {"password": "p" * 20}}
    assert render(values) == render(values)


@pytest.mark.parametrize("release", ["a" * 53, "a" * 38, "1.2"])
def test_any_release_name_gives_valid_names(release):
    values = EVERYTHING | {"externalRedis": {"queue": {"url": "redis://q"}}}
    for kind, name in render(values, release):
        assert len(name) <= (52 if kind == "CronJob" else 63)
        assert name[0].isalpha() and "." not in name


@pytest.mark.parametrize("component", ["server", "worker"])
def test_the_service_and_the_workers_get_the_same_embedding_model(component):
    def settings(**embedding):
        container = container_of(
            render({"embedding": embedding})["Deployment", f"clawvm-{component}"]
        )
        environment = environment_of(container, lambda name: defaultdict(lambda: f"from {name}"))
        return {k: v for k, v in environment.items() if "EMBEDDING" in k or k == "HF_HOME"}

    assert settings() == {}
    local = {"CLAWVM_EMBEDDING_MODEL": "default", "HF_HOME": "/tmp/huggingface"}
    assert settings(model="default") == local
    assert settings(model="small", url="https://a.example/v1", existingSecret="keys") == {
        "CLAWVM_EMBEDDING_MODEL": "small",
        "CLAWVM_EMBEDDING_URL": "https://a.example/v1",
        "CLAWVM_EMBEDDING_KEY": "from keys",
    }


def test_a_rotated_token_can_keep_its_name():
    tokens = {"agent-2": {"name": "agent", "namespace": "default", "role": "agent"}}
    secret = render({"auth": {"tokens": tokens}})["Secret", "clawvm-tokens"]
    grants = json.loads(decoded(secret)["CLAWVM_TOKENS"])
    assert [each["name"] for each in grants] == ["admin", "agent", "agent"]
    assert len({each["token"] for each in grants}) == 3
