import shutil
from pathlib import Path

import yaml

from tests.support.deployment.chart import render, run_tool, template
from tests.support.deployment.monitoring import MONITORED, alerts, dashboard, panel_queries

CASES = Path(__file__).with_name("alert_cases.yaml")


def write_rules(path, rules):
    path.write_text(yaml.safe_dump({"groups": [{"name": "rules", "rules": rules}]}))
    return str(path)


def test_each_alert_fires_when_it_should_and_no_other_does(tmp_path):
    rules = alerts(render(MONITORED))
    run_tool("promtool", "check", "rules", write_rules(tmp_path / "rules.yaml", rules))
    run_tool("promtool", "test", "rules", shutil.copy(CASES, tmp_path))
    assert all(f'alertname="{rule["alert"]}"' in CASES.read_text() for rule in rules)


def test_alerts_can_be_labelled_and_left_out():
    values = {"enabled": True, "ruleLabels": {"team": "ai"}, "disabled": ["ClawVMTurnsSlow"]}
    rules = alerts(render({"alerts": values}))
    assert len(rules) == len(alerts(render(MONITORED))) - 1 and "TurnsSlow" not in str(rules)
    assert all(rule["labels"]["team"] == "ai" and rule["labels"]["severity"] for rule in rules)
    assert '"Slow"' in template({"alerts": values | {"disabled": ["Slow"]}}, check=False).stderr


def test_the_dashboards_queries_parse(tmp_path):
    rules = [{"record": "panel", "expr": query} for query in panel_queries(render(MONITORED))]
    assert rules
    run_tool("promtool", "check", "rules", "--lint=none", write_rules(tmp_path / "r.yaml", rules))


def test_each_release_watches_its_own_service():
    objects = render(MONITORED, release="prod")
    assert ("Service", "prod-clawvm-server") in objects
    for query in panel_queries(objects) + [rule["expr"] for rule in alerts(objects)]:
        assert 'namespace="default"' in query and 'job="prod-clawvm-' in query
    assert dashboard(objects)["uid"] != dashboard(render(MONITORED))["uid"]
