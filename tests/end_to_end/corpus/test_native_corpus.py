"""Recorded sessions replay in their own formats, and fare as their chat twins do."""

import json
from functools import cache

import pytest

from clawvm.harnesses.transcripts import read_transcript
from clawvm.replay.cost import RequestSize, total_usage
from clawvm.replay.needs import needs_of
from clawvm.replay.runner import request_ends
from tests.support.changing_memory import assert_remembered, remember
from tests.support.contract import calls_of, text_of
from tests.support.dialects import DIALECTS
from tests.support.outside_checks import OutsideChecks
from tests.support.providers.common import strings_of

BUDGET = 32_000


def prompts_of(vm, path, transcript, user=None):
    """Each request, by the length of its history."""
    name = f"{path.parent.name}-{path.stem}"
    session = vm.session(name, user=user, budget=BUDGET, format=transcript.format)
    for turn, end in enumerate(request_ends(transcript)):
        if user:
            remember(vm.user(user), turn)
        history = transcript.messages[:end]
        yield end, session.assemble(history, tools=transcript.tools, system=transcript.system)


def test_every_native_file_replays_within_budget_and_valid(vm, corpus, subtests):
    paths = sorted((corpus / "native").glob("*/*"))
    assert paths
    for number, path in enumerate(paths):
        with subtests.test(f"{path.parent.name}/{path.name}"):
            transcript = read_transcript(path)
            dialect, previous = DIALECTS[transcript.format], None
            key = "input" if transcript.format == "responses" else "messages"
            whole = {key: transcript.messages, "tools": transcript.tools}
            outside = OutsideChecks(transcript.format, whole)
            for end, prompt in prompts_of(vm, path, transcript, f"user-{number}"):
                outside.check(prompt.request, transcript.messages[:end])
                history = dialect.read(transcript.messages[:end], transcript.system)
                dialect.assert_contract(prompt, history, BUDGET)
                assert previous is None or prompt.cache_break or dialect.extends(prompt, previous)
                previous = prompt
            assert previous.turn > 20
            assert_remembered(previous)


@cache
def values_of(arguments):
    return "\n".join(strings_of(list(json.loads(arguments).values())))


def figures(vm, path):
    """The share of needed facts that the requests held, and what the requests cost."""
    transcript = read_transcript(path)
    dialect, needs = DIALECTS[transcript.format], needs_of(transcript)
    held, sizes = [], []
    for end, prompt in prompts_of(vm, path, transcript):
        sent = dialect.read(prompt.messages, prompt.system)
        arguments = (call["function"]["arguments"] for m in sent for call in calls_of(m))
        shown = "\n".join([*map(text_of, sent), *map(values_of, arguments)])
        held += [fact in shown for facts in needs[end] for fact in facts]
        sizes.append(RequestSize(prompt.tokens, prompt.cached_tokens))
    return {"retention": sum(held) / len(held), "cost": total_usage(sizes, BUDGET).cost}


def test_anthropic_files_keep_and_cost_within_a_tenth_of_their_chat_twins(vm, corpus, subtests):
    paths = sorted((corpus / "native" / "anthropic-messages").glob("*.json"))
    assert paths
    for path in paths:
        with subtests.test(path.name):
            native, twin = figures(vm, path), figures(vm, corpus / "chat" / path.name)
            print(path.stem, "anthropic", native, "chat", twin)
            assert native == pytest.approx(twin, rel=0.1)
