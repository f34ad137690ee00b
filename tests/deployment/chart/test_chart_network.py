from ipaddress import ip_address, ip_network

import pytest
import yaml

from tests.support.deployment.chart import EXAMPLE_AGENT, pod_of, render, template

ALL_ON = {"jaeger": {"enabled": True}, "backup": {"enabled": True}}
INGRESS = {"enabled": True, "host": "vm.example"}


def labels_of(workload):
    return pod_of(workload)["metadata"]["labels"]


def selects(selector, labels):
    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        labels.get(expression["key"]) in expression["values"]
        for expression in selector.get("matchExpressions", ())
    )


def covers(peer, other, elsewhere=False):
    """`other` is an address, or the labels of a Pod, which may be in another namespace."""
    if isinstance(other, str):
        block = peer.get("ipBlock", {})
        inside = [ip_address(other) in ip_network(each) for each in block.get("except", ())]
        return bool(block) and ip_address(other) in ip_network(block["cidr"]) and not any(inside)
    in_namespace = peer.get("namespaceSelector") == {} or not elsewhere
    return "podSelector" in peer and in_namespace and selects(peer["podSelector"], other)


def reached_by(objects, labels, elsewhere=False):
    return {
        name.removeprefix("clawvm-")
        for (kind, name), policy in objects.items()
        if kind == "NetworkPolicy"
        for rule in policy["spec"].get("ingress", ())
        if any(covers(peer, labels, elsewhere) for peer in rule["from"])
    }


def may_connect(objects, workload, other, port):
    (policy,) = [
        each["spec"]
        for (kind, _), each in objects.items()
        if kind == "NetworkPolicy" and selects(each["spec"]["podSelector"], labels_of(workload))
    ]
    return "Egress" not in policy["policyTypes"] or any(
        port in [each["port"] for each in rule["ports"]]
        and (not rule["to"] or any(covers(peer, other) for peer in rule["to"]))
        for rule in policy.get("egress", ())
    )


def test_the_policies_admit_agents_by_their_label():
    objects = render(ALL_ON)
    agent = labels_of(yaml.safe_load(EXAMPLE_AGENT.read_text()))
    assert reached_by(objects, agent) == {"server", "redis", "jaeger"}
    assert reached_by(objects, labels_of(objects["Pod", "clawvm-test"])) == {"server", "jaeger"}
    for kind, names in [("Deployment", ("server", "worker")), ("CronJob", ("backup", "restore"))]:
        for name in names:
            labels = labels_of(objects[kind, f"clawvm-{name}"])
            assert reached_by(objects, labels) == {"redis", "jaeger"}
    assert reached_by(objects, {}) == reached_by(objects, agent, elsewhere=True) == set()


@pytest.mark.parametrize(
    ("values", "admitted"),
    [
        ({}, set()),
        ({"ingress": INGRESS}, {"ingress-nginx", "traefik"}),
        ({"serviceMonitor": {"enabled": True}}, {"prometheus"}),
    ],
)
def test_the_ingress_and_the_service_monitor_are_admitted_to_the_service_alone(values, admitted):
    objects = render(values)
    for name in ("ingress-nginx", "traefik", "prometheus", "another"):
        reached = reached_by(objects, {"app.kubernetes.io/name": name}, elsewhere=True)
        assert reached == ({"server"} if name in admitted else set())


def test_the_egress_policy_leaves_open_only_what_a_release_needs():
    own = {"ports": [{"port": 4317}], "to": [{"ipBlock": {"cidr": "10.1.0.0/16"}}]}
    objects = render(ALL_ON | {"networkPolicy": {"egress": {"enabled": True, "rules": [own]}}})
    redis, jaeger = objects["StatefulSet", "clawvm-redis"], objects["Deployment", "clawvm-jaeger"]
    needed = [(labels_of(redis), 6379), (labels_of(jaeger), 4318), ("10.96.0.10", 53)]
    needed += [("203.0.113.7", 443), ("2001:db8::7", 443), ("10.1.2.3", 4317)]
    refused = [("203.0.113.7", 22), ("10.2.0.1", 443), ("169.254.0.1", 443), ({}, 6379)]
    for kind, name in [("Deployment", "server"), ("Deployment", "worker"), ("CronJob", "restore")]:
        workload = objects[kind, f"clawvm-{name}"]
        assert [
            each for each in needed + refused if may_connect(objects, workload, *each)
        ] == needed
    assert not any(may_connect(objects, redis, *each) for each in needed + refused)


def test_an_egress_policy_that_would_cut_off_an_external_redis_is_refused():
    values = {"externalRedis": {"url": "redis://a"}, "networkPolicy": {"egress": {"enabled": True}}}
    assert "egress.rules must lead to" in template(values, check=False).stderr


def test_the_root_path_publishes_all_but_the_metrics():
    ingress = render({"ingress": INGRESS | {"paths": ["/", "/v1"]}})["Ingress", "clawvm-server"]
    (rule,) = ingress["spec"]["rules"]

    def published(path):
        return any(
            path == each["path"] or (each["pathType"] == "Prefix" and path.startswith(each["path"]))
            for each in rule["http"]["paths"]
        )

    assert all(map(published, ["/", "/v1/mcp", "/inspector/assets/a.js", "/docs", "/readyz"]))
    assert not published("/metrics")


@pytest.mark.parametrize(
    "ingress",
    [
        {"paths": ["/v1", "/metrics"]},
        {"paths": ["/metrics/"]},
        {"paths": ["/m"]},
        {"paths": ["/(.*)"]},
        {"paths": ["/"], "annotations": {"nginx.ingress.kubernetes.io/use-regex": "true"}},
    ],
)
def test_a_path_that_could_publish_the_metrics_is_refused(ingress):
    assert "could publish /metrics" in template({"ingress": INGRESS | ingress}, check=False).stderr
