import pytest

ABOUT = "Look up, filter and update the records of this kind, with paging and sorting. " * 20
HI = {"role": "user", "content": "Hi"}
LOADED = {"type": "tool_reference", "tool_name": "tool_3"}
FOUND = {"type": "tool_search_tool_search_result", "tool_references": [LOADED]}


def tools_for(format):
    tools = [{"name": f"tool_{n}", "description": ABOUT, "defer_loading": True} for n in range(40)]
    if format == "anthropic":
        return [tool | {"input_schema": {"type": "object"}} for tool in tools]
    if format == "openai":
        return [{"type": "function", "function": tool} for tool in tools]
    tools = [tool | {"type": "function"} for tool in tools]
    return [*tools[:20], {"type": "namespace", "name": "crm", "tools": tools[20:]}]


def searched_by_the_caller():
    call = {"type": "tool_use", "id": "a", "name": "search", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "a", "content": [LOADED]}
    return [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]


def searched_by_the_provider():
    call = {"type": "server_tool_use", "id": "s", "name": "tool_search_tool_regex", "input": {}}
    result = {"type": "tool_search_tool_result", "tool_use_id": "s", "content": FOUND}
    return [{"role": "assistant", "content": [call, result]}, HI]


@pytest.mark.parametrize("format", ["openai", "anthropic", "responses"])
def test_deferred_tools_are_sent_and_count_as_nothing(vm, format):
    tools = tools_for(format)
    session = vm.session("s", budget=2_000, format=format, memory_tools=False)
    prompt = session.assemble([HI], tools=tools)
    assert prompt.tokens < 60
    assert [tool.get("name") for tool in prompt.tools] == [tool.get("name") for tool in tools]


@pytest.mark.parametrize("search", [searched_by_the_caller, searched_by_the_provider])
@pytest.mark.parametrize("appended", [False, True])
def test_a_tool_counts_once_a_message_loads_it(vm, search, appended):
    def tokens(name, tools):
        session = vm.session(name, budget=4_000, format="anthropic", memory_tools=False)
        if not appended:
            return session.assemble([HI, *search()], tools=tools).tokens
        session.assemble([HI], tools=tools)
        session.append(search())
        return session.assemble(tools=tools).tokens

    tools = tools_for("anthropic")
    assert 300 < tokens("with", tools) - tokens("without", tools[4:]) < 400


def test_loaded_tools_leave_with_their_messages(vm):
    session, history = vm.session("s", budget=3_000, format="anthropic"), [HI]
    for _ in range(20):
        history += [*searched_by_the_caller(), {"role": "assistant", "content": "Found."}, HI]
        prompt = session.assemble(history, tools=tools_for("anthropic"))
        assert 300 * str(prompt.messages).count("'tool_reference'") < prompt.tokens <= 3_000
