"""A session with much to read, whose next call is made by a client that has cached nothing."""

from clawvm import ClawVM

from .dialects import DIALECTS
from .histories import assistant, call, opening, result, tool, user, words

BUDGET = 6_000
STYLES = ("whole", "kept", "append")
"""A harness passes its whole history, keeps the last request and adds to it, or appends."""


def write_memory(vm):
    with vm.shared.transaction() as shared:
        shared.create("style", "Never force-push.", type="constraint")
        shared.create("regions", "The order service runs in eu-west.")
    with vm.user("ada").transaction() as own:
        own.create("editor", "Ada uses tabs.", type="preference", structured="tabs")
        own.create("orders", "Order 17 is the test order.")
    with vm.user("ada").transaction() as own:
        own.append("orders", "Order 18 was refunded.")


class Agent:
    """Takes turns in one session, each through whichever client it is given."""

    def __init__(self, format="openai", style="whole", name="s", budget=BUDGET):
        self.dialect, self.style, self.name, self.budget = DIALECTS[format], style, name, budget
        self.steps, self.messages, self.system = 0, [], None
        self.unsent = self.dialect.write(opening())

    def session(self, vm: ClawVM):
        return vm.session(self.name, user="ada", budget=self.budget, format=self.dialect.format)

    def work(self, tokens=300):
        """Add a call and its result, and now and then a reply and the user's next message."""
        self.steps += 1
        name = f"call_{self.steps}"
        lines = words(tokens, self.steps).splitlines()
        output = "\n".join(f"step_{self.steps}_{at} = {line}" for at, line in enumerate(lines))
        new = [assistant(None, call(name, path=f"src/{name}.py")), result(name, output)]
        if self.steps % 7 == 0:
            new = [assistant(output), user(f"And order {self.steps}?")]
        self.unsent += self.dialect.write(new)

    def read(self, vm, **arguments):
        """Call `memory_read` as the model would."""
        self.steps += 1
        reply = self.dialect.write(
            [assistant(None, call(f"read_{self.steps}", "memory_read", **arguments))]
        )
        given = reply if self.dialect.format == "responses" else reply[0]
        answers = self.session(vm).handle_tool_calls(given)
        self.unsent += [*reply, *answers]
        return answers

    def send(self, vm):
        """Hand over the new messages, which only the `append` style does apart from the turn."""
        if self.style == "append" and self.unsent:
            self.session(vm).append(self.unsent)
        self.messages, self.unsent = [*self.messages, *self.unsent], []

    def turn(self, vm):
        self.send(vm)
        given = None if self.style == "append" else self.messages
        tools = [self.dialect.tool(tool())]
        prompt = self.session(vm).assemble(given, tools=tools, system=self.system)
        if self.style == "kept":
            self.messages, self.system = prompt.messages, prompt.system
        return prompt

    def run_past_repacks(self, vm, repacks=2):
        while repacks:
            repacks -= bool(self.turn(vm).repack)
            self.work()
