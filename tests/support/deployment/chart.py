"""Running Helm on the chart, and reading what it renders."""

import base64
import json
import os
import subprocess

import yaml

from tests.support.deployment.tools import ROOT, program

CHART = str(ROOT / "helm" / "clawvm")
EXAMPLE_AGENT = ROOT / "deploy" / "example-agent.yaml"
EVERYTHING = {
    "jaeger": {"enabled": True},
    "ingress": {"enabled": True, "host": "vm.example", "className": "edge", "tlsSecret": "tls"},
    "autoscaling": {"enabled": True},
    "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
    "alerts": {"enabled": True},
    "dashboard": {"enabled": True},
    "backup": {"enabled": True, "timeZone": "Etc/UTC"},
    "serviceAccount": {"create": True, "annotations": {"example.com/role": "clawvm"}},
    "commonLabels": {"owner": "platform"},
    "extraVolumes": [{"name": "scratch", "emptyDir": {}}],
    "extraVolumeMounts": [{"name": "scratch", "mountPath": "/scratch"}],
    "extraObjects": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "extra"}}],
    "networkPolicy": {
        "egress": {"enabled": True},
        "agentNamespaces": [{"matchLabels": {"team": "agents"}}],
        "serviceFrom": [{"namespaceSelector": {"matchLabels": {"team": "edge"}}}],
    },
    "imagePullSecrets": [{"name": "registry"}],
    "plugins": "app.memory:settings",
    "retention": "30d",
    "worker": {"extraEnv": [{"name": "CLAWVM_LEASE", "value": "10s"}]},
    "server": {"podAnnotations": {"team": "a: b"}, "nodeSelector": {"pool": "agents"}},
    "tracing": {"env": {"OTEL_TRACES_SAMPLER": "always_on"}},
}


def run_tool(name, *arguments, kubeconfig=None, stdin="", check=True):
    """Never with the developer's own cluster or Helm settings."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("HELM_", "KUBE"))}
    own = {"KUBECONFIG": str(kubeconfig or os.devnull), "NO_PROXY": "127.0.0.1"}
    if kubeconfig:
        own["KUBECACHEDIR"] = str(kubeconfig.parent / "cache")
    done = subprocess.run(
        [program(name), *arguments],
        env=inherited | own,
        input=stdin,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def template(values=None, release="clawvm", check=True, chart=CHART):
    arguments = ("template", release, str(chart), "--values", "-")
    return run_tool("helm", *arguments, stdin=json.dumps(values or {}), check=check)


def render(values=None, release="clawvm", chart=CHART):
    """The objects by kind and name."""
    objects = filter(None, yaml.safe_load_all(template(values, release, chart=chart).stdout))
    return {(found["kind"], found["metadata"]["name"]): found for found in objects}


def decoded(secret):
    return {key: base64.b64decode(value).decode() for key, value in secret["data"].items()}


def pod_of(workload):
    workload = workload["spec"].get("jobTemplate", workload)
    return workload["spec"].get("template", workload)


def container_of(workload):
    """The chart's own, which comes before any extra ones."""
    return pod_of(workload)["spec"]["containers"][0]


def settings_of(objects, kind, component, **own_secrets):
    """A rendered workload's environment. `own_secrets` are those that the chart does not make."""
    container = container_of(objects[kind, f"clawvm-{component}"])
    return environment_of(container, lambda n: own_secrets.get(n) or decoded(objects["Secret", n]))


def mounts_of(workload):
    """Its container's volumes, by where they are mounted."""
    volumes = {volume["name"]: volume for volume in pod_of(workload)["spec"].get("volumes", ())}
    mounts = container_of(workload).get("volumeMounts", ())
    return {each["mountPath"]: volumes[each["name"]] for each in mounts if each["name"] in volumes}


def environment_of(container, secret, pod_name="pod"):
    """What a kubelet would set. `secret` gives a Secret's decoded data by its name."""
    environment = {}
    for source in container.get("envFrom", ()):
        environment |= secret(source["secretRef"]["name"])
    for variable in container.get("env", ()):
        if "value" in variable:
            environment[variable["name"]] = variable["value"]
        elif reference := variable["valueFrom"].get("secretKeyRef"):
            environment[variable["name"]] = secret(reference["name"])[reference["key"]]
        else:
            assert variable["valueFrom"]["fieldRef"]["fieldPath"] == "metadata.name"
            environment[variable["name"]] = pod_name
    return environment
