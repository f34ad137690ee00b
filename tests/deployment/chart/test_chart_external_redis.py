import pytest

from tests.support.deployment.chart import decoded, mounts_of, render, settings_of, template

SENTINEL = "rediss+sentinel://:hunter2@a.example:26379,b.example/main/1?sentinel_password=s"
CLUSTER = "redis+cluster://:hunter2@a.example:6379,b.example:6379"
QUEUE = "redis://:hunter2@jobs.example"
NAMES = ("CLAWVM_URL", "CLAWVM_WAIT_REPLICAS", "CLAWVM_QUEUE_URL")


def settings(objects, component, **own_secrets):
    given = settings_of(objects, "Deployment", component, **own_secrets)
    return tuple(map(given.get, NAMES))


@pytest.mark.parametrize(("url", "queue"), [(SENTINEL, ""), (CLUSTER, QUEUE), (CLUSTER, SENTINEL)])
def test_a_url_replaces_the_bundled_redis_and_stays_in_secrets(url, queue):
    objects = render({"externalRedis": {"url": url, "waitReplicas": 2, "queue": {"url": queue}}})
    assert settings(objects, "server") == (url, "2", None)
    assert settings(objects, "worker") == (url, "2", queue or None)
    assert tuple(map(decoded(objects["Secret", "clawvm-agent"]).get, NAMES)) == (url, "2", None)
    assert "hunter2" not in str(objects) + str(decoded(objects["Secret", "clawvm-http-agent"]))
    assert "clawvm-redis" not in {name for _, name in objects}


def test_both_urls_can_come_from_secrets_of_your_own():
    queue = {"existingSecret": "jobs", "key": "url"}
    objects = render({"externalRedis": {"existingSecret": "store", "queue": queue}})
    own = {"store": {"CLAWVM_URL": CLUSTER}, "jobs": {"url": QUEUE}}
    assert settings(objects, "worker", **own) == (CLUSTER, None, QUEUE)


def test_another_queue_replaces_only_the_workers():
    def pods(queue):
        external = {"url": CLUSTER, "queue": {"url": queue}}
        objects = render({"externalRedis": external, "auth": {"existingSecret": "mine"}})
        return objects["Deployment", "clawvm-server"], objects["Deployment", "clawvm-worker"]

    (server, worker), (new_server, new_worker) = pods(QUEUE), pods(SENTINEL)
    assert server == new_server and worker != new_worker


@pytest.mark.parametrize(
    ("external", "complaint"),
    [
        ({"url": CLUSTER}, "need externalRedis.queue.url"),
        ({"url": SENTINEL, "existingSecret": "mine"}, "only one of externalRedis.url"),
        ({"queue": {"url": QUEUE, "existingSecret": "mine"}}, "only one of externalRedis.queue"),
        ({"url": QUEUE, "ca": {"existingSecret": "ca"}}, "starts with rediss"),
        ({"url": SENTINEL, "ca": {"existingSecret": "a", "existingConfigMap": "b"}}, "only one of"),
        ({"url": "http://:hunter2@a.example"}, "externalRedis.url must be"),
    ],
)
def test_a_set_up_that_cannot_work_fails_without_quoting_its_password(external, complaint):
    refused = template({"externalRedis": external}, check=False)
    assert refused.returncode and complaint in refused.stderr and "hunter2" not in refused.stderr


@pytest.mark.parametrize("source", ["existingSecret", "existingConfigMap"])
def test_a_private_authority_is_mounted_wherever_redis_is_used(source):
    external = {"existingSecret": "store", "ca": {source: "trust", "key": "root.pem"}}
    objects = render({"externalRedis": external, "backup": {"enabled": True}})
    for kind, name in [("Deployment", "server"), ("Deployment", "worker"), ("CronJob", "backup")]:
        path = settings_of(objects, kind, name, store={"CLAWVM_URL": SENTINEL})["CLAWVM_REDIS_CA"]
        folder, _, file = path.rpartition("/")
        volume = mounts_of(objects[kind, f"clawvm-{name}"])[folder]
        mounted = volume["secret" if source == "existingSecret" else "configMap"]
        assert mounted["items"] == [{"key": "root.pem", "path": file}]
        assert "trust" in mounted.values()


def test_a_cluster_without_workers_needs_no_queue():
    objects = render({"externalRedis": {"url": CLUSTER}, "worker": {"replicas": 0}})
    assert settings(objects, "server") == (CLUSTER, None, None)
