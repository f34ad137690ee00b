from random import Random

import pytest

from clawvm import BudgetError
from clawvm.core.planner import Candidate, Option, plan

RESOLUTIONS = ("pointer", "structured", "compressed", "full")


def problems():
    """Small whole numbers, so that ties and free upgrades are common."""
    for seed in range(500):
        random = Random(seed)
        candidates = []
        for page in range(random.randint(0, 8)):
            levels = random.randint(1, 4)
            sizes = sorted(random.choices(range(30), k=levels))
            worths = sorted(random.sample(range(12), levels))
            options = list(map(Option, RESOLUTIONS, sizes, worths))
            candidates.append(Candidate(f"p{page}", options))
        yield candidates, size(candidates, [0] * len(candidates)) + random.randint(0, 70)


def size(candidates, levels):
    return sum(c.options[level].tokens for c, level in zip(candidates, levels, strict=True))


def upgrades_that_fit(candidates, levels, budget):
    room = budget - size(candidates, levels)
    for index, (_, options) in enumerate(candidates):
        held = options[levels[index]]
        for level in range(levels[index] + 1, len(options)):
            price = options[level].tokens - held.tokens
            if price <= room:
                yield -(options[level].utility - held.utility) / (price or 0.5), index, level


def test_a_plan_fits_and_gives_every_page_its_floor_or_more():
    for candidates, budget in problems():
        levels = plan(candidates, budget)
        assert size(candidates, levels) <= budget
        assert all(level >= 0 for level in levels)


def test_no_page_stalls_below_a_resolution_that_fits():
    for candidates, budget in problems():
        assert not list(upgrades_that_fit(candidates, plan(candidates, budget), budget))


def test_it_always_buys_the_densest_upgrade_and_ties_go_to_the_earlier_page():
    for candidates, budget in problems():
        expected = [0] * len(candidates)
        while offers := list(upgrades_that_fit(candidates, expected, budget)):
            _, index, level = min(offers)
            expected[index] = level
        assert plan(candidates, budget) == plan(candidates, budget) == expected


def test_floors_that_do_not_fit_are_an_error_with_the_shortfall():
    for candidates, _ in problems():
        floors = size(candidates, [0] * len(candidates))
        with pytest.raises(BudgetError) as raised:
            plan(candidates, floors - 3)
        assert raised.value.shortfall == 3
        assert sum(raised.value.pages.values()) == floors


def test_the_floors_of_candidates_that_share_a_page_add_up():
    with pytest.raises(BudgetError) as raised:
        plan([Candidate("p", [Option("full", 6, 1)])] * 2, 10)
    assert raised.value.pages == {"p": 12}


def test_room_is_not_spent_on_an_upgrade_that_is_worth_nothing():
    assert plan([Candidate("p", [Option("pointer", 1, 2), Option("full", 5, 2)])], 10) == [0]
