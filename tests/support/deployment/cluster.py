"""A Kubernetes control plane on loopback. With no kubelet, its Pods are created and never run."""

import json
import secrets
import ssl
from contextlib import contextmanager

import httpx
import trustme

from tests.support.deployment.chart import CHART, decoded, run_tool
from tests.support.deployment.processes import Processes
from tests.support.deployment.tools import program

_CONTROLLERS = (
    "deployment,replicaset,statefulset,job,serviceaccount,garbagecollector,horizontalpodautoscaling"
)


@contextmanager
def control_plane(folder):
    """Yields a kubeconfig's path, and an HTTP client that is logged in."""
    token, authority = secrets.token_hex(), trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    certificate.cert_chain_pems[0].write_to_path(folder / "cert.pem")
    certificate.private_key_pem.write_to_path(folder / "key.pem")
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    with Processes(folder) as processes:
        etcd, peer = (f"http://127.0.0.1:{processes.port()}" for _ in range(2))
        port = processes.port()
        url, kubeconfig = f"https://127.0.0.1:{port}", folder / "kubeconfig"
        kubeconfig.write_text(json.dumps(_kubeconfig(url, token)))
        kubeconfig.chmod(0o600)
        etcd_options = [
            *("--data-dir=etcd", "--unsafe-no-fsync", f"--initial-cluster=default={peer}"),
            *(f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}"),
            *(f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"),
        ]
        api_options = [
            *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={port}"),
            *(f"--etcd-servers={etcd}", "--endpoint-reconciler-type=none"),
            *("--tls-cert-file=cert.pem", "--tls-private-key-file=key.pem", "--cert-dir=."),
            *("--token-auth-file=tokens.csv", "--authorization-mode=RBAC"),
            *("--service-account-key-file=key.pem", "--service-account-signing-key-file=key.pem"),
            *(f"--service-account-issuer={url}", "--service-cluster-ip-range=10.96.0.0/24"),
        ]
        manager_options = [
            *("--bind-address=127.0.0.1", "--secure-port=0", "--leader-elect=false"),
            *(f"--kubeconfig={kubeconfig}", f"--controllers={_CONTROLLERS}"),
        ]
        api = processes.enter_context(
            httpx.Client(
                base_url=url,
                headers={"Authorization": f"Bearer {token}"},
                verify=ssl.create_default_context(cafile=folder / "ca.pem"),
                trust_env=False,
                timeout=60,
            )
        )
        processes.start("etcd", [program("etcd"), *etcd_options])
        processes.wait_for("etcd", lambda: "ready to serve client" in processes.log("etcd"))
        processes.start("api", [program("kube-apiserver"), *api_options])
        processes.wait_for("api", lambda: _is_ready(api))
        processes.start("manager", [program("kube-controller-manager"), *manager_options])
        account = "/api/v1/namespaces/default/serviceaccounts/default"
        processes.wait_for("manager", lambda: api.get(account).is_success)
        yield kubeconfig, api


def _kubeconfig(url, token):
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "t", "cluster": {"server": url, "certificate-authority": "ca.pem"}}],
        "users": [{"name": "t", "user": {"token": token}}],
        "contexts": [{"name": "t", "context": {"cluster": "t", "user": "t"}}],
        "current-context": "t",
    }


def _is_ready(api):
    try:
        return api.get("/readyz").is_success
    except httpx.TransportError:
        return False


class Namespace:
    """A new one that enforces the restricted Pod Security level, for a release named clawvm."""

    def __init__(self, kubeconfig, api, name):
        self._kubeconfig, self._api, self.name = kubeconfig, api, name
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        body = {"metadata": {"name": name, "labels": labels}}
        api.post("/api/v1/namespaces", json=body).raise_for_status()

    def run(self, tool, *arguments, **options):
        arguments = ("--namespace", self.name, *arguments)
        return run_tool(tool, *arguments, kubeconfig=self._kubeconfig, **options)

    def deploy(self, verb, values=None):
        arguments = (verb, "clawvm", CHART, "--values", "-")
        return self.run("helm", *arguments, stdin=json.dumps(values or {})).stdout

    def apply(self, *objects, check=True):
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        arguments = ("apply", "--validate=strict", "--filename=-")
        return self.run("kubectl", *arguments, stdin=listed, check=check)

    def objects(self, plural, group="api/v1"):
        found = self._api.get(f"/{group}/namespaces/{self.name}/{plural}").raise_for_status()
        return {item["metadata"]["name"]: item for item in found.json()["items"]}

    def secret(self, name):
        return decoded(self.objects("secrets")[name])

    def pods(self, container):
        pods = self.objects("pods").values()
        return [pod for pod in pods if pod["spec"]["containers"][0]["name"] == container]
