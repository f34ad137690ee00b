"""One replica of a support agent, with a script in place of the model.

    python examples/replica_agent.py --name alice --user u1 --turns 12

Start several with one CLAWVM_URL: they share the user's memory. With OTEL_EXPORTER_OTLP_ENDPOINT
set, each step is a trace. Order records overflow the budget, and on turn 10 the agent looks up one
that has been paged out, which is a duplicate_tool fault. It ends with one line of JSON.
"""

from __future__ import annotations

import argparse
import json
import signal
import socket
import sys
import threading
import uuid
from collections import deque
from typing import Any

from opentelemetry import trace

from clawvm import ClawVM, ClawVMError, StoreUnavailableError, setup_tracing

RULES = "You answer questions about orders. Never refund more than an order's total."
BUDGET = 4_000
FORGETFUL_TURN = 10
TURNS_PER_TICKET = 12
PAUSE_SECONDS = 5
REPORTED = 100

tracer = trace.get_tracer("replica-agent")


def look_up(order: int, call_id: str) -> list[dict[str, Any]]:
    """A tool call and its result, of about 700 tokens."""
    function = {"name": "get_order", "arguments": json.dumps({"order": order})}
    call = {"id": call_id, "type": "function", "function": function}
    record = "\n".join(
        f"Parcel {order}-{n} left depot {n % 7} with {order * n % 9 + 1} items for route {n * 3}."
        for n in range(36)
    )
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "content": record},
    ]


class Replica:
    def __init__(self, vm: ClawVM, name: str, user: str) -> None:
        self.vm, self.name, self.user = vm, name, user
        self.turns = 0
        self.trace_ids: deque[str] = deque(maxlen=REPORTED)
        self.faults: deque[str] = deque(maxlen=REPORTED)
        self.memory = vm.user(user)
        self.memory.merge("replicas", {name: "on duty"})
        self.open_ticket()

    def open_ticket(self) -> None:
        self.ticket = f"{self.name}-{uuid.uuid4().hex[:8]}"
        self.messages: list[dict[str, Any]] = [
            {"role": "system", "content": RULES},
            {"role": "user", "content": "Where are my orders?"},
        ]

    def step(self) -> None:
        turn = self.turns % TURNS_PER_TICKET + 1
        news = look_up(1 if turn == FORGETFUL_TURN else turn, f"call_{turn}")
        with tracer.start_as_current_span("agent.step") as span:
            session = self.vm.session(self.ticket, user=self.user, budget=BUDGET)
            prompt = session.assemble(self.messages + news)
            # A real agent would send prompt.request to its model here.
        self.messages += news
        self.turns += 1
        self.faults.extend(fault.kind for fault in prompt.faults)
        if span.get_span_context().is_valid:
            self.trace_ids.append(trace.format_trace_id(span.get_span_context().trace_id))

    def run(self, turns: int, stopping: threading.Event) -> None:
        while not stopping.is_set() and (not turns or self.turns < turns):
            if self.turns % TURNS_PER_TICKET == 0 and len(self.messages) > 2:
                self.open_ticket()
            try:
                self.step()
            except StoreUnavailableError as error:
                if turns:
                    raise
                print(f"Will try again: {error}", file=sys.stderr)
            if not turns:
                stopping.wait(PAUSE_SECONDS)

    def report(self) -> dict[str, Any]:
        pages = filter(None, map(self.memory.get, ("notes", "replicas")))
        return {
            "session": self.ticket,
            "turns": self.turns,
            "faults": list(self.faults),
            "trace_ids": list(self.trace_ids),
            "memory": {page.id: page.content for page in pages},
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--name", default=socket.gethostname(), help="this replica's name")
    parser.add_argument("--user", default="u1", help="whose memory the replicas share")
    parser.add_argument("--turns", type=int, default=TURNS_PER_TICKET, help="0 runs for ever")
    options = parser.parse_args()
    if options.turns < 0:
        parser.error("--turns must be 0 or more")

    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    try:
        setup_tracing(options.name)
        with ClawVM() as vm:
            replica = Replica(vm, options.name, options.user)
            replica.memory.append("notes", f"{options.name} took a ticket.")
            replica.run(options.turns, stopping)
            print(json.dumps(replica.report()))
    except ClawVMError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
