import pytest

from tests.support.deployment.chart import (
    container_of,
    mounts_of,
    pod_of,
    render,
    settings_of,
    template,
)

SERVER, WORKER = ("Deployment", "clawvm-server"), ("Deployment", "clawvm-worker")
BACKUP, RESTORE = ("CronJob", "clawvm-backup"), ("CronJob", "clawvm-restore")
OURS = (SERVER, WORKER, BACKUP, RESTORE)
OTHERS = (("StatefulSet", "clawvm-redis"), ("Deployment", "clawvm-jaeger"), ("Pod", "clawvm-test"))
ALL_ON = {"backup": {"enabled": True}, "jaeger": {"enabled": True}}
DIGEST = "sha256:" + "ab" * 32


def spec(workload):
    return pod_of(workload)["spec"]


def claims(workload):
    volumes = mounts_of(workload).values()
    return {
        v["persistentVolumeClaim"]["claimName"] for v in volumes if "persistentVolumeClaim" in v
    }


def shares_a_node(workload):
    near = spec(workload)["affinity"].get("podAffinity", {})
    labels = pod_of(workload)["metadata"]["labels"].items()
    return any(
        term["topologyKey"] == "kubernetes.io/hostname"
        and term["labelSelector"]["matchLabels"].items() <= labels
        for term in near.get("requiredDuringSchedulingIgnoredDuringExecution", ())
    )


def test_settings_for_every_pod_reach_each_and_cannot_change_a_selector():
    values = {
        "commonLabels": {"owner": "platform", "app.kubernetes.io/name": "other"},
        "podLabels": {"tier": "1", "app.kubernetes.io/component": "other"},
        "podAnnotations": {"mesh": "on"},
        "podSecurityContext": {"runAsUser": None, "fsGroup": 1_000_680_000},
        "securityContext": {"readOnlyRootFilesystem": False},
        "priorityClassName": "high",
        "tolerations": [{"key": "pool", "operator": "Exists"}],
    }
    objects = render(ALL_ON | values)
    assert all(each["metadata"]["labels"]["owner"] == "platform" for each in objects.values())
    for key in OURS + OTHERS:
        metadata, pod = pod_of(objects[key])["metadata"], spec(objects[key])
        wanted = {"owner": "platform", "tier": "1", "app.kubernetes.io/name": "clawvm"}
        assert wanted.items() <= metadata["labels"].items()
        assert metadata["labels"]["app.kubernetes.io/component"] != "other"
        assert metadata["annotations"]["mesh"] == "on"
        security = pod["securityContext"]
        assert "runAsUser" not in security and security["runAsNonRoot"]
        assert repr(security["fsGroup"]) == "1000680000"
        assert container_of(objects[key])["securityContext"] == {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": False,
        }
        assert (pod["priorityClassName"], pod["tolerations"]) == ("high", values["tolerations"])


def test_a_components_settings_add_to_the_shared_ones_and_the_backup_takes_the_workers():
    def more(name):
        return {
            "podLabels": {name: "yes", "last": name},
            "envFrom": [{"secretRef": {"name": name}}],
            "extraEnv": [{"name": name.upper(), "value": "yes"}],
            "extraVolumes": [{"name": name, "emptyDir": {}}],
            "extraVolumeMounts": [{"name": name, "mountPath": f"/extra/{name}"}],
            "initContainers": [{"name": name, "image": name}],
            "extraContainers": [{"name": name, "image": name}],
        }

    objects = render(ALL_ON | more("all") | {"worker": more("own")})
    for key, names in {SERVER: ["all"], WORKER: ["all", "own"], BACKUP: ["all", "own"]}.items():
        workload = objects[key]
        container = container_of(workload)
        assert pod_of(workload)["metadata"]["labels"]["last"] == names[-1]
        assert [each["secretRef"]["name"] for each in container["envFrom"][1:]] == names
        assert [each["name"].lower() for each in container["env"][-len(names) :]] == names
        assert [v["name"] for at, v in mounts_of(workload).items() if "extra" in at] == names
        assert [each["name"] for each in spec(workload)["initContainers"]] == names
        beside = [each["name"] for each in spec(workload)["containers"][1:]]
        assert beside == ([] if key == BACKUP else names)
    assert all("all" not in str(spec(objects[key])).split("'") for key in OTHERS)


@pytest.mark.parametrize(
    ("account", "name"),
    [
        ({}, None),
        ({"name": "mine"}, "mine"),
        ({"create": True, "annotations": {"eks.amazonaws.com/role-arn": "arn"}}, "clawvm"),
    ],
)
def test_only_clawvms_own_pods_take_the_service_account(account, name):
    objects = render(ALL_ON | {"serviceAccount": account})
    assert {spec(objects[key]).get("serviceAccountName") for key in OURS} == {name}
    assert {spec(objects[key]).get("serviceAccountName") for key in OTHERS} == {None}
    made = objects.get(("ServiceAccount", name), {"metadata": {}})
    assert made["metadata"].get("annotations") == account.get("annotations")


