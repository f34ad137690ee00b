"""A made-up coding agent that talks to a scripted model through the proxy."""

import random
from urllib.parse import quote

from tests.support.inspected import ASKS, MARKUP, WORDS, source
from tests.support.providers import Call, Reply
from tests.support.service import token

FIRST_PATH = "shop/checkout.py"
RARE_WORD = "newSyncLikeCmd"


class ProxiedAgent:
    """Its task is m1. It first reads `FIRST_PATH`, whose text, m3, has `MARKUP` and `RARE_WORD`."""

    def __init__(self, service, endpoint, session, *, user=None, model="gpt-4o", grant="agent"):
        self.session, self._service, self._endpoint, self._model = session, service, endpoint, model
        self._headers = {"X-ClawVM-Token": token(grant), "X-ClawVM-Session": quote(session)}
        if user:
            self._headers["X-ClawVM-User"] = quote(user)
        self._random, self._reads = random.Random(7), 0
        self.history = [
            {"role": "system", "content": "You maintain a shop's backend. Read before you edit."},
            {"role": "user", "content": ASKS[0]},
        ]

    def post(self, *replies):
        """Send the history, which the model answers with these replies in order."""
        waiting = list(replies)
        self._endpoint.model = lambda _: waiting.pop(0)
        tools = [{"type": "function", "function": {"name": "read_file", "parameters": {}}}]
        body = {"model": self._model, "messages": self.history, "tools": tools}
        return self._service().post("/v1/chat/completions", json=body, headers=self._headers)

    def step(self, *replies):
        """Like `post`, and keep the answer. Each reply takes one turn."""
        self.history.append(self.post(*replies).raise_for_status().json()["choices"][0]["message"])

    def read(self, path, text):
        """Take one turn, in which the model reads a file. The next turn sends its text."""
        self._reads += 1
        call = Call("read_file", {"path": path}, id=f"c{self._reads}")
        self.step(Reply(f"I will read {path} next.", [call]))
        self.history.append({"role": "tool", "tool_call_id": call.id, "content": text})

    def work(self, turns):
        for _ in range(turns):
            if self._reads:
                path = f"shop/{self._random.choice(WORDS)}_{self._reads}.py"
                self.read(path, source(self._random, 12))
            else:
                self.read(FIRST_PATH, f"# {MARKUP} {RARE_WORD}\n{source(self._random, 24)}")
        return self

    def ask(self, text):
        """Take one turn, in which the model finishes, and then add a request of the user's."""
        self.step(Reply("That is done."))
        self.history.append({"role": "user", "content": text})

    def use_memory(self, tool, **arguments):
        """Take two turns: the model calls one of ClawVM's tools, and then replies."""
        self.step(Reply(None, [Call(tool, arguments)]), Reply("Noted."))
        self.history.append({"role": "user", "content": "Go on."})
