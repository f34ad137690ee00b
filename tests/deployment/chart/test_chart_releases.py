import json

import pytest
import yaml

from tests.support.deployment.chart import (
    EVERYTHING,
    EXAMPLE_AGENT,
    container_of,
    environment_of,
    render,
)
from tests.support.deployment.cluster import Namespace, control_plane
from tests.support.waiting import wait_until

EXTERNAL = {"externalRedis": {"existingSecret": "my-redis", "key": "url"}}
EXTERNAL_URL = "rediss://:secret@redis.example:6380"
GENERATED = ("clawvm-redis", "clawvm-tokens", "clawvm-agent", "clawvm-http-agent")
# Stands in for the Prometheus Operator's, so the fields of its objects go unchecked.
MONITORING = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: PLURAL.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: KIND, plural: PLURAL}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("cluster")) as running:
        yield running


@pytest.fixture
def space(cluster, namespace):
    return Namespace(*cluster, namespace)


def wait_for_pods(space, **counts):
    """Helm succeeds even if Pod Security refuses every Pod."""
    for name, count in counts.items():
        wait_until(lambda n=name, c=count: len(space.pods(n)) >= c, f"{count} {name} Pods exist")
        # Raises if a Pod names a Secret or a key that is not there.
        environment_of(container_of(space.pods(name)[0]), space.secret)


def deployed(space, name):
    return space.objects("deployments", "apis/apps/v1")[name]["spec"]["template"]


def upgrade_and_roll_back(space, values):
    before = deployed(space, "clawvm-server"), deployed(space, "clawvm-worker")
    space.deploy("upgrade", values | {"image": {"tag": "next"}})
    for name in ("server", "worker"):
        wait_until(
            lambda n=name: "clawvm:next" in [container_of(pod)["image"] for pod in space.pods(n)],
            f"a {name} Pod has the new image",
        )
    space.run("helm", "rollback", "clawvm", "1")
    assert (deployed(space, "clawvm-server"), deployed(space, "clawvm-worker")) == before


def test_the_namespace_refuses_an_unrestricted_pod(space):
    wait_until(lambda: space.objects("serviceaccounts"), "the namespace is ready")
    pod = render()["Pod", "clawvm-test"]
    del pod["metadata"]["namespace"], container_of(pod)["securityContext"]
    assert "violates PodSecurity" in space.apply(pod, check=False).stderr


def test_with_bundled_redis_it_installs_upgrades_and_rolls_back_keeping_its_secrets(space):
    space.deploy("install")
    wait_for_pods(space, server=2, worker=1, redis=1)
    secrets = [space.secret(name) for name in GENERATED]
    redis_pod = space.pods("redis")[0]["metadata"]["uid"]

    upgrade_and_roll_back(space, {})
    assert [space.secret(name) for name in GENERATED] == secrets
    space.deploy("upgrade", {"retention": "7d"})
    assert [space.secret(name) for name in GENERATED] == secrets
    assert space.pods("redis")[0]["metadata"]["uid"] == redis_pod

    space.deploy("upgrade", {"redis": {"appendfsync": "everysec"}})
    wait_until(
        lambda: any(pod["metadata"]["uid"] != redis_pod for pod in space.pods("redis")),
        "Redis is restarted with its new configuration",
    )


def test_with_external_redis_it_installs_upgrades_and_rolls_back(space):
    literal = f"--from-literal=url={EXTERNAL_URL}"
    space.run("kubectl", "create", "secret", "generic", "my-redis", literal)
    space.deploy("install", EXTERNAL)
    wait_for_pods(space, server=2, worker=1)
    upgrade_and_roll_back(space, EXTERNAL)

    assert not space.objects("statefulsets", "apis/apps/v1")
    assert space.secret("clawvm-agent")["CLAWVM_URL"] == EXTERNAL_URL
    for name in ("clawvm-server", "clawvm-worker"):
        environment = environment_of(container_of(deployed(space, name)), space.secret)
        assert environment["CLAWVM_URL"] == EXTERNAL_URL


