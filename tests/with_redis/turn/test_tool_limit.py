"""The memory tools are left out where they would pass a provider's limit."""

import pytest

from tests.support.dialects import DIALECTS
from tests.support.histories import assistant, user, words


@pytest.mark.parametrize("format", DIALECTS)
@pytest.mark.parametrize("count", [126, 127, 128])
def test_a_request_has_our_tools_and_their_markers_only_within_the_limit(vm, format, count):
    dialect, session = DIALECTS[format], vm.session("s", budget=8_000, format=format)
    functions = [{"name": f"t{n}", "parameters": {"type": "object"}} for n in range(count)]
    tools = [dialect.tool({"type": "function", "function": each}) for each in functions]
    history = [m for n in range(12) for m in (user(f"Part {n}."), assistant(words(900, n)))]
    prompt = session.assemble(dialect.write([*history, user("Go on.")]), tools=tools)

    has_room = count == 126 or format == "anthropic"
    assert len(prompt.tools) == count + 2 * has_room
    assert ("memory_read" in str(prompt.messages)) == has_room
    assert session.prompt_at(prompt.turn) == prompt
