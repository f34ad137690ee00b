"""Requests have no shape that the caller's lacked, and keep what ClawVM does not understand."""

import copy
import json
from collections import Counter

import pytest

from clawvm import BudgetError
from tests.support.dialects import DIALECTS
from tests.support.foreign_histories import Caller
from tests.support.harm import assert_no_new_shape, assert_unknowns_kept, pieces_of
from tests.support.histories import call

BUDGETS = (1_500, 2_000, 2_700, 3_600, 5_000, 8_000)
SEEDS, STEPS = 12, 14


def data_of(image):
    return image["image_url"]["url"].partition(",")[2]


def change_memory(vm, user, chance, step):
    """Returns text that later requests must hold, if the change is a rule."""
    if chance.random() < 0.6:
        vm.user(user).append(chance.choice(("notes", "tastes")), f"Fact {step} is true.")
        return []
    vm.user(user).create(f"rule-{step}", f"Obey rule {step}.", type="constraint")
    return [f"Obey rule {step}."]


def page_in(session, caller, history, step):
    """Read a page as a model would, for choice one with an image."""
    pages = pieces_of(caller.format, history)[history[0]["role"] == "system" :]
    pictured = [at for at, page in enumerate(pages) if "image/png" in json.dumps(page.items)]
    page = 1 + caller.chance.choice(pictured[:2] or range(len(pages)))
    reply = caller.reply(call(f"call_read_{step}", "memory_read", page=f"m{page}"))
    return reply + session.handle_tool_calls(reply if caller.format == "responses" else reply[0])


def converse(vm, format, keeps, seed, seen):
    caller, name, budget = Caller(format, seed), f"s{seed}", BUDGETS[seed % len(BUDGETS)]
    session, chance = vm.session(name, user=name, budget=budget, format=format), caller.chance
    system, added = caller.opening()
    history, kept, rules, before = [], [], [], ""
    for step in range(STEPS):
        if chance.random() < 0.3:
            rules += change_memory(vm, name, chance, step)
        history, kept = history + added, kept + copy.deepcopy(added)
        try:
            prompt = session.assemble(kept, system=system)
        except BudgetError:
            # At the smallest budgets, an ask with an image may not fit.
            assert budget < 3_000
            budget += 2_000
            session = vm.session(name, user=name, budget=budget, format=format)
            prompt = session.assemble(kept, system=system)
        assert_no_new_shape(format, prompt.messages, history)
        assert_unknowns_kept(format, prompt.messages, history)
        sent = json.dumps(prompt.request)
        assert all(sent.count(rule) == 1 for rule in rules)
        assert DIALECTS[format].rules.tokens(prompt.request) <= budget
        assert session.history() == history

        old = [data_of(image) for image in caller.images if data_of(image) not in json.dumps(added)]
        seen["images paged in"] += any(data in sent and data not in before for data in old)
        seen["repacks"] += bool(prompt.repack)
        seen["memory"] += "is true." in sent
        before = sent
        if keeps:
            kept, system = prompt.messages, prompt.system
        reads = step > 4 and caller.does("tools")
        added = page_in(session, caller, history, step) if reads else caller.step()


@pytest.mark.parametrize("keeps", [False, True], ids=["whole history", "kept prompt"])
@pytest.mark.parametrize("format", DIALECTS)
def test_generated_histories_come_to_no_harm(vm, subtests, format, keeps):
    seen = Counter()
    for seed in range(SEEDS):
        with subtests.test(seed=seed):
            converse(vm, format, keeps, seed, seen)

    assert seen["repacks"] >= SEEDS and seen["memory"] >= SEEDS and seen["images paged in"], seen
