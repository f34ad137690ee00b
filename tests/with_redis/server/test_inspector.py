"""The inspector's routes."""

import re
import subprocess
import sys
import uuid
from contextlib import suppress

import httpx
import pytest
from opentelemetry import trace

from clawvm import ClawVM, InvalidInputError, WriteRejectedError
from clawvm.engine.inspection import Inspector
from clawvm.server.access import Caller
from clawvm.server.config import ServiceVariables
from clawvm.server.inspector import first_view, page_lists, timeline
from clawvm.server.inspector import turns as turn_views
from clawvm.server.inspector.chart import MOST_COLUMNS, chart
from clawvm.server.inspector.points import Point
from clawvm.server.inspector.sessions import open_session
from clawvm.server.inspector.windows import MOST_CHARS
from clawvm.store.archive.reading import read_commits
from tests.support import dialects
from tests.support.calls import calls_to
from tests.support.histories import agent_history, assistant, turns_of, user
from tests.support.inspected import MARKUP, call, record, remember
from tests.support.service import Service
from tests.support.waiting import wait_until

SESSION = "../ann's <b>session</b>"
TURNS = 56
SESSION_ROUTES = ["first-view", "overview", "pages", "request", "page", "memory", "versions"]
SESSION_ROUTES += ["story", "pulse", "memory/rejections"]
FIELDS = {"session": SESSION, "turn": 1, "scope": "session", "page": "plan"}


@pytest.fixture(scope="module")
def prompts(redis_url, tenant):
    with ClawVM(redis_url, tenant) as vm:
        remember(vm, SESSION, "ann", rule="inspected-rule", notes="inspected-notes")
        prompts = record(vm, SESSION, user="ann", turns=TURNS)
        yield prompts
        vm.shared.erase("inspected-rule")
        vm.user("ann").erase("inspected-notes")


@pytest.fixture
def get(service, prompts):
    def get(route, token="read", status=200, **fields):
        fields = {k: v for k, v in ({"session": SESSION} | fields).items() if v is not None}
        response = service(token).get(f"/inspector/{route}", params=fields)
        assert response.status_code == status, response.text
        return response.json()

    return get


def everything(get, **fields):
    first = get("pages", **fields)
    offsets = range(first["limit"], first["total"], first["limit"])
    return first["items"] + [
        r for at in offsets for r in get("pages", offset=at, **fields)["items"]
    ]


def test_the_shell_needs_no_token_and_loads_only_its_own_files(service):
    page = service().get("/")
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert "unsafe" not in page.headers["content-security-policy"]
    wanted, seen = set(re.findall(r'"inspector/assets/([\w.]+)"', page.text)), set()
    while wanted:
        seen.add(name := wanted.pop())
        response = service().get(f"/inspector/assets/{name}")
        assert response.status_code == 200, name
        assert set(re.findall(r"https?://[\w.]+", response.text)) <= {"http://www.w3.org"}
        wanted |= set(re.findall(r'from "\./([\w.]+)"', response.text)) - seen
    assert {"style.css", "chart.js"} < seen
    assert service().get("/inspector/assets/..%2Froutes.py").status_code == 404
    assert "/inspector" not in service().get("/openapi.json").text


@pytest.mark.parametrize("route", ["caller", "sessions", *SESSION_ROUTES])
def test_data_needs_a_token(get, route):
    get(route, None, 401, **FIELDS)


@pytest.mark.parametrize("route", SESSION_ROUTES)
def test_a_session_is_closed_to_other_users_and_namespaces(get, route):
    fields = FIELDS | ({"page": "m1"} if route == "page" else {})
    get(route, "ann", **fields)
    get(route, "bob", 403, **fields)
    get(route, "stranger", 404, **fields)


def test_a_bound_token_reaches_no_other_users_memory_or_ownerless_session(get, direct, name):
    direct.session(name).append([user("Hello")])
    assert get("overview", session=name)["turn"] is None
    get("overview", "bob", 403, session=name)
    get("memory", "bob", 403, scope="user")
    get("memory", "bob", 403, scope="shared")
    get("memory", "bob", 403, session=None, scope="user", user="ann")
    get("versions", "bob", 403, session=None, scope="user", user="ann", page="inspected-notes")
    get("sessions", "bob", 403, user="ann")
    assert get("sessions", "bob", search=name)["total"] == 0
    assert {row["user"] for row in get("sessions", "ann")["items"]} == {"ann"}


