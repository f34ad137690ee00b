"""A program written against a release keeps working: nothing public goes, or asks for more."""

import json
import shutil
from dataclasses import dataclass

import pytest
from fastapi import FastAPI, Header
from pydantic import create_model

import clawvm
import clawvm.cli
import clawvm_workers.cli
from clawvm.client.transaction import Writer
from clawvm.server.proxy import exchange
from clawvm.server.proxy import routes as proxy_routes
from clawvm.turn.own_tools import MEMORY_READ
from tests.compatibility.interface import current, facts
from tests.compatibility.interface.of_headers import of_headers
from tests.compatibility.interface.of_reports import of_values
from tests.compatibility.interface.of_schemas import of_openapi
from tests.compatibility.interface.of_source import of_source
from tests.compatibility.record_interface import record


def broken(before, after):
    return facts.breaks(facts.collect(before), facts.collect(after))


def test_all_that_was_released_is_still_there(redis_url):
    released, now = facts.read(facts.RELEASED), current.current_listing(redis_url)
    assert released and facts.breaks(released, now) == []
    unrecorded = [thing for thing in now if not now[thing] <= released.get(thing, set())]
    assert unrecorded == [], "If it is meant to be public for good, run `make record-interface`."


@pytest.mark.parametrize(
    ("recall", "complaint"),
    [
        (lambda self, query, *, limit=10, scope=None: None, None),
        (lambda self, query="", limit=10: None, None),
        (lambda self, query: None, "no longer: takes limit"),
        (lambda self, text, *, limit=10: None, "no longer: takes query"),
        (lambda self, scope=None, query="", *, limit=10: None, "takes query at position 1"),
        (lambda self, query, *, limit=5: None, "no longer: limit defaults to 10"),
        (lambda self, query, *, limit: None, "now requires limit"),
        (lambda self, query, *, limit=10, scope: None, "now requires scope"),
    ],
)
def test_a_signature_may_only_grow(monkeypatch, recall, complaint):
    monkeypatch.setattr(clawvm.Session, "recall", lambda self, query, *, limit=10: None)
    before = list(current.of_module(clawvm))
    monkeypatch.setattr(clawvm.Session, "recall", recall)
    found = broken(before, current.of_module(clawvm))
    assert complaint in str(found) if complaint else found == []


def test_a_lost_name_method_field_or_code_fails(monkeypatch):
    @dataclass
    class Receipt:
        seq: int

    before = list(current.of_module(clawvm))
    monkeypatch.setattr(clawvm, "__all__", [name for name in clawvm.__all__ if name != "Hit"])
    monkeypatch.delattr(Writer, "merge")
    monkeypatch.setattr(clawvm, "Receipt", Receipt)
    monkeypatch.setattr(clawvm.BudgetError, "code", "OVER_BUDGET")
    assert set(broken(before, current.of_module(clawvm))) >= {
        "python clawvm.Hit is gone",
        "python clawvm.AsyncMemory.merge is gone",
        "python clawvm.Receipt no longer: has versions",
        "python clawvm.BudgetError no longer: has the code BUDGET_EXCEEDED",
    }


def test_a_lost_command_or_flag_fails(monkeypatch):
    def run(queue: str, url: str | None = None):
        pass

    before, groups = list(current.command_facts()), clawvm.cli.app.registered_groups
    monkeypatch.setattr(
        clawvm.cli.app, "registered_groups", [g for g in groups if g.name != "erase"]
    )
    monkeypatch.setattr(clawvm_workers.cli.app.registered_commands[0], "callback", run)
    assert set(broken(before, current.command_facts())) >= {
        "command clawvm erase is gone",
        "command clawvm-worker no longer: takes --lease",
        "command clawvm-worker no longer: --lease reads CLAWVM_LEASE",
        "command clawvm-worker now requires argument 1",
    }


def test_a_lost_variable_header_or_code_fails():
    before = of_source('get("CLAWVM_HOME"); get("X-ClawVM-User"); fail(code="KEY_REUSED")')
    assert broken(before, of_source('STATUS = {"KEY_REUSED": 409}')) == [
        "code KEY_REUSED is gone",
        "header x-clawvm-user is gone",
        "variable CLAWVM_HOME is gone",
    ]


