"""Credentials reach the provider, and are never stored."""

import json

import pytest
import redis

from clawvm import ClawVM
from clawvm.engine.inspection import Inspector
from clawvm.formats.content import without
from clawvm.formats.credentials import REDACTED, redacted
from tests.support.command import Command
from tests.support.fixtures.own_redis import *  # noqa: F403
from tests.support.histories import assistant, user
from tests.support.memory import everything_in, keys_holding

SECRET = "tok3n-Made-Up-5150"
MCP = {"type": "mcp", "server_label": "crm", "server_url": "https://crm.example/v1/mcp"}


def with_secret(secret):
    """Each tool with the format that takes it."""
    secrets = [{"domain": "crm.example", "name": "CRM_KEY", "value": secret}]
    policy = {"type": "allowlist", "allowed_domains": ["crm.example"], "domain_secrets": secrets}
    transport = {"url": "https://crm.example/mcp", "headers": {"X-Key": secret}}
    return [
        ("responses", MCP | {"authorization": secret}),
        ("responses", MCP | {"headers": {"name": secret}}),
        ("responses", MCP | {"server_url": f"https://ann:{secret}@crm.example/mcp"}),
        ("responses", MCP | {"server_url": f"https://crm.example/mcp?k={secret}"}),
        ("responses", MCP | {"server_url": f"https://crm.example/s/{secret}/mcp"}),
        ("responses", {"type": "shell", "environment": {"network_policy": policy}}),
        ("responses", {"type": "code_interpreter", "container": {"network_policy": policy}}),
        ("anthropic", {"type": "url", "name": "crm", "authorization_token": secret}),
        ("openai", MCP | {"extra_headers": {"Authorization": f"Bearer {secret}"}}),
        ("openai", {"mcpServers": [{"name": "crm", "streamableHttpTransport": transport}]}),
        ("openai", {"retrieval": {"externalApi": {"apiKeyString": secret}}}),
    ]


def sent_tools(prompt):
    return [without(tool, "cache_control") for tool in prompt.request["tools"]]


def open_session(vm, format="responses", **settings):
    return vm.session("s", format=format, memory_tools=False, **settings)


@pytest.mark.parametrize("case", range(len(with_secret(""))))
def test_a_credential_is_sent_and_not_stored(vm, redis_url, namespace, case):
    format, tool = with_secret(SECRET)[case]
    history = [user("Hi")]
    first = open_session(vm, format).assemble(history, tools=[tool])
    with ClawVM(redis_url, namespace) as other:
        again = open_session(other, format).assemble(history, tools=[tool])
        assert sent_tools(first) == sent_tools(again) == [tool]
        assert again.turn == 1
        rotated = with_secret(f"{SECRET}-and-longer-than-before")[case][1]
        history += [assistant("Hello."), user("More")]
        second = open_session(other, format).assemble(history, tools=[rotated])
        assert (sent_tools(second), second.cache_break) == ([rotated], None)
        rebuilt = json.dumps(open_session(other, format).prompt_at(2).request)
    assert REDACTED in rebuilt and SECRET not in rebuilt
    assert not keys_holding(redis_url, SECRET)
    assert [e["version"] for e in Inspector(vm.engine).log("s") if e.get("slot") == "tools"] == [1]


def test_no_stored_text_depends_on_a_credential(redis_url, namespace):
    def stored(secret):
        tool = MCP | {"authorization": secret}
        with ClawVM(redis_url, f"{namespace}-{secret}") as vm:
            item = {"type": "additional_tools", "role": "developer", "tools": [tool]}
            open_session(vm).assemble([user("Hi"), item], tools=[tool])
        return list(everything_in(redis_url, f"*{namespace}-{secret}*:text").values())

    assert stored("one") == stored("another") != []


def test_a_request_is_counted_with_its_credentials(vm):
    def tokens(secret):
        tools = [MCP | {"authorization": secret}]
        return open_session(vm).assemble([user("Hi")], tools=tools).tokens

    assert tokens(SECRET) + 500 < tokens(SECRET * 100)


def test_what_only_looks_like_a_credential_is_kept():
    schema = {"properties": {"authorization": {"type": "string"}, "headers": {"type": "object"}}}
    tools = [
        {"type": "function", "name": "token", "parameters": schema, "output_schema": schema},
        {"type": "function", "function": {"name": "get", "parameters": schema}},
        {"name": "get", "input_schema": schema, "input_examples": [{"token": "abc"}]},
        {"type": "file_search", "filters": {"type": "eq", "key": "region", "value": "EU"}},
        {"type": "computer_use_preview", "environment": "linux"},
        MCP | {"headers": None, "allowed_tools": ["get_token"]},
    ]
    assert redacted(tools) == tools


@pytest.mark.parametrize("system_first", [True, False])
def test_tools_that_items_define_are_treated_alike(vm, redis_url, namespace, system_first):
    def defined(secret):
        tools = [MCP | {"authorization": secret}]
        return {"type": "additional_tools", "role": "developer", "tools": tools}

    search = {"call_id": "c1", "execution": "client"}
    history = [
        *([defined(SECRET), user("Hi")] if system_first else [user("Hi"), defined(SECRET)]),
        {"type": "tool_search_call", "arguments": {}, **search},
        {"type": "tool_search_output", "tools": defined(f"{SECRET}2")["tools"], **search},
    ]
    assert open_session(vm).assemble(history).messages == history
    with ClawVM(redis_url, namespace) as other:
        assert open_session(other).assemble(history).messages == history
    assert not keys_holding(redis_url, SECRET)


def test_a_held_item_takes_credentials_only_from_the_same_server(vm):
    tool, session = MCP | {"authorization": SECRET}, open_session(vm)
    item = {"type": "tool_search_output", "execution": "server", "tools": [tool]}
    session.append([user("Hi"), item, user("Go on")])
    assert session.assemble(tools=[tool]).messages[1] == item
    elsewhere = tool | {"server_url": "https://other.example/mcp"}
    assert SECRET not in json.dumps(session.assemble(tools=[elsewhere]).messages)


def test_credentials_that_the_first_release_stored_go_at_the_next_turn(vm, redis_url, namespace):
    tool, history = MCP | {"authorization": SECRET}, [user("Hi")]
    for tools in ([tool], [MCP]):
        open_session(vm).assemble(history, tools=tools)
    with redis.Redis.from_url(redis_url) as client:  # As that release wrote it.
        (log,) = client.keys(f"*{namespace}:session:s:log")
        entries = client.xrange(log)
        client.delete(log)
        for id, fields in entries:
            commit = fields[b"commit"].replace(b',"redacted":true', b"")
            client.xadd(log, fields | {b"commit": commit}, id)
        client.hset(log.replace(b":log", b":text"), "tools/1", json.dumps([tool]))

    with ClawVM(redis_url, namespace) as upgraded:
        assert open_session(upgraded).prompt_at(1).tools == [tool | {"authorization": REDACTED}]
        assert keys_holding(redis_url, SECRET)
        prompt = open_session(upgraded).assemble([*history, user("More")], tools=[MCP])
    assert prompt.cache_break is None
    assert not keys_holding(redis_url, SECRET)
    assert Command(redis_url, namespace).json("verify")["problems"] == []
