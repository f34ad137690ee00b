"""A session that gives workers something to do, and what they stored for it."""

from clawvm import ClawVM
from clawvm.store.keys import PARTITIONS, Keys, Scope

from .command import Command
from .contract import shown
from .histories import agent_history, assistant, call, opening, result, step, words
from .worker_plugin import POLICIES, TOOL

BUDGET = 4_000
SECRET = "zebra_4471"


def client_of(server, namespace="default"):
    return ClawVM(server.url, namespace, tool_policies=POLICIES)


def report(word=SECRET, tool=TOOL):
    """Over half the budget, so that workers take it up. The report is page m3."""
    text = f"Report on {word} follows\n{words(900)}"
    fetch = [assistant(None, call("report", tool)), result("report", text)]
    return [*opening(), *fetch, *agent_history(4)[2:]]


def overflowing(history):
    return history + [message for number in range(10, 20) for message in step(number)]


def after_repack(session, history):
    prompt = session.assemble(overflowing(history))
    assert prompt.repack
    return shown(prompt.messages)


def keys_for(namespace, session="s"):
    return Keys(Scope(namespace, "session", session), PARTITIONS)


def pages_with(form, client, namespace, session="s"):
    refs = map(bytes.decode, client.hkeys(keys_for(namespace, session).text))
    return {ref.partition("/")[0] for ref in refs if ref.endswith(f"/~{form}")}


def times_logged(event, client, namespace, session="s"):
    return repr(client.xrange(keys_for(namespace, session).log)).count(f'"{event}"')


def assert_verifies(server, namespace="default"):
    assert Command(server.url, namespace).json("verify")["scopes"]
