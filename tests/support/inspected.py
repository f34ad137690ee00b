"""A made-up coding session with something for each of the inspector's views."""

import json
import random
from contextlib import suppress

from clawvm import WriteRejectedError

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=2</script><b>bold</b>'
WORDS = [
    "cart",
    "order",
    "invoice",
    "refund",
    "ledger",
    "coupon",
    "stock",
    "parcel",
    "tariff",
    "receipt",
    "basket",
    "payout",
]
ASKS = [
    "Checkout times out under load. Find out why and fix it.",
    "Now make the retries idempotent, and add a test for a double charge.",
    "Refunds round the wrong way for yen. Can you look?",
    "Good. Tidy up, and draft the release note.",
]


def source(rng, functions):
    return "\n".join(
        f"def {a}_{b}({a}, retries={rng.randint(1, 9)}):\n"
        f"    {b} = load_{b}({a}.id, timeout={rng.randint(2, 60)})\n"
        f"    return settle({a}, {b}.total)\n"
        for a, b in (rng.sample(WORDS, 2) for _ in range(functions))
    )


def call(id, name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    calls = [{"id": id, "type": "function", "function": function}]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def record(vm, id, *, user=None, turns=30, budget=4_000, functions=14):
    """Returns each turn's prompt. The first result, m3, holds `MARKUP`."""
    rng, session = random.Random(7), vm.session(id, user=user, budget=budget)
    system = "You maintain a shop's backend. Read before you edit, and run the tests. "
    session.append([{"role": "system", "content": system * (budget // 250)}])
    first = f"# {MARKUP}\n{source(rng, 3 * functions)}"
    prompts = []
    for turn in range(turns):
        if turn % 24 == 0:
            session.append([{"role": "user", "content": ASKS[turn // 24 % len(ASKS)]}])
        # Reading the first file again, long after it was paged out, is a fault.
        again = turn == 0 or turn % 41 == 25
        path = "shop/checkout.py" if again else f"shop/{rng.choice(WORDS)}_{turn}.py"
        reply = call(f"c{turn}", "read_file", path=path)
        reply["content"] = " ".join(
            f"The {a} code waits on the {b} lock, so I will read it next."
            for a, b in (rng.sample(WORDS, 2) for _ in range(rng.randint(1, functions // 2 + 1)))
        )
        text = first if again else source(rng, rng.randint(1, functions))
        session.append([reply, {"role": "tool", "tool_call_id": f"c{turn}", "content": text}])
        prompts.append(session.assemble())
    return prompts


def remember(vm, id, user, *, rule="no-fridays", notes="notes"):
    """Memory in each scope, and a rejected write each by the application and the model."""
    session, memory = vm.session(id, user=user), vm.user(user)
    vm.shared.create(rule, "Never deploy on Fridays.", type="constraint")
    session.memory.create("plan", "Goal: fix the checkout timeout.\n1. Reproduce it.", type="plan")
    memory.append(notes, "Prefers small commits.")
    session.handle_tool_calls(call("w1", "memory_write", page=notes, content=MARKUP, scope="user"))
    session.handle_tool_calls(call("w2", "memory_write", page="tip", content="x", scope="shared"))
    with suppress(WriteRejectedError):
        memory.replace(notes, "Prefers large commits.", version=1)