def test_a_bound_token_sees_shared_memory_without_provenance(get, direct, name):
    session = direct.session(name, user="ann", shared_writes=True)
    session.append([user("Hello")])
    session.handle_tool_calls(call("w", "memory_write", page=name, content="Tip.", scope="shared"))
    with suppress(WriteRejectedError):
        direct.shared.create(name, "Again.")
    fields = {"session": None, "scope": "shared", "page": name}
    (full,), (bound,) = (get("versions", token, **fields)["items"] for token in ("read", "bob"))
    assert (full["session"], full["by"], bool(full["process"])) == (name, "model", True)
    assert bound == full | {"session": None, "process": None}
    assert get("memory/rejections", **fields)["items"][0]["code"] == "ALREADY_EXISTS"
    assert get("memory/rejections", "bob", **fields)["items"] == []
    assert get("memory/rejections", "ann", session=name, scope="shared")["items"] == []
    direct.shared.erase(name)


def test_sessions_are_filtered_and_paged(get, direct, name):
    for number in range(23):
        direct.session(f"{name}-{number}", user=f"{name}{number % 2}").append([user("Hello")])
    first, second = (get("sessions", search=name.upper(), offset=at) for at in (0, 20))
    rows = first["items"] + second["items"]
    assert first["total"] == len({row["session"] for row in rows}) == 23
    assert rows == sorted(rows, key=lambda row: -row["written"])
    assert get("sessions", user=f"{name}1")["total"] == 11


def test_the_chart_splits_each_turn_by_type_and_marks_repacks_and_faults(get, prompts):
    drawn = get("overview")["chart"]
    columns = drawn["columns"]
    assert [(sum(c["by_type"]), c["repacks"], c["faults"]) for c in columns] == [
        (prompt.tokens, bool(prompt.repack), len(prompt.faults)) for prompt in prompts
    ]
    faulty = next(prompt.turn for prompt in prompts if prompt.faults)
    assert get("overview", turn=1)["turn"]["next"]["fault"] == faulty
    rows = everything(get, turn=TURNS)
    for type_, tokens in zip(drawn["series"][:-1], columns[-1]["by_type"], strict=False):
        assert tokens == sum(row["sent_tokens"] for row in rows if row["type"] == type_) > 0


def test_a_long_chart_is_bounded_and_hides_no_peak_or_fault():
    points = [Point(n, n, 900, 100, (), None, 0) for n in range(1, 10_001)]
    points[4_320] = points[4_320]._replace(tokens=899)
    points[7_000] = points[7_000]._replace(faults=2)
    columns = chart(points, 1, 10**9)["columns"]
    assert (len(columns), columns[0]["first"], columns[-1]["last"]) == (MOST_COLUMNS, 1, 10_000)
    assert [c["turn"] for c in columns if c["tokens"] == 899] == [4_321]
    assert sum(c["faults"] for c in columns) == 2
    for turn in (1, 100, 101, 5_000, 10_000):
        columns = chart(points, turn, 300)["columns"]
        assert columns[0]["first"] <= turn <= columns[-1]["last"] == columns[0]["first"] + 299


@pytest.mark.parametrize("turn", [1, 20, 45, TURNS])
def test_a_turn_has_its_request_and_the_reasons_that_explain_gives(get, prompts, direct, turn):
    assert get("request", turn=turn) == prompts[turn - 1].request
    rows = everything(get, turn=turn) + everything(get, turn=turn, show="out")
    explained = Inspector(direct.engine).explain(SESSION, turn)["pages"]
    assert all(row.pop("caption") for row in rows)
    rows = [row for row in rows if row["reason"] != "unsent"]
    assert sorted(rows, key=str) == sorted(explained, key=str)


@pytest.mark.parametrize("dialect", [dialects.Anthropic(), dialects.Responses()])
def test_requests_and_originals_are_exact_in_the_other_formats(get, direct, name, dialect):
    history = agent_history(8, 600)
    session = direct.session(name, budget=3_000, format=dialect.format)
    prompts = [
        session.assemble(dialect.write(each[1:]), system="Be brief.") for each in turns_of(history)
    ]
    assert any(prompt.repack for prompt in prompts)
    for prompt in prompts:
        assert get("request", session=name, turn=prompt.turn) == prompt.request
    for page, text in [("m3", history[3]["content"]), ("system", "Be brief.")]:
        assert (
            get("page", session=name, turn=len(prompts), page=page)["forms"]["full"]["text"] == text
        )


