"""The checks that the replays must pass can fail. These need no corpus."""

import pytest

from tests.support.dialects import DIALECTS
from tests.support.histories import agent_history, assistant, image, system, text, tool, user
from tests.support.outside_checks import OutsideChecks
from tests.support.providers.blocks import output_message

HISTORY = agent_history(2, tokens=5)


def request_in(format):
    dialect = DIALECTS[format]
    messages = dialect.write([user([text("Look."), image()]), *agent_history(2, tokens=5)[2:]])
    key = "input" if format == "responses" else "messages"
    return {key: messages, "tools": [dialect.tool(tool())]}, messages


FLAWS = {
    "a number for text": lambda request, messages: messages[0]["content"][0].update(text=1),
    "an unknown block": lambda request, messages: messages[0]["content"][1].update(type="film"),
    "a field of ours": lambda request, messages: messages[-1].update(_clawvm={}),
    "an unknown role": lambda request, messages: messages[0].update(role="memory"),
    "an empty tool": lambda request, messages: request["tools"].append({}),
}


@pytest.mark.parametrize("flaw", FLAWS)
@pytest.mark.parametrize("format", DIALECTS)
def test_the_sdks_types_refuse(format, flaw):
    # A caller with no history excuses nothing.
    checks = OutsideChecks(format, {})
    checks.check_types(request_in(format)[0])
    request, messages = request_in(format)
    FLAWS[flaw](request, messages)

    with pytest.raises(AssertionError, match="SDK's type"):
        checks.check_types(request)


def test_only_the_callers_own_way_of_straying_is_excused():
    without_id = {"input": [output_message("Hello.")]}
    checks = OutsideChecks("responses", without_id)

    checks.check_types({"input": [output_message("Shorter.")]})
    with pytest.raises(AssertionError, match="SDK's type"):
        checks.check_types({"input": [output_message("Hello.", _clawvm={})]})
    with pytest.raises(AssertionError, match="SDK's type"):
        OutsideChecks("responses", {}).check_types(without_id)


@pytest.mark.parametrize(
    "messages",
    [
        [*HISTORY, system("Memory."), user("Go on.")],
        [*HISTORY[:3], *HISTORY[4:]],
        [*HISTORY, assistant("A spacer.")],
    ],
    ids=["system after a result", "a call with no result", "a reply at the end"],
)
def test_mistral_refuses_unless_it_refused_the_history(messages):
    checks = OutsideChecks("openai", {})
    checks.check({"messages": HISTORY}, HISTORY)
    checks.check({"messages": messages}, messages)
    assert checks.passed_mistral == 1

    with pytest.raises(AssertionError, match="Mistral"):
        checks.check({"messages": messages}, HISTORY)
