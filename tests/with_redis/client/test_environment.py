"""Every entry point obeys the same `CLAWVM_*` variables."""

import asyncio
import subprocess
import sys
import traceback
from functools import partial

import pytest

from clawvm import AsyncClawVM, ClawVM, InvalidInputError, ToolPolicy, WriteRejectedError
from clawvm.cli.serve import serve
from tests.support.command import Command

SECRET = "hunter2"
checked = []


def no_cards(write):
    checked.append("cards")
    return "a card number" if "4111" in write.content else None


def note(name, write):
    checked.append(name)


def noting(name):
    return lambda write: checked.append(name)


class Noting:
    def __init__(self, name):
        self.name = name

    def __call__(self, write):
        checked.append(self.name)


def team():
    return {
        "validators": [no_cards, noting("closure"), partial(note, "partial"), Noting("object")],
        "tool_policies": dict.fromkeys(("read", "grep"), ToolPolicy(reusable=True)),
        "pin_quota": 30,
    }


def misspelt():
    return {"validators": no_cards}


@pytest.fixture(autouse=True)
def environment(isolated_environment, monkeypatch, redis_url, namespace):
    monkeypatch.setenv("CLAWVM_URL", redis_url)
    monkeypatch.setenv("CLAWVM_NAMESPACE", f"{namespace}\n")
    monkeypatch.setenv("CLAWVM_PLUGINS", f"{__name__}:team")
    checked.clear()


def python(*arguments, cwd=None):
    done = subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_both_clients_see_a_commands_rule_and_obey_the_plugin(vm):
    python("-m", "clawvm", "memory", "write", "rule", "No Fridays.", "--type", "constraint")
    assert vm.shared.get("rule").content == "No Fridays."
    with ClawVM() as plain:
        prompt = plain.session("s").assemble([{"role": "user", "content": "Hi"}])
        assert "No Fridays." in str(prompt.messages)
        with pytest.raises(WriteRejectedError, match="card"):
            plain.shared.create("card", "4111")

    async def use():
        async with AsyncClawVM() as plain:
            assert await plain.shared.get("rule")
            with pytest.raises(WriteRejectedError, match="card"):
                await plain.shared.create("card", "4111")

    asyncio.run(use())


def test_an_adapter_with_no_client_sends_the_namespaces_rules(vm):
    from pydantic_ai import Agent, ModelResponse, TextPart
    from pydantic_ai.models.function import FunctionModel

    from clawvm.integrations.pydantic_ai import ClawVMCapability

    vm.shared.create("rule", "No Fridays.", type="constraint")
    echo = FunctionModel(lambda messages, _: ModelResponse([TextPart(str(messages))]))
    agent = Agent(echo, capabilities=[ClawVMCapability(session="s")])
    assert "No Fridays." in asyncio.run(agent.run("Hi")).output


def test_an_argument_wins_even_when_it_is_the_default(vm, redis_url, namespace):
    with ClawVM(namespace="default", pin_quota=16_000) as chosen:
        chosen.user(namespace).create("long", "Be very kind. " * 20, type="constraint")
    assert vm.user(namespace).list() == []
    assert len(Command(redis_url, "default").json("memory", "list", "--user", namespace)) == 1
    with pytest.raises(WriteRejectedError):
        vm.shared.create("long", "Be very kind. " * 20, type="constraint")


@pytest.mark.parametrize(
    ("given", "more"),
    [
        ([], []),
        ([noting("own"), Noting("mine")], ["own", "mine"]),
        (team()["validators"], []),
        ([no_cards], []),
    ],
)
def test_the_plugins_validators_and_the_callers_each_run_once(given, more):
    with ClawVM(validators=given) as vm:
        vm.shared.create("page", "Text.")
    assert sorted(checked) == sorted(["cards", "closure", "partial", "object", *more])


def test_a_callers_tool_policy_replaces_only_that_tools():
    def call(id, name):
        function = {"name": name, "arguments": "{}"}
        calls = [{"id": id, "type": "function", "function": function}]
        return {"role": "assistant", "content": None, "tool_calls": calls}

    with ClawVM(tool_policies={"grep": ToolPolicy()}) as vm:
        for name, answers in (("read", 1), ("grep", 0)):
            session, result = vm.session(name), {"role": "tool", "tool_call_id": "1"}
            asked = {"role": "user", "content": "Look."}
            session.assemble([asked, call("1", name), result | {"content": "Found."}])
            assert len(session.handle_tool_calls(call("2", name))) == answers


