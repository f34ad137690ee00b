"""A real model answers through the proxy. This shows that the path works, not that it is wise."""

import openai
import pytest

from tests.support.chats import Chat, sdk
from tests.support.histories import user, words
from tests.support.real_model.server import llama_server
from tests.support.service import Service, grant

# The budget also covers the memory tools, which this model's template leaves out.
WINDOW, BUDGET, TURNS = 768, 800, 7
RULE = "Never ship on Fridays."
ASK = "What is the capital of France?"
FACTS = ("Ann lives in Oslo.", "Ann has a cat.")
OPTIONS = {"model": "smollm2", "max_tokens": 8, "temperature": 0}


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with llama_server(WINDOW, tmp_path / "llama.log") as client:
        yield client


@pytest.fixture
def proxy(model, redis_url, namespace):
    flags = ("--upstream", model.base_url.join("/v1"), "--budget", BUDGET)
    with Service(redis_url, [grant("agent", namespace, "agent")], flags) as service:
        yield service


def as_the_model_reads(model, request):
    """A request's text under the model's own chat template, and its tokens."""
    text = model.post("/apply-template", json=request).raise_for_status().json()["prompt"]
    return text, len(model.post("/tokenize", json={"content": text}).json()["tokens"])


def test_a_chat_outgrows_the_models_window_and_goes_on(vm, model, proxy):
    vm.shared.create("no-fridays", RULE, type="constraint")
    vm.user("ann").append("notes", FACTS[0])
    chat = Chat("openai", [proxy], session="chat", user="ann")
    chat.options = OPTIONS
    session, repacks = vm.session("chat", user="ann"), 0

    for turn in range(1, TURNS + 1):
        if turn == TURNS // 2:
            vm.user("ann").append("notes", FACTS[1])
        chat.stream = turn % 2 == 0
        chat.say(f"Here is list {turn}:\n{words(130, turn)}\n{ASK}")

        prompt = session.prompt_at(turn)
        text, tokens = as_the_model_reads(model, prompt.request)
        assert chat.text.strip()
        assert chat.usage[0] == tokens, "the model did not get the recorded request"
        assert text.count("<|im_start|>system") == 1
        assert RULE in text and FACTS[turn >= TURNS // 2] in text
        repacks += bool(prompt.repack)

    assert repacks >= 3
    direct = sdk("openai", str(model.base_url).rstrip("/"))
    # Weights that were converted wrongly would still give some text.
    answer = direct.chat.completions.create(messages=[user(ASK)], **OPTIONS)
    assert "Paris" in answer.choices[0].message.content
    with pytest.raises(openai.BadRequestError, match="context size"):
        direct.chat.completions.create(messages=chat.messages[:-1], **OPTIONS)
