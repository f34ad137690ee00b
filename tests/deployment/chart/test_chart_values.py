import json
from collections import defaultdict

import pytest
import yaml

from tests.support.deployment.chart import (
    CHART,
    EVERYTHING,
    EXAMPLE_AGENT,
    container_of,
    decoded,
    environment_of,
    pod_of,
    render,
    run_tool,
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


def test_the_trace_link_reaches_the_service():
    link = "https://jaeger.example/trace/{trace_id}?uiFind={span_id}"
    server = container_of(render({"tracing": {"traceUrl": link}})["Deployment", "clawvm-server"])
    assert {"name": "CLAWVM_TRACE_URL", "value": link} in server["env"]


def test_with_secrets_of_your_own_every_rendering_is_the_same():
    values = {"auth": {"existingSecret": "mine"}, "redis": {"password": "p" * 20}}
    assert render(values) == render(values)


@pytest.mark.parametrize("release", ["a" * 53, "1.2"])
def test_any_release_name_gives_valid_names(release):
    for _, name in render(EVERYTHING | {"externalRedis": {"queue": {"url": "redis://q"}}}, release):
        assert len(name) <= 63 and name[0].isalpha() and "." not in name


def test_the_network_policies_admit_agents_by_their_label():
    objects = render({"jaeger": {"enabled": True}})

    def selects(selector, labels):
        expressions = selector.get("matchExpressions", ())
        return selector.get("matchLabels", {}).items() <= labels.items() and all(
            labels.get(expression["key"]) in expression["values"] for expression in expressions
        )

    def reached_by(workload):
        labels = pod_of(workload)["metadata"].get("labels", {})
        return {
            name.removeprefix("clawvm-")
            for (kind, name), policy in objects.items()
            if kind == "NetworkPolicy"
            for rule in policy["spec"].get("ingress", ())
            if any(selects(peer["podSelector"], labels) for peer in rule["from"])
        }

    assert reached_by(yaml.safe_load(EXAMPLE_AGENT.read_text())) == {"server", "redis", "jaeger"}
    assert reached_by(objects["Pod", "clawvm-test"]) == {"server", "jaeger"}
    assert reached_by(objects["Deployment", "clawvm-server"]) == {"redis", "jaeger"}
    assert reached_by(objects["Deployment", "clawvm-worker"]) == {"redis", "jaeger"}
    assert reached_by({"metadata": {}, "spec": {}}) == set()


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
