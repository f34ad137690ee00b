"""The checker of the no-harm properties passes a caller's own history, and notices harm."""

import copy

import pytest

from tests.support.dialects import DIALECTS
from tests.support.foreign_histories import Caller
from tests.support.harm import assert_no_new_shape, assert_unknowns_kept, objects_in
from tests.support.histories import agent_history, system, text, user

HISTORY, NOTE = agent_history(2, tokens=5), user("[ClawVM memory]")


@pytest.mark.parametrize("format", ["openai", "responses"])
@pytest.mark.parametrize(
    ("place", "added"),
    [(1, system()), (4, system()), (1, NOTE), (4, NOTE), (6, NOTE)],
    ids=["second system", "later system", "two asks", "ask after a result", "the same at the end"],
)
def test_a_new_shape_is_noticed(format, place, added):
    write = DIALECTS[format].write
    sent = write([*HISTORY[:place], added, *HISTORY[place:]])
    assert_no_new_shape(format, sent, sent)

    with pytest.raises(AssertionError):
        assert_no_new_shape(format, sent, write(HISTORY))


def test_parts_are_a_new_shape_among_strings():
    with pytest.raises(AssertionError, match="parts"):
        assert_no_new_shape("openai", [user([text("Hello.")])], [user("Hello.")])


@pytest.mark.parametrize("format", DIALECTS)
def test_the_loss_of_any_one_unknown_is_noticed(format):
    caller = Caller(format, 0)
    caller.habits = {"tools", "parts"}
    history = caller.opening()[1] + [message for _ in range(8) for message in caller.step()]
    assert_unknowns_kept(format, history, history)
    places = [
        (at, name)
        for at, each in enumerate(objects_in(history))
        for name in each
        if name in ("x_field", "x_call", "payload", "reasoning_content", "extra_content")
    ]
    assert len(places) > 15

    for at, name in places:
        sent = copy.deepcopy(history)
        del list(objects_in(sent))[at][name]
        with pytest.raises(AssertionError):
            assert_unknowns_kept(format, sent, history)
