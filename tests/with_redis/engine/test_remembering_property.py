"""Whatever sessions do, none is given text that is erased, hidden or not theirs to see."""

import contextlib
import itertools
import random
import re
from dataclasses import dataclass, field

import pytest

from clawvm import ClawVM
from tests.support.histories import assistant, user
from tests.support.memory import everything_in, model_calls

STEPS = 90
# A namespace, a user and a group. The first is the likeliest, and each other differs in one way.
CIRCLES = [*[("a", "ann", True)] * 4, ("a", "ann", "work"), ("a", "ann", False)]
CIRCLES += [("a", "bo", True), ("b", "ann", True)]


def secrets_in(value):
    return set(re.findall(r"zq\d+x", repr(value)))


@dataclass
class Chat:
    """What a session should hold."""

    name: str
    circle: tuple
    history: list = field(default_factory=list)
    visible: set = field(default_factory=set)
    pages: dict = field(default_factory=dict)
    """The page of each secret that it was ever told."""
    sent: set = field(default_factory=set)
    """What its requests have rightly shown, which may stay until a repack."""
    read: set = field(default_factory=set)
    """What its model rightly read, which is part of its history."""
    turns: int = 0
    next_page: int = 1


class World:
    def __init__(self, clients, seed):
        self.clients, self.chance, self.numbers = clients, random.Random(seed), itertools.count()
        self.chats = [Chat(f"s{n}", circle) for n, circle in enumerate(CIRCLES)]
        self.erased, self.crossings = set(), set()

    def open(self, chat):
        """Through either of two clients, so that each often has an outdated cache."""
        space, owner, group = chat.circle
        vm = self.chance.choice(self.clients[space])
        return vm, vm.session(chat.name, user=owner, remember=group, budget=2_000)

    def findable(self, chat):
        others = [each for each in self.chats if chat.circle[2] and each.circle == chat.circle]
        return chat.visible.union(*(each.visible for each in others))

    def check(self, chat, way, given, also=frozenset()):
        found = secrets_in(given)
        assert found <= (self.findable(chat) | also) - self.erased, way
        if found - chat.pages.keys():
            self.crossings.add(way)
        return found

    def add(self, chat, messages):
        self.open(chat)[1].append(messages)
        chat.history += messages
        chat.next_page += len(messages)

    def say(self, chat):
        secret = f"zq{next(self.numbers)}x"
        chat.pages[secret] = chat.next_page
        chat.visible.add(secret)
        self.add(chat, [user(f"The locker code is {secret}."), assistant("Noted.")])

    def turn(self, chat):
        self.add(chat, [user("What is the locker code?")])
        prompt = self.open(chat)[1].assemble()
        kept = chat.read | (set() if prompt.repack else chat.sent)
        chat.sent, chat.turns = self.check(chat, "turn", prompt.messages, kept), prompt.turn

    def compact(self, chat):
        self.open(chat)[1].compact()

    def recall(self, chat):
        hits = self.open(chat)[1].recall("locker code", limit=100).hits
        assert self.check(chat, "recall", hits) == self.findable(chat)

    def read(self, chat):
        page = f"m{self.chance.randint(1, 4)}@{self.chance.choice(self.chats).name}"
        way, value = self.chance.choice([("page", page), ("query", "locker code")])
        exchange = model_calls(self.open(chat)[1], "memory_read", **{way: value})
        chat.read |= self.check(chat, "read", exchange)
        self.add(chat, exchange)

    def past(self, chat):
        if chat.turns:
            prompt = self.open(chat)[1].prompt_at(self.chance.randint(1, chat.turns))
            assert not secrets_in(prompt) & self.erased

    def reset(self, chat):
        self.open(chat)[1].reset()
        chat.visible, chat.read = set(), set()

    def edit(self, chat):
        """Send a history that has nothing in common with the stored one."""
        chat.history, chat.visible, chat.read = [user(f"Hello {next(self.numbers)}.")], set(), set()
        prompt = self.open(chat)[1].assemble(chat.history)
        chat.sent, chat.turns = self.check(chat, "turn", prompt.messages), prompt.turn
        chat.next_page += 1

    def erase_message(self, chat):
        if secrets := sorted(chat.pages.keys() - self.erased):
            secret = self.chance.choice(secrets)
            self.open(chat)[1].memory.erase(f"m{chat.pages[secret]}")
            chat.visible.discard(secret)
            self.erased.add(secret)

    def erase_session(self, chat):
        self.open(chat)[0].erase_session(chat.name)
        self._forget([chat])

    def erase_user(self, chat):
        self.open(chat)[0].erase_user(chat.circle[1])
        self._forget([each for each in self.chats if each.circle[:2] == chat.circle[:2]])

    def _forget(self, chats):
        for chat in chats:
            self.erased.update(chat.pages)
            self.chats[self.chats.index(chat)] = Chat(chat.name, chat.circle)


WEIGHTS = {"say": 16, "turn": 14, "read": 12, "recall": 6, "past": 6, "compact": 2}
WEIGHTS |= {"reset": 2, "edit": 2, "erase_message": 5, "erase_session": 2, "erase_user": 0.5}


@pytest.mark.parametrize("seed", range(2))
def test_no_erased_hidden_or_foreign_text_is_returned_or_left(redis_url, namespace, seed):
    with contextlib.ExitStack() as stack:
        clients = {
            space: [stack.enter_context(ClawVM(redis_url, f"{namespace}-{space}")) for _ in "12"]
            for space in "ab"
        }
        world = World(clients, seed)
        for chat in world.chats:
            world.say(chat)
        for step in world.chance.choices(list(WEIGHTS), list(WEIGHTS.values()), k=STEPS):
            getattr(world, step)(world.chance.choice(world.chats))
            if step.startswith("erase"):
                assert not secrets_in(everything_in(redis_url, f"*{namespace}*")) & world.erased
    assert world.erased
    assert {"turn", "read"} <= world.crossings
