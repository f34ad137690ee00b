"""Made-up tool output, and what a session makes of it."""

import json
import re
import uuid

from .contract import assert_contract, notes_of, text_of
from .histories import assistant, call, opening, result, user, words


def source(functions, tag="rate"):
    return "".join(
        f"def {tag}_{n}(parcel, zone):\n"
        f"    weight = parcel.grams_for_{tag} * {n + 2}\n"
        f"    surcharge = zone.lookup('{tag}', {n})\n"
        f"    return round(weight + surcharge, {n})  # {tag}\n\n"
        for n in range(functions)
    )


def numbered(text, first=1, gutter="{:6}\t"):
    return "\n".join(gutter.format(n) + line for n, line in enumerate(text.splitlines(), first))


def strict_json(text):
    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def used(name, output, /, **arguments):
    """A call and its result."""
    call_id = uuid.uuid4().hex[:8]
    return [assistant(None, call(call_id, name, **arguments)), result(call_id, output)]


def excerpt_of(vm, output, name="run", /, budget=2_000, **arguments):
    """What goes out for a new result, the page m3, that is too large to go whole."""
    history = [*opening(), *used(name, output, **arguments)]
    prompt = vm.session(uuid.uuid4().hex, budget=budget).assemble(history)
    assert_contract(prompt, history, budget)
    (excerpt,) = (text_of(m) for m in prompt.messages if m["role"] == "tool")
    assert "m3 is shortened" in excerpt
    return excerpt


def note_after(session, *steps, budget=8_000):
    """The note that stands for these steps, from m2 on, once chatter has pushed them out."""
    history = [*opening(), *(message for step in steps for message in step)]
    for number in range(12):
        history += used("wait", words(budget // 10, number), round=number)
    history += [assistant("Nearly there."), user("Go on.")]
    prompt = session.assemble(history)
    assert_contract(prompt, history, budget)
    return "\n".join(map(text_of, notes_of(prompt.messages)))


def ranges_in(note):
    """Each stated range, as its page if it names one, its ends, and the lines under it."""
    lines = note.split("\n")
    for index, line in enumerate(lines):
        if found := re.fullmatch(r"@(?:(m\d+):)?(\d+)-(\d+)", line):
            first, last = int(found[2]), int(found[3])
            yield found[1], first, last, lines[index + 1 : index + 2 + last - first]


def under(note, page):
    """What the note shows under a page's label."""
    return "".join(re.findall(rf"^\[{page} .*?(?=^\[m\d+ |\Z)", note, re.M | re.S))
