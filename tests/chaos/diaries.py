"""Remembering sessions under faults: agents confide secrets, ask for them, and erase them."""

import re

from clawvm.tools.scope_search import LARGE_PAGES
from tests.support.histories import assistant, user, words

KINDS = ("confide", "wonder", "forget")
_QUESTION = "What is the locker code?"


def secret_of(name):
    return f"zq{name.rstrip('.')}x"


def secrets_in(value):
    return sorted(set(re.findall(r"zq[a-z]\d+x", repr(value))))


def prepare(vm, owner):
    """Give a user enough for workers to checkpoint their index, anew after each erasure."""
    filler = [assistant(words(4, n)) for n in range(LARGE_PAGES)]
    vm.session(f"diary-of-{owner}", user=owner, remember=True).append(filler)


def touch(vm, owner):
    """Give the workers a reason to make the checkpoint that the last erasure deleted."""
    vm.session(f"diary-of-{owner}", user=owner).append([assistant("The end.")])


def checkpoints_in(nodes):
    keys = ((n, key) for n in nodes for key in n.command("KEYS", "*:remembered-indexes"))
    return sum(node.command("HEXISTS", key, "index/") for node, key in keys)


def perform(vm, op, owner, budget):
    def session(name):
        return vm.session(name, user=owner, budget=budget, remember=True)

    name = op["id"]
    if op["kind"] == "confide":
        said = user(f"The locker code is {secret_of(name)}.")
        session(f"diary-{name}").append([said, assistant("Noted.")], key=name)
    elif op["kind"] == "wonder":
        asking = session(f"asking-{op['agent']}")
        prompt = asking.assemble([user(f"{_QUESTION} ({name})")])
        recalled = asking.recall(_QUESTION, limit=500)
        hits = secrets_in(recalled.hits) if recalled.status != "error" else None
        return {"shown": secrets_in(prompt.messages), "recalled": hits}
    elif op["whole"]:
        vm.erase_session(f"diary-{op['target']}")
    else:
        session(f"diary-{op['target']}").memory.erase("m1")
    return {}


def found_by(vm, owners):
    """The secrets that a client recalls. A new one starts from the workers' checkpoint."""
    sessions = (vm.session(f"last-{each}", user=each, remember=True) for each in set(owners))
    return secrets_in([each.recall(_QUESTION, limit=500).hits for each in sessions])


def left_in(nodes, archived):
    """The secrets in the text of any session or any object of the archive, each with its places."""
    places, left = dict(archived), {}
    for node in nodes:
        places |= {str(key): node.command("HVALS", key) for key in node.command("KEYS", "*:text")}
    for place, stored in places.items():
        for secret in secrets_in(stored):
            left.setdefault(secret, []).append(place)
    return left


def check(record, operations, owners):
    told = {secret_of(op.id): op for op in operations if op.kind == "confide"}
    erasures = {secret_of(op.target): op for op in operations if op.kind == "forget"}
    for op in (op for op in operations if op.kind == "wonder" and op.result):
        theirs = {s for s, each in told.items() if owners[each.agent] == owners[op.agent]}
        given = {*op.result["shown"], *(op.result["recalled"] or ())}
        if foreign := given - theirs:
            yield "foreign text", f"{op.id} was given {sorted(foreign)}"
        if erased := [s for s in given if s in erasures and erasures[s].ended < op.began]:
            yield "lost erasure", f"{op.id} was given {erased}"
        kept = (s for s in theirs if s not in erasures or erasures[s].began > op.ended)
        owed = {s for s in kept if told[s].ended < op.began}
        if op.result["recalled"] is not None and (missed := owed - set(op.result["recalled"])):
            yield "stale read", f"{op.id} did not recall {sorted(missed)[:5]}"
    for secret in {*record["secrets_left"], *record["secrets_found"]}:
        if secret in erasures and erasures[secret].result is not None:
            places = record["secrets_left"].get(secret, [])
            yield "lost erasure", f"{secret} is still stored, in {places}"
    kept = {s for s, op in told.items() if op.result is not None and s not in erasures}
    if missed := kept - set(record["secrets_found"]):
        yield "lost write", f"a new client did not recall {sorted(missed)[:5]}"
