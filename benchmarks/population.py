"""Users with many pages of made-up notes, and conversations to hold with them."""

from __future__ import annotations

import random
from itertools import accumulate

from clawvm import ClawVM, Prompt

SMALL, LARGE = 100, 100_000
BUDGET = 32_000

_PAGES_PER_COMMIT = 1_000
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aiou"]
VOCABULARY = [a + b + c for a in _SYLLABLES for b in _SYLLABLES for c in _SYLLABLES[:8]]
"""Commonest first. Frequencies follow Zipf's law, as they do in real text."""
random.Random(0).shuffle(VOCABULARY)
_WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(VOCABULARY) + 1)))


def sentence(seed: str, words: int) -> str:
    return " ".join(random.Random(seed).choices(VOCABULARY, cum_weights=_WEIGHTS, k=words)) + "."


def client(url: str) -> ClawVM:
    return ClawVM(url, namespace="population", timeout=120)


def user_with(vm: ClawVM, pages: int) -> str:
    """The id of a user with that many pages, written now unless an earlier benchmark did."""
    user = f"has-{pages}"
    memory = vm.user(user)
    if memory.get("note-0") is None:
        for first in range(0, pages, _PAGES_PER_COMMIT):
            with memory.transaction() as tx:
                for number in range(first, min(pages, first + _PAGES_PER_COMMIT)):
                    tx.create(f"note-{number}", f"Order R{number}: {sentence(str(number), 20)}")
    return user


class Conversation:
    """Each turn has a new request from the user, so each weighs memory by relevance again."""

    def __init__(self, vm: ClawVM, name: str, user: str, turns: int) -> None:
        self.session = vm.session(name, user=user, budget=BUDGET)
        self._history = [{"role": "system", "content": "You answer questions about orders."}]
        for turn in range(turns):
            self._history += [
                {"role": "user", "content": sentence(f"ask {turn}", 12)},
                {"role": "assistant", "content": sentence(f"reply {turn}", 40)},
            ]

    def turn(self, number: int) -> Prompt:
        return self.session.assemble(self._history[: 2 * number + 2])
