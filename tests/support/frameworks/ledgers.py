"""An agent whose tool results outgrow a small window. As a program, it takes one turn."""

import json
import sys

import agents

from clawvm import ClawVM
from clawvm.integrations.openai_agents import ClawVMRunner
from tests.support.providers import MODEL, Call, Reply

BUDGET = 3_000
INSTRUCTIONS = "Audit the ledgers."
RULE = "Never round an amount."
SECRET = "Entry 20 of ledger 0 is in order, says the auditor of the vault."


def ledger(number):
    lines = [f"Entry {line} of ledger {number} is in order." for line in range(40)]
    if number == 0:
        lines[20] = SECRET
    return "\n".join(lines)


@agents.function_tool
async def read_ledger(number: int) -> str:
    """Read one ledger."""
    return ledger(number)


def ledger_reader(**changes):
    usual = {"name": "Reader", "instructions": INSTRUCTIONS, "model": MODEL, "tools": [read_ledger]}
    return agents.Agent(**usual | changes)


def reading(count, start=0):
    """Replies that read this many ledgers, one at a time."""
    numbers = range(start, start + count)
    return [Reply(calls=[Call("read_ledger", {"number": n})], thinking="Next.") for n in numbers]


def paging_in(page="m3"):
    return Reply(calls=[Call("memory_read", {"page": page})])


def shown(request):
    return json.dumps(request.body.get("input") or request.body["messages"])


def tool_names(request):
    return [tool.get("name") for tool in request.body["tools"]]


def quoting(request):
    """A reply that can only come from the request's last item."""
    last = (request.body.get("input") or request.body["messages"])[-1]
    return SECRET if SECRET in json.dumps(last) else "I do not know."


def script(*replies):
    """A model that gives these replies, each of which may be a function of the request."""

    def model(request):
        reply = replies[request.number]
        return reply(request) if callable(reply) else reply

    return model


if __name__ == "__main__":
    url, namespace, database, question = sys.argv[1:]
    agents.set_trace_processors([])
    runner = ClawVMRunner(ClawVM(url, namespace), budget=BUDGET)
    stored = agents.SQLiteSession("audit", database)
    print(runner.run_sync(ledger_reader(), question, session=stored).final_output)
