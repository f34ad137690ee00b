"""No error or log line holds stored text."""

import logging

import pytest

from clawvm import ClawVM
from clawvm.core.draft import Caches, Draft, MissingTextError
from clawvm.core.failures import SafeFormatter
from clawvm.core.table import PageTable
from tests.support import quoting_plugin
from tests.support.command import Command
from tests.support.histories import assistant, call, user
from tests.support.redis_server import RedisServer
from tests.support.service import Service
from tests.support.workers import Worker

TEXT = "diagnosis-7731"
PLUGINS = {"CLAWVM_PLUGINS": f"{quoting_plugin.__name__}:settings"}


def with_ledger(lines):
    result = {"role": "tool", "tool_call_id": "c1", "content": f"{TEXT} is open\n" * lines}
    return [user("Hi"), assistant(None, call("c1", "ledger")), result]


def assert_says_only_where(log):
    assert TEXT not in log
    for sign in ("ExceptionGroup", "ValueError", "KeyError", "quoting_plugin.py", "in fail"):
        assert sign in log


def test_missing_text_does_not_show_the_text_that_is_there():
    caches = Caches()
    caches[str] = TEXT
    draft = Draft(PageTable(), caches, {"m1": TEXT})
    with pytest.raises(MissingTextError) as raised:
        draft.text("m2")
    assert TEXT not in f"{raised.value} {raised.value!r} {vars(raised.value)} {caches}"


def test_a_failing_resolver_gives_the_applications_handlers_no_text(redis_url, namespace, caplog):
    with ClawVM(redis_url, namespace, **quoting_plugin.settings()) as vm:
        vm.session("s", budget=2_000).assemble(with_ledger(2_000))
    assert_says_only_where(caplog.text)
    assert TEXT not in repr([vars(record) for record in caplog.records])


def test_the_service_logs_where_a_plugin_failed(redis_url, namespace):
    with Service(redis_url, CLAWVM_NAMESPACE=namespace, **PLUGINS) as service:
        answer = service().post("/v1/users/ann/memory/notes/append", json={"content": TEXT})
        assert answer.status_code == 500 and TEXT not in answer.text
        assert_says_only_where(service.log)
        assert "UserWarning" in service.log and "A thread failed" in service.log


def test_a_command_prints_where_a_plugin_failed(redis_url, namespace, monkeypatch):
    monkeypatch.setenv("CLAWVM_PLUGINS", f"{quoting_plugin.__name__}:validator_only")
    done = Command(redis_url, namespace)("memory", "write", "notes", TEXT, "--user", "a", code=1)
    assert_says_only_where(done.stderr)


def test_a_worker_logs_where_a_plugin_failed():
    with RedisServer() as server, ClawVM(server.url, **quoting_plugin.settings()) as vm:
        vm.session("s", budget=8_000).assemble([user("Words. " * 1_900), *with_ledger(300)])
        with Worker(server.url, **PLUGINS) as worker:
            worker.wait_for_log("The resolver for 'ledger' failed")
            assert_says_only_where(worker.log)


@pytest.mark.parametrize(
    ("name", "message", "arguments"),
    [
        ("library", "It failed: %s", (ValueError(TEXT),)),
        ("library", ValueError(TEXT), ()),
        ("asyncio", f"A ValueError was never retrieved\nfuture: <Task {TEXT}>", ()),
    ],
)
def test_another_librarys_log_line_loses_the_errors_message(name, message, arguments):
    record = logging.LogRecord(name, logging.ERROR, "", 0, message, arguments, None)
    line = SafeFormatter().format(record)
    assert "ValueError" in line and TEXT not in line