@pytest.mark.parametrize("tag", ["1.0", "1.0@sha256:" + "0" * 64])
def test_a_digest_pins_the_image(tag):
    objects = render(ALL_ON | {"image": {"tag": tag, "digest": DIGEST}})
    assert {container_of(objects[key])["image"] for key in OURS} == {f"clawvm:1.0@{DIGEST}"}


def test_an_extra_object_is_a_template_only_if_it_is_a_string():
    plain = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "plain"}}
    plain["data"] = {"text": "{{ $labels.pod }}"}
    text = 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ include "clawvm.fullname" . }}-x}'
    objects = render({"extraObjects": [plain, text], "fullnameOverride": "memory"})
    assert objects["ConfigMap", "plain"] == plain and ("ConfigMap", "memory-x") in objects


def test_by_default_the_archive_is_a_volume_that_the_workers_and_the_backup_share():
    objects = render(ALL_ON | {"redis": {"persistence": {"storageClass": "fast"}}})
    for kind, name in (WORKER, BACKUP, RESTORE):
        url = settings_of(objects, kind, name.removeprefix("clawvm-"))["CLAWVM_ARCHIVE_URL"]
        volume = mounts_of(objects[kind, name])[url.removeprefix("file://")]
        assert volume["persistentVolumeClaim"]["claimName"] == "clawvm-archive"
        assert shares_a_node(objects[kind, name])
    assert "CLAWVM_ARCHIVE_URL" not in settings_of(objects, "Deployment", "server")
    assert not claims(objects[SERVER]) and not shares_a_node(objects[SERVER])
    assert objects["PersistentVolumeClaim", "clawvm-archive"]["spec"]["storageClassName"] == "fast"


def test_a_bucket_and_its_keys_go_to_the_servers_too_and_the_backups_keys_do_not():
    archive = {"url": "s3://sessions/prod", "existingSecret": "archive", "after": "2h"}
    backup = {"enabled": True, "url": "gs://backups", "existingSecret": "backup", "keep": 30}
    objects = render({"archive": archive, "backup": backup})
    own = {"archive": {"AWS_REGION": "r"}, "backup": {"GOOGLE_SERVICE_ACCOUNT_KEY": "k"}}
    for kind, name in OURS:
        given = settings_of(objects, kind, name.removeprefix("clawvm-"), **own)
        assert (given["CLAWVM_ARCHIVE_URL"], given["AWS_REGION"]) == (archive["url"], "r")
        assert ("GOOGLE_SERVICE_ACCOUNT_KEY" in given) == (kind == "CronJob")
        assert given.get("CLAWVM_ARCHIVE_AFTER") == ("2h" if (kind, name) == WORKER else None)
        assert not claims(objects[kind, name]) and not shares_a_node(objects[kind, name])
    assert container_of(objects[BACKUP])["command"][2:] == ["gs://backups", "--keep", "30"]
    assert objects[RESTORE]["spec"]["suspend"] and not objects[BACKUP]["spec"]["suspend"]


@pytest.mark.parametrize("mode", ["ReadWriteOnce", "ReadWriteMany"])
def test_workers_spread_and_have_a_budget_only_on_a_volume_for_many_nodes(mode):
    persistence = {"existingClaim": "mine", "accessMode": mode}
    objects = render({"archive": {"persistence": persistence}, "worker": {"replicas": 3}})
    assert claims(objects[WORKER]) == {"mine"}
    assert "PersistentVolumeClaim" not in {kind for kind, _ in objects}
    assert shares_a_node(objects[WORKER]) == (mode == "ReadWriteOnce")
    assert (("PodDisruptionBudget", "clawvm-worker") in objects) == (mode == "ReadWriteMany")


@pytest.mark.parametrize("values", [{"worker": {"replicas": 0}}, {"archive": {"enabled": False}}])
def test_no_claim_is_made_that_nothing_would_mount(values):
    objects = render(values)
    assert "PersistentVolumeClaim" not in {kind for kind, _ in objects}
    assert "CLAWVM_ARCHIVE_URL" not in settings_of(objects, "Deployment", "worker")


def test_workers_that_could_never_be_scheduled_are_refused():
    selector = {"matchLabels": {"app.kubernetes.io/component": "worker"}}
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": selector}
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    values = {"worker": {"affinity": apart}}
    assert "keeps workers apart" in template(values, check=False).stderr
    assert spec(render(values | {"archive": {"url": "s3://b"}})[WORKER])["affinity"] == apart