def test_a_header_that_is_no_longer_read_fails(monkeypatch, redis_url):
    monkeypatch.setattr(exchange, "_header", lambda request, name: None)
    found = facts.breaks(facts.read(facts.RELEASED), facts.collect(of_headers(redis_url)))
    assert "header x-clawvm-session no longer: is read" in found
    assert "header x-clawvm-token no longer: is read" not in found


def test_a_field_that_a_report_or_one_of_its_rows_loses_fails():
    before = {"ok": True, "pages": [{"page": "a", "why": ""}], "skipped": {"a.md": ""}}
    after = {"pages": [{"page": "a", "why": ""}, {"page": "b"}], "skipped": {}, "new": 1}
    assert broken(of_values("r", [before]), of_values("r", [after])) == [
        "r no longer: has ok",
        "r > pages > each no longer: has why",
    ]


def test_every_command_with_a_json_report_has_its_fields_listed():
    released = facts.read(facts.RELEASED)
    wanted = [name for name, known in released.items() if "takes --json as a switch" in known]
    reports = [
        name.replace("report", "command", 1) + " "
        for name in released
        if name.startswith("report ")
    ]
    assert wanted and all(any(each.startswith(f"{name} ") for each in reports) for name in wanted)


def test_a_lost_proxy_route_or_tool_argument_fails(monkeypatch):
    before = list(current.tool_facts())
    kept = [route for route in proxy_routes.router.routes if route.path != "/v1/messages"]
    monkeypatch.setattr(proxy_routes.router, "routes", kept)
    monkeypatch.setitem(MEMORY_READ.parameters, "properties", {"page": {}, "query": {}})
    assert "MCP tool memory_read no longer: has end" in broken(before, current.tool_facts())
    released = facts.read(facts.RELEASED)
    found = facts.breaks(released, facts.collect(current.service_facts()))
    assert [line for line in found if line.startswith("route")] == [
        "route POST /v1/messages is gone"
    ]


def test_a_route_may_gain_only_optional_parameters_and_fields():
    def described(endpoint, answer, **body):
        app = FastAPI()
        endpoint.__annotations__["body"] = create_model("Body", **body)
        app.post("/r", name="r", response_model=create_model("Answer", **answer))(endpoint)
        return list(of_openapi(app.openapi()))

    def first(body, user: str = ""):
        pass

    def second(body, key: str = Header()):
        pass

    before = described(first, {"turn": int}, budget=(int, 1))
    options = create_model("Options", needed=int)
    grown = described(first, {"turn": int, "at": float}, budget=(int, 1), more=(options, None))
    assert broken(before, grown) == []
    assert set(broken(before, described(second, {}, model=str))) >= {
        "route POST /r no longer: query user is optional",
        "route POST /r now requires header key",
        "route POST /r body no longer: has budget",
        "route POST /r body now requires model",
        "route POST /r answer no longer: has turn",
    }


def test_a_lost_or_newly_required_chart_value_fails(tmp_path):
    chart = shutil.copytree(current.ROOT / "helm" / "clawvm", tmp_path / "chart")
    schema = json.loads((chart / "values.schema.json").read_text())
    del schema["properties"]["redis"]["properties"]["appendfsync"]
    schema["properties"]["region"] = {"type": "string"}
    schema["required"].append("region")
    (chart / "values.schema.json").write_text(json.dumps(schema))
    assert set(broken(current.chart_facts(), current.chart_facts(chart))) >= {
        "chart > redis no longer: has appendfsync",
        "chart now requires region",
    }


def test_recording_only_ever_adds(tmp_path):
    path = tmp_path / "released.json"
    record(path, {"f": {"takes a", "requires a"}})
    record(path, {"f": {"takes a", "takes b"}, "g": {"requires c"}})
    recorded = {"f": {"takes a", "takes b", "requires a"}, "g": {"requires c"}}
    assert facts.read(path) == recorded
    with pytest.raises(SystemExit, match="g is gone"):
        record(path, {"f": {"takes a", "takes b"}, "h": {"exists"}})
    assert facts.read(path) == recorded
