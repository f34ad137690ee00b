"""An assistant that recalls last week's conversation. It needs no key and no set-up.

    python examples/last_week.py

Each conversation has a client of its own, as it would in another process on another day. The
"model" only quotes its request, which shows what a real one would have to answer from.
"""

from __future__ import annotations

import uuid

from clawvm import ClawVM

LAST_WEEK = [
    {"role": "user", "content": "I am planning a trip to Lisbon in May."},
    {"role": "assistant", "content": "Lovely. Have you found somewhere to stay?"},
    {"role": "user", "content": "Yes, I booked a hotel called Casa Amarela, near the castle."},
    {"role": "assistant", "content": "Good choice. The tram stops right outside."},
    {"role": "user", "content": "Also, my sister's birthday is on 9 June."},
    {"role": "assistant", "content": "That leaves time to find her a present."},
]
QUESTION = "Which hotel did I book?"


def ask(user: str, session_id: str) -> str:
    """Start a new conversation with the question, and return the reply."""
    with ClawVM() as vm:
        session = vm.session(session_id, user=user, remember=True)
        prompt = session.assemble([{"role": "user", "content": QUESTION}])
    lines = (line for message in prompt.messages for line in message["content"].splitlines())
    return next((f'You said: "{line}"' for line in lines if "booked" in line), "I do not know.")


def main() -> None:
    run = uuid.uuid4().hex[:8]
    ann, bob = f"ann-{run}", f"bob-{run}"
    with ClawVM() as vm:
        session = vm.session(f"last-week-{run}", user=ann, remember=True)
        session.append(LAST_WEEK)
        session.close()

    print(QUESTION)
    print("To Ann:", ask(ann, f"today-{run}"))
    print("To Bob:", ask(bob, f"bobs-{run}"))

    with ClawVM() as vm:
        vm.erase_session(f"last-week-{run}")
        print("To Ann, once last week is erased:", ask(ann, f"tomorrow-{run}"))
        vm.erase_user(ann)
        vm.erase_user(bob)


if __name__ == "__main__":
    main()
