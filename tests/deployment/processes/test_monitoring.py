"""The alerts' and the dashboard's queries, asked of a real Prometheus that scrapes a replica."""

import json
import re

import httpx

from tests.support.deployment.local_release import LocalRelease
from tests.support.deployment.monitoring import MONITORED, alerts, panel_queries
from tests.support.deployment.tools import program
from tests.support.histories import agent_history

SELECTOR = re.compile(r"\b[a-z_]+\{[^}]*\}")
LIMIT = ("tenant", "set", "--stored-bytes", "1GB")


def take_a_turn(release, session):
    turn = {"messages": agent_history(30), "budget": 2_000}
    path = f"/v1/sessions/{session}/turns"
    assert release.request("server-a", "POST", path, json=turn).json()["repack"]


def start_prometheus(release):
    """With the labels that the Prometheus Operator gives the targets of a ServiceMonitor."""
    labels = {"namespace": "default", "job": "clawvm-server", "pod": "server-a"}
    targets = [{"targets": [f"127.0.0.1:{release.ports['server-a']}"], "labels": labels}]
    (endpoint,) = release.objects["ServiceMonitor", "clawvm-server"]["spec"]["endpoints"]
    job = {"job_name": "j", "scrape_interval": "1s", "metrics_path": endpoint["path"]}
    config = {"scrape_configs": [job | {"static_configs": targets}]}
    (release.folder / "prometheus.yml").write_text(json.dumps(config))
    address = f"127.0.0.1:{release.port()}"
    release.start("prometheus", [program("prometheus"), f"--web.listen-address={address}"])
    release.wait_for("prometheus", lambda: "ready to receive" in release.log("prometheus"))

    def ask(query):
        url = f"http://{address}/api/v1/query"
        answer = httpx.get(url, params={"query": query}, trust_env=False)
        return answer.raise_for_status().json()["data"]["result"]

    return ask


def test_every_series_that_an_alert_or_a_panel_selects_is_served(tmp_path):
    with LocalRelease(tmp_path, MONITORED | {"serviceMonitor": {"enabled": True}}) as release:
        release.start_redis()
        release.start_all()
        release.execute("Deployment", "worker", "clawvm", *LIMIT)
        take_a_turn(release, "first")
        # An outage, so that there are failed requests to select.
        release.kill("redis")
        assert release.request("server-a", "GET", "/v1/shared/memory").status_code == 503
        release.start_redis()
        ask = start_prometheus(release)

        panels = panel_queries(release.objects)
        release.wait_for("prometheus", lambda: ask("rate(clawvm_store_turns_total[1m])"))
        queries = panels + [rule["expr"] for rule in alerts(release.objects)]
        selectors = {each for query in queries for each in SELECTOR.findall(query)}
        assert not any(re.search("clawvm_|process_", SELECTOR.sub("", each)) for each in queries)
        missing = {each.partition("{")[0] for each in selectors if not ask(each)}
        assert missing == {
            "kube_cronjob_status_last_schedule_time",
            "kube_cronjob_status_last_successful_time",
        }
        assert [query for query in panels if not ask(query)] == []