def test_changes_add_up_to_the_difference_between_two_turns(get, prompts):
    added = get("pages", turn=2, show="changed")["items"]
    assert {row["page"]: row["change"] for row in added} == {"m4": "added", "m5": "added"}
    turn = [prompt.turn for prompt in prompts if prompt.repack][-1]
    changes = everything(get, turn=turn, show="changed")
    assert {"added", "paged out"} <= {row["change"] for row in changes}
    before, after = (
        sum(r["sent_tokens"] for r in everything(get, turn=n)) for n in (turn - 1, turn)
    )
    was = sum(row["before"]["sent_tokens"] for row in changes if row["before"])
    assert sum(row["sent_tokens"] for row in changes) - was == after - before


def test_a_page_shows_its_original_beside_the_forms_that_were_sent(get, prompts):
    shown = get("page", turn=TURNS, page="m3")
    assert shown["page"]["resolution"] == "pointer"
    assert MARKUP in shown["forms"]["full"]["text"]
    assert all(shown["forms"].values())
    shrunk = next(r for r in everything(get, turn=TURNS) if r["resolution"] == "compressed")
    form = get("page", turn=TURNS, page=shrunk["page"])["forms"]["compressed"]
    assert (form["turn"], form["tokens"]) == (TURNS, shrunk["sent_tokens"])
    assert any(form["text"] in (message["content"] or "") for message in prompts[-1].messages)
    assert "memory_read" in get("page", turn=1, page="tools")["forms"]["full"]["text"]
    assert MARKUP in get("page", turn=1, page="user:inspected-notes")["forms"]["full"]["text"]


def test_a_long_original_comes_in_pieces(get, direct, name):
    text = "One line of many, with \U0001f600.\n" * 3_000
    direct.session(name, budget=2_000).assemble([user(text), assistant("Seen."), user("Well?")])
    pieces = [get("page", session=name, turn=1, page="m1", offset=at) for at in (0, MOST_CHARS)]
    assert "".join(piece["forms"]["full"]["text"] for piece in pieces) == text


def test_memory_has_versions_writers_and_rejected_writes(get):
    newest, oldest = get("versions", scope="user", page="inspected-notes")["items"]
    assert (newest["version"], newest["by"], newest["session"]) == (2, "model", SESSION)
    assert (oldest["by"], oldest["content"]["text"]) == ("application", "Prefers small commits.")
    listed = get("memory", scope="user", search="inspected")
    assert [(row["page"], row["version"]) for row in listed["items"]] == [("inspected-notes", 2)]
    assert ("inspected-notes", "VERSION_CONFLICT") in [
        (r["page"], r["code"]) for r in get("memory/rejections", scope="user")["items"]
    ]
    (refused,) = get("memory/rejections", "ann", scope="shared")["items"]
    assert (refused["code"], refused["by"]) == ("SCOPE_DENIED", "model")


def test_the_index_follows_new_turns_erasures_and_a_reused_id(get, direct, name):
    record(direct, name, user="bob", turns=2)
    assert MARKUP[:10] in str(get("page", session=name, turn=2, page="m3"))
    session = direct.session(name, user="bob")
    session.memory.erase("m3")
    session.assemble()
    assert get("overview", session=name)["turns"] == 3
    for route in ("page", "request"):
        assert MARKUP[:10] not in str(get(route, session=name, turn=2, page="m3"))
    direct.erase_session(name)
    get("overview", status=404, session=name)
    record(direct, name, user="ann", turns=5)
    assert get("overview", "ann", session=name)["turns"] == 5
    get("overview", "bob", 403, session=name)


