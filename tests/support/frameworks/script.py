"""A scripted model. It sees each request in the OpenAI format, whatever framework sent it."""

import json
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.support.contract import assert_paired, shown, tokens_of

BUDGET = 3_000
SYSTEM = "You audit logs. Never delete one."
ASK = "Read every log. Rule: always answer in French."


def log(number):
    lines = (f"log {number} line {n}: worker {n * 7919 % 1000} is healthy" for n in range(30))
    return "\n".join(lines)


class Call(NamedTuple):
    name: str
    arguments: dict


def reads(start, stop):
    return [[Call("read_log", {"number": number})] for number in range(start, stop)]


class Request(NamedTuple):
    messages: list
    tools: list
    native: list

    @property
    def tokens(self):
        return tokens_of(self.messages, self.tools)

    @property
    def text(self):
        return shown(self.messages)

    @property
    def tool_names(self):
        return {tool["function"]["name"] for tool in self.tools}

    @property
    def last_result(self):
        return next(m["content"] for m in reversed(self.messages) if m["role"] == "tool")


@dataclass
class Script:
    """Each step is text, a list of calls, an error, or the framework's own reply."""

    steps: list
    usage: float = 1.0
    """How many tokens the provider counts for each of ours."""
    requests: list = field(default_factory=list)

    def reply(self, request):
        self.requests.append(request)
        step = self.steps.pop(0) if self.steps else "Done."
        if isinstance(step, Exception):
            raise step
        return step, int(request.tokens * self.usage)

    def assert_fitted(self, budget=BUDGET):
        for request in self.requests:
            assert_paired(request.messages)
            assert request.tokens <= budget
            assert SYSTEM in request.messages[0]["content"]


def openai_call(id, name, arguments):
    text = json.dumps(arguments, separators=(",", ":"))
    return {"id": id, "type": "function", "function": {"name": name, "arguments": text}}


def assert_holds_log(text, number):
    assert re.findall(r"log \d+ line .*", text) == log(number).splitlines()
