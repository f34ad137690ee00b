"""Agent loops on the real SDKs, which keep the SDKs' own objects in their histories."""

import copy
import json

from tests.support.contract import calls_of, shown
from tests.support.dialects import DIALECTS
from tests.support.histories import result, system, tool, user, words
from tests.support.providers import MODEL, Call, Reply

RULE = "You are a careful agent. Never deploy on Fridays."
ASK = "Find out why order 17 was refunded twice."


def read_file(path, tokens=300):
    return f"{path} begins\n{words(tokens, path)}\n{path} ends"


def reading(request):
    """A model that thinks, and reads one more file."""
    number = request.number
    return Reply(calls=[Call("read_file", {"path": f"file_{number}"})], thinking=words(30, number))


def as_json(value):
    """What the SDKs would send."""
    return json.loads(json.dumps(value, default=lambda model: model.to_dict(mode="json")))


class Agent:
    def __init__(self, vm, format, client, budget, *, keeps=False, run=read_file, **options):
        self.dialect, self.client, self.budget = DIALECTS[format], client, budget
        self.session = vm.session("agent", budget=budget, format=format)
        self.keeps, self.run, self.options = keeps, run, options
        self.tools = [self.dialect.tool(tool())]
        self.system = RULE if self.dialect.rules.SYSTEM else None
        self.history, self.messages, self.prompts = [], [], []
        self.add(*([] if self.system else [system(RULE)]), user(ASK))

    def add(self, *messages):
        self.history += messages
        self.messages += messages

    def assemble(self):
        prompt = self.session.assemble(self.messages, tools=self.tools, system=self.system)
        self.prompts.append(copy.deepcopy(prompt))
        self.dialect.assert_sendable(prompt, self.budget)
        if self.keeps:
            self.messages, self.tools, self.system = prompt.messages, prompt.tools, prompt.system
        return prompt

    def step(self):
        """One model call, and the results of the calls in its reply. Returns the response."""
        response = self.send(self.assemble().request)
        match self.dialect.format:
            case "openai":
                reply = response.choices[0].message
                added = [reply]
            case "responses":
                reply, added = response, response.output
            case _:
                reply, added = response, [{"role": "assistant", "content": response.content}]
        answers = self.session.handle_tool_calls(reply)
        answered = [message["tool_call_id"] for message in self.dialect.read(answers)]
        (said,) = self.dialect.read(as_json(added))
        results = [
            result(call["id"], self.run(**json.loads(call["function"]["arguments"])))
            for call in calls_of(said)
            if call["id"] not in answered
        ]
        self.add(*added, *answers, *self.dialect.write(results))
        return response

    def send(self, request):
        request = {"model": MODEL, **request, **self.options}
        match self.dialect.format:
            case "openai":
                return self.client.chat.completions.create(**request)
            case "responses":
                return self.client.responses.create(store=False, **request)
            case _:
                return self.client.messages.create(max_tokens=2_000, **request)

    def shown(self, prompt=None):
        prompt = prompt or self.prompts[-1]
        return shown(self.dialect.read(prompt.messages, prompt.system))