SETTINGS = "def settings():\n    return {'validators': [lambda write: 'refused by the team']}\n"
CLIENT = "from clawvm import ClawVM\nvm = ClawVM()\nshared = vm.shared\n"
READING = SETTINGS.replace("    return", "    ClawVM().shared.list()\n    return")
WRITE = """
for memory in (app.shared, app.vm.shared, clawvm.ClawVM().shared):
    try:
        memory.create("page", "Text.")
    except clawvm.WriteRejectedError as error:
        print(error)
"""


@pytest.mark.parametrize(
    ("plugin", "app", "first"),
    [
        (CLIENT + SETTINGS, "from plugin import *", "pass"),
        (CLIENT + SETTINGS, "from plugin import *", "clawvm.ClawVM()"),
        (CLIENT + READING, "from plugin import *", "pass"),
        ("from app import vm\n" + SETTINGS, CLIENT, "pass"),
    ],
    ids=["imported first", "imported by a client", "in the function", "in a circle"],
)
def test_a_client_that_the_plugin_makes_obeys_it(tmp_path, monkeypatch, plugin, app, first):
    (tmp_path / "plugin.py").write_text(plugin)
    (tmp_path / "app.py").write_text(app)
    monkeypatch.setenv("CLAWVM_PLUGINS", "plugin:settings")
    printed = python("-c", f"import clawvm\n{first}\nimport app{WRITE}", cwd=tmp_path)
    assert printed.count("refused by the team") == 3


@pytest.mark.parametrize("blank", ["", " \n"])
def test_an_empty_value_is_unset(monkeypatch, redis_url, namespace, blank):
    for name in ("NAMESPACE", "PLUGINS", "WAIT_REPLICAS", "PRIVATE_SERVER", "TRACE_TEXT", "HOME"):
        monkeypatch.setenv(f"CLAWVM_{name}", blank)
    with ClawVM() as vm, ClawVM(redis_url, "default") as default:
        vm.user(namespace).create("card", "4111")
        assert default.user(namespace).get("card")


def start_worker():
    command = [sys.executable, "-m", "clawvm_workers"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    raise InvalidInputError(done.stderr)


def start_service():
    serve("127.0.0.1", 0)


@pytest.mark.parametrize(
    ("start", "name", "value"),
    [
        (ClawVM, "URL", f"http://:{SECRET}@127.0.0.1"),
        (AsyncClawVM, "URL", f"redis://:{SECRET}@127.0.0.1:port"),
        (ClawVM, "NAMESPACE", SECRET * 200),
        (ClawVM, "PLUGINS", f"redis://:{SECRET}@127.0.0.1"),
        (ClawVM, "PLUGINS", "no_such_module:settings"),
        (ClawVM, "PLUGINS", f"{__name__}:misspelt"),
        (ClawVM, "WAIT_REPLICAS", "-1"),
        (ClawVM, "PRIVATE_SERVER", SECRET),
        (ClawVM, "TRACE_TEXT", SECRET),
        (start_service, "URL", SECRET),
        (start_service, "TOKENS", f'[{{"{SECRET}": 1}}]'),
        (start_service, "MAX_BODY_BYTES", SECRET),
        (start_service, "UPSTREAM", f"http://me:{SECRET}@127.0.0.1"),
        (start_service, "BUDGET", "0"),
        (start_service, "UPSTREAM_TIMEOUT", "inf"),
        (start_worker, "QUEUE_URL", f"http://:{SECRET}@127.0.0.1"),
        (start_worker, "LEASE", SECRET),
        (start_worker, "SUMMARY_URL", SECRET),
    ],
    ids=lambda value: str(getattr(value, "__name__", value))[:20],
)
def test_a_bad_value_is_named_and_not_quoted(monkeypatch, start, name, value):
    monkeypatch.setenv(f"CLAWVM_{name}", value)
    with pytest.raises(InvalidInputError, match=f"CLAWVM_{name}") as caught:
        start()
    assert SECRET not in "".join(traceback.format_exception(caught.value))