def test_every_turn_is_rebuilt_from_checkpoints_with_and_without_a_layout(vm):
    # A checkpoint keeps a layout only after 200 commits without a repack.
    session = vm.session("s", budget=32_000)
    for number in range(130):
        if number in (110, 125):
            session.compact()
        session.append([assistant("Yes."), user(f"Step {number}.")])
        session.assemble()
    ops, run = vm.engine.session("s"), vm.engine.run
    index = run(timeline.Timelines(vm.engine.log).of(ops.scope, 10**6, {}))
    for turn in (1, 2, 50, *range(95, 131)):
        taken, transcript, _ = run(index.at(turn))
        assert (taken, transcript.blocks) == run(ops.layout_at(turn))


def test_a_first_view_reads_only_the_end_of_the_log_and_agrees_with_the_index(vm):
    session = vm.session(SESSION, user="ann")
    for number in range(1_000):  # A shorter log would be indexed at once.
        session.append([user(f"Line {number}.")])
    remember(vm, SESSION, "ann")
    record(vm, SESSION, user="ann", turns=TURNS)
    caller, run = Caller(vm.engine, "read"), vm.engine.run
    timelines = timeline.Timelines(vm.engine.log)
    with calls_to(read_commits) as reads:
        quick = run(first_view.first_view(caller, timelines, SESSION, 10, None))
    assert min(read["first"] for read in reads) > 1_000

    opened = run(open_session(caller, timelines, SESSION))
    assert quick.pop("sent") == run(page_lists.pages(opened, TURNS, "sent", 0))
    whole = run(turn_views.overview(opened, None, 10, None))
    del quick["turn"]["previous"]["fault"], whole["turn"]["previous"]["fault"]
    assert whole == quick | {
        key: whole[key] for key in ("repacks", "faults", "early_replies", "commit")
    }
    assert run(first_view.first_view(caller, timelines, SESSION, 10, None)) is None


def test_only_so_many_indexes_are_kept(vm):
    timelines = timeline.Timelines(vm.engine.log)
    scopes = [vm.engine.context.scope("session", str(number)) for number in range(40)]
    for scope in scopes:
        vm.session(scope.id).assemble([user("Hello")])
        vm.engine.run(timelines.of(scope, 1, {}))
    assert [bool(timelines.indexed(scope)) for scope in scopes] == [False] * 8 + [True] * 32


def test_bad_input_is_refused(get):
    get("overview", status=404, turn=TURNS + 1)
    get("overview", status=422, span=0)
    get("pages", status=422, turn=1, offset=-1)
    get("memory", status=404, session=None, scope="user")
    get("versions", status=404, scope="user", page="absent")
    for page in ("m999", "m0", "user:absent", "nowhere:x", ""):
        get("page", status=404, turn=1, page=page)


def test_a_turn_names_its_trace(get, direct, name, exporter, monkeypatch, redis_url, grants):
    with trace.get_tracer("test").start_as_current_span("agent") as span:
        direct.session(name).assemble([user("Hello")])
    id = f"{span.get_span_context().trace_id:032x}"
    assert get("overview", session=name)["turn"]["trace"] == {"id": id, "url": None}
    with Service(
        redis_url, grants, CLAWVM_TRACE_URL="http://localhost/{trace_id}/{span_id}"
    ) as linked:
        overview = linked("read").get("/inspector/overview", params={"session": name}).json()
    assert re.fullmatch(f"http://localhost/{id}/[0-9a-f]{{16}}", overview["turn"]["trace"]["url"])
    for template in ("javascript:{trace_id}", "http://localhost/trace"):
        monkeypatch.setenv("CLAWVM_TRACE_URL", template)
        with pytest.raises(InvalidInputError, match="CLAWVM_TRACE_URL"):
            ServiceVariables.read()


def test_serve_open_prints_the_address_and_starts_a_browser(redis_url, tmp_path, monkeypatch):
    browser, opened, id = tmp_path / "browser", tmp_path / "opened", uuid.uuid4().hex
    browser.write_text(f'#!/bin/sh\necho "$1" > "{opened}"\n')
    browser.chmod(0o755)
    monkeypatch.setenv("BROWSER", str(browser))
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "none")
    options = ["--port", "0", "--url", redis_url, "--open", f"{id} &"]
    command = [sys.executable, "-m", "clawvm", "serve", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().split()[-1]
            assert address.endswith(f"/#session={id}+%26")
            wait_until(lambda: opened.exists() and address in opened.read_text(), "it is opened")
            assert "ClawVM inspector" in httpx.get(address, trust_env=False).text
        finally:
            process.kill()
