"""A turn among 3,000 short sessions in rotation, against one among 100. Each has its own user."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Sequence

from benchmarks.timing import interleaved
from clawvm import ClawVM
from clawvm.harnesses.transcripts import RecordedSession

FEW, MANY = 100, 3_000
EXCHANGES = 2


def rotating(vm: ClawVM, sessions: int) -> Callable[[int], object]:
    """Fill the sessions, and return a step that takes the next one's turn."""
    histories: list[list[dict[str, str]]] = [[] for _ in range(sessions)]

    def turn(number: int) -> object:
        history, name = histories[number % sessions], str(number % sessions)
        if history:
            history.append({"role": "assistant", "content": f"Order {number} is on its way."})
        history.append({"role": "user", "content": f"Where is order {number + 1}, please?"})
        return vm.session(name, user=name).assemble(history)

    for number in range(EXCHANGES * sessions):
        turn(number)
    return turn


def run(url: str, _: Sequence[RecordedSession]) -> dict[str, float]:
    with ClawVM(url, "rotation-few") as few, ClawVM(url, "rotation-many") as many:
        times = interleaved({"few": rotating(few, FEW), "many": rotating(many, MANY)}, MANY)
    among_few, among_many = statistics.median(times["few"]), statistics.median(times["many"])
    return {
        f"among_{FEW}_ms": round(among_few, 3),
        f"among_{MANY}_ms": round(among_many, 3),
        "ratio": round(among_many / among_few, 2),
    }