def test_a_cluster_in_a_secret_installs_only_with_a_queue(space):
    literal = "--from-literal=url=redis+cluster://a.example,b.example"
    space.run("kubectl", "create", "secret", "generic", "my-redis", literal)
    with pytest.raises(AssertionError, match="workers on a Redis Cluster need"):
        space.deploy("install", EXTERNAL)
    more = {"waitReplicas": 1, "queue": {"url": "redis://jobs.example"}}
    space.deploy("install", {"externalRedis": EXTERNAL["externalRedis"] | more})
    wait_for_pods(space, server=2, worker=1)
    assert space.secret("clawvm-external-redis") == {"CLAWVM_QUEUE_URL": "redis://jobs.example"}
    assert space.secret("clawvm-agent")["CLAWVM_WAIT_REPLICAS"] == "1"


def test_a_missing_external_secret_is_named(space):
    assert "no key url in the Secret my-redis" in space.deploy("install", EXTERNAL)


def test_the_optional_parts_the_test_pod_and_the_example_agent_are_admitted(space):
    for kind in ("ServiceMonitor", "PrometheusRule"):
        plural = f"{kind.lower()}s"
        space.apply(yaml.safe_load(MONITORING.replace("KIND", kind).replace("PLURAL", plural)))
        wait_until(
            lambda p=plural: space.run("kubectl", "get", p, check=False).returncode == 0,
            f"{kind}s are served",
        )
    space.deploy("install", EVERYTHING)
    wait_for_pods(space, server=2, worker=1, redis=1, jaeger=1)
    # `helm test` would wait for a kubelet.
    hooks = filter(None, yaml.safe_load_all(space.run("helm", "get", "hooks", "clawvm").stdout))
    space.apply(*hooks, yaml.safe_load(EXAMPLE_AGENT.read_text()))
    for name in ("backup", "restore"):
        space.run("kubectl", "create", "job", name, f"--from=cronjob/clawvm-{name}")
    wait_for_pods(space, test=1, agent=3, backup=1, restore=1)
    upgrade_and_roll_back(space, EVERYTHING)

    assert space.objects("ingresses", "apis/networking.k8s.io/v1")
    assert space.objects("servicemonitors", "apis/monitoring.coreos.com/v1")
    assert len(space.objects("poddisruptionbudgets", "apis/policy/v1")) == 2
    manifest = space.run("helm", "get", "manifest", "clawvm").stdout
    strictly = ("apply", "--dry-run=server", "--validate=strict", "--filename=-")
    space.run("kubectl", *strictly, stdin=manifest)


def test_the_data_and_its_password_survive_an_uninstall(space):
    def claims():
        found = space.objects("persistentvolumeclaims").items()
        return {n: (c["metadata"]["uid"], c["metadata"].get("deletionTimestamp")) for n, c in found}

    space.deploy("install")
    wait_for_pods(space, redis=1)
    before = claims()
    assert set(before) == {"data-clawvm-redis-0", "clawvm-archive"}
    login = space.secret("clawvm-redis")

    space.run("helm", "uninstall", "clawvm")
    wait_until(lambda: not space.objects("pods"), "the Pods are gone", seconds=120)
    assert set(space.objects("secrets")) == {"clawvm-redis"}

    space.deploy("install")
    wait_for_pods(space, redis=1)
    assert claims() == before
    assert space.secret("clawvm-redis") == login


def test_a_token_is_rotated_by_adding_one_and_then_removing_the_other(space):
    def accepted():
        tokens = json.loads(space.secret("clawvm-tokens")["CLAWVM_TOKENS"])
        return {token["token"] for token in tokens}

    space.deploy("install")
    first, servers = space.secret("clawvm-tokens"), deployed(space, "clawvm-server")
    tokens = {"agent-2": {"namespace": "default", "role": "agent"}}
    space.deploy("upgrade", {"auth": {"tokens": tokens, "agentToken": "agent-2"}})
    new = space.secret("clawvm-http-agent")["CLAWVM_TOKEN"]
    assert new != first["agent"] and accepted() == {first["admin"], first["agent"], new}

    space.deploy("upgrade", {"auth": {"tokens": tokens | {"agent": None}, "agentToken": "agent-2"}})
    assert accepted() == {first["admin"], new}
    assert "agent" not in space.secret("clawvm-tokens")
    assert deployed(space, "clawvm-server") == servers
