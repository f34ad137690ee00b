"""The alerts and the dashboard, as the chart renders them."""

import json

MONITORED = {"alerts": {"enabled": True}, "dashboard": {"enabled": True}}


def alerts(objects):
    (found,) = [each for (kind, _), each in objects.items() if kind == "PrometheusRule"]
    return [rule for group in found["spec"]["groups"] for rule in group["rules"]]


def dashboard(objects):
    (found,) = [each for (_, name), each in objects.items() if name.endswith("-dashboard")]
    (text,) = found["data"].values()
    return json.loads(text)


def panel_queries(objects):
    """With Grafana's variable filled in."""
    targets = [target for panel in dashboard(objects)["panels"] for target in panel["targets"]]
    return [target["expr"].replace("$__rate_interval", "1m") for target in targets]
