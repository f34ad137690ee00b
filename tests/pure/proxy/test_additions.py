"""What the proxy learns of a model is bounded, and lapses."""

from clawvm.proxy.additions import MOST_REMEMBERED, REMEMBERED_SECONDS, Additions, Experience, Trial
from clawvm.proxy.failures import Failure


def learn(experience, model):
    trial = Trial(experience, model, Additions.ALL)
    assert trial.try_without(Additions.TOOLS, Failure(400, "No."))
    trial.accepted(Additions.NONE)


def has_tools(experience, model):
    return Additions.TOOLS in Trial(experience, model, Additions.ALL).allowed


def test_a_refusal_lapses():
    now = [0]
    experience = Experience(lambda: now[0])
    learn(experience, "a")
    assert not has_tools(experience, "a") and has_tools(experience, "b")
    now[0] += REMEMBERED_SECONDS + 1
    assert has_tools(experience, "a")


def test_the_oldest_refusal_makes_room():
    experience = Experience()
    for model in range(MOST_REMEMBERED + 1):
        learn(experience, model)
    assert has_tools(experience, 0) and not has_tools(experience, MOST_REMEMBERED)


def test_what_a_model_has_accepted_takes_two_refusals_in_a_row():
    experience = Experience()
    for _ in range(2):
        Trial(experience, "a", Additions.ALL).accepted(Additions.TOOLS)
        learn(experience, "a")
        assert has_tools(experience, "a")
    learn(experience, "a")
    assert not has_tools(experience, "a")
