"""Images and files are counted by an estimate, paged out and read back."""

import base64
import json

import pytest

from clawvm import BudgetError
from tests.support.contract import assert_contract, assert_same_request, images_of, notes_of
from tests.support.histories import assistant, image, opening, play, read_page, text, user


def screenshots(number, size=100):
    """A history whose screenshots are the pages m3, m5 and so on."""
    history = opening()
    for seed in range(number):
        history += [assistant("Show me."), user([text(f"Screen {seed}."), image(seed, size)])]
    return history


def test_an_image_is_not_counted_as_base64_text(vm):
    history = screenshots(1, size=1_000_000)
    without = vm.session("without", budget=8_000).assemble([*history[:-1], user("Screen 0.")])

    prompt = vm.session("with", budget=8_000).assemble(history)

    assert prompt.messages == history
    assert 50 < prompt.tokens - without.tokens < 2_000


def test_a_file_is_not_counted_as_base64_text(vm):
    data = base64.b64encode(b"%PDF-1.4\n" + bytes(range(256)) * 400).decode()
    file = {"filename": "a.pdf", "file_data": f"data:application/pdf;base64,{data}"}
    history = [user([text("Read this."), {"type": "file", "file": file}])]

    assert vm.session("s", budget=32_000).assemble(history).messages == history


def test_sixty_screenshots_stay_under_the_byte_limit(vm):
    history = screenshots(60, size=1_275_000)
    session = vm.session("s", budget=500_000)

    for end in (18, 30, len(history)):
        prompt = session.assemble(history[:end])
        assert len(json.dumps(prompt.request)) <= 20_000_000
        assert history[end - 1] in prompt.messages

    assert notes_of(prompt.messages)
    assert session.history() == history


def test_the_byte_limit_holds_on_every_turn(vm):
    session = vm.session("s", budget=500_000, max_bytes=100_000)

    prompts = play(session, screenshots(30, size=10_000), 500_000)

    assert max(len(json.dumps(prompt.request)) for prompt in prompts) <= 100_000
    assert 0 < sum(bool(prompt.repack) for prompt in prompts) <= 12


def test_the_image_limit_holds_on_every_turn(vm):
    prompts = play(vm.session("s", budget=500_000, max_images=8), screenshots(30), 500_000)

    assert max(len(images_of(prompt.messages)) for prompt in prompts) == 8
    assert 0 < sum(bool(prompt.repack) for prompt in prompts) <= 12


@pytest.mark.parametrize("limit", [{"max_images": 2}, {"max_bytes": 20_000}], ids=str)
def test_an_ask_past_a_media_limit_is_refused(vm, limit):
    ask = user([image(seed, size=10_000) for seed in range(3)])

    with pytest.raises(BudgetError) as caught:
        vm.session("s", budget=500_000, **limit).assemble([ask])

    assert "m1" in caught.value.pages


def test_reading_a_page_brings_its_image_back_at_the_tail(vm):
    session, history = vm.session("s", budget=500_000, max_images=4), screenshots(20)
    sent = images_of(play(session, history, 500_000)[-1].messages)
    position = next(p for p in range(3, 40, 2) if images_of([history[p]])[0] not in sent)

    history += read_page(session, f"m{position}")
    prompt = session.assemble(history)

    assert_contract(prompt, history, 500_000)
    assert prompt.messages[-1]["role"] == "user"
    assert images_of(prompt.messages[-1:]) == images_of([history[position]])
    assert len(images_of(prompt.messages)) <= 4
    assert session.history() == history
    assert_same_request(session.prompt_at(prompt.turn), prompt)
