"""Several processes share one user's memory. None loses a write, and a later session sees all.

python examples/shared_memory.py
"""

from __future__ import annotations

import uuid
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from clawvm import ClawVM, ConflictError, Memory

NAMESPACE = "shared-memory-example"
FACTS = ["Prefers tea.", "Lives in Oslo.", "Is allergic to peanuts.", "Travels on Mondays."]
VISITS_EACH = 25


def count_visit(memory: Memory) -> None:
    """Read, then replace. A conflict carries what the next try needs."""
    page = memory.get("visits")
    assert page is not None
    version: int | None = page.version
    content = page.content
    while True:
        try:
            memory.replace("visits", {"count": content["count"] + 1}, version=version)
            return
        except ConflictError as conflict:
            version, content = conflict.version, conflict.content


def replica(user: str, fact: str) -> None:
    with ClawVM(namespace=NAMESPACE) as vm:
        memory = vm.user(user)
        memory.append("notes", fact)  # Appends never conflict.
        for _ in range(VISITS_EACH):
            count_visit(memory)


def main() -> None:
    user = f"ada-{uuid.uuid4().hex[:8]}"
    with ClawVM(namespace=NAMESPACE) as vm:
        vm.user(user).create("visits", {"count": 0})
        with ProcessPoolExecutor(len(FACTS)) as pool:
            list(pool.map(partial(replica, user), FACTS))

        session = vm.session(f"{user}-dinner", user=user)
        prompt = session.assemble([{"role": "user", "content": "Book me a dinner."}])
        print(f"{len(FACTS)} processes wrote at once. The next request holds:\n")
        for message in prompt.messages:
            print(message["content"])
        print("\nRecall of 'peanut':", [hit.page_id for hit in session.recall("peanut").hits])

        vm.erase_user(user)
        print("After erase_user:", session.recall("peanut").status)


if __name__ == "__main__":
    main()
