"""What the agents do. Each write stores its own id, so that the checker can trace it."""

import random
import time

from clawvm import ConflictError, InvalidInputError
from tests.support.histories import agent_history, assistant, system, user, words

from . import diaries

NAMESPACE = "chaos"
BUDGET = 2_500
AGENTS = {"a": "u1", "b": "u1", "c": "u2"}
SCOPES = ("shared", "u1", "u2")
# Each agent has a session of its own, and all take turns in one more.
SESSIONS = AGENTS | {"team": "u1"}
TEAM_RULE = system("You are one of a team. Never deploy on Fridays.")
TEAM_OPENING = [TEAM_RULE, user("Let us begin.")]
# Retried until they are acknowledged, also by the agent's next process. The rest are tried once.
REPEATABLE = {"transaction", "stage", "rule", "say", "turn", "team_turn", *diaries.KINDS}

_WEIGHTS = {
    "transaction": 4,
    "append": 3,
    "increment": 4,
    "stage": 2,
    "read": 3,
    "turn": 4,
    "say": 2,
    "team_turn": 2,
    "rule": 1,
    "confide": 2,
    "wonder": 2,
    "forget": 1,
}
_MOST_RULES = 25


def plan(seed, agent):
    """The agent's operations, which are the same for the same seed."""
    chance, counts = random.Random(f"{seed}/{agent}"), dict.fromkeys(_WEIGHTS, 0)
    confided = []
    while True:
        (kind,) = chance.choices(list(_WEIGHTS), list(_WEIGHTS.values()))
        if (kind == "rule" and counts[kind] == _MOST_RULES) or (kind == "forget" and not confided):
            continue
        counts[kind] += 1
        op = {"id": f"{agent}{sum(counts.values())}.", "kind": kind, "agent": agent}
        op["scope"] = chance.choice(["shared", AGENTS[agent]])
        if kind in ("turn", "stage"):
            op |= {"session": agent, "steps": counts["turn"]}
        elif kind in ("say", "team_turn"):
            op["session"] = "team"
        elif kind == "confide":
            confided.append(op["id"])
        elif kind == "forget":
            op |= {"target": confided.pop(0), "whole": chance.random() < 0.5}
        yield op


def prepare(vm):
    for scope in SCOPES:
        memory_of(vm, scope).create("counter", {"count": 0, "by": None})
    session_of(vm, "team").append(TEAM_OPENING)
    diaries.prepare(vm, "u1")


def memory_of(vm, scope):
    return vm.shared if scope == "shared" else vm.user(scope)


def session_of(vm, name):
    return vm.session(name, user=SESSIONS[name], budget=BUDGET)


def history_of(steps):
    return agent_history(steps, tokens=250)


def perform(vm, op):
    """Returns what was acknowledged, as JSON data."""
    if op["kind"] in diaries.KINDS:
        return diaries.perform(vm, op, AGENTS[op["agent"]], BUDGET)
    name, memory = op["id"], memory_of(vm, op["scope"])
    session = session_of(vm, op["session"]) if "session" in op else None
    match op["kind"]:
        case "transaction":
            with memory.transaction(key=name) as tx:
                tx.append("left", name)
                tx.append("right", name)
        case "stage":
            with session.stage("shared" if op["scope"] == "shared" else "user", key=name) as tx:
                tx.append("left", name)
                tx.append("right", name)
        case "append":
            memory.append("notes", name)
        case "rule":
            with memory.transaction(key=name) as tx:
                tx.append("rules", f"Obey {name}", type="constraint")
        case "increment":
            return _increment(memory, name)
        case "read":
            return {"pages": {page.id: page.content for page in memory.list()}}
        case "say":
            session.append([assistant(f"{name}\n{words(80, name)}"), user(name)], key=name)
        case "turn":
            return _sent(session.assemble(history_of(op["steps"])))
        case "team_turn":
            try:
                return _sent(session.assemble())
            except InvalidInputError:  # The store lost the session, which the checker will find.
                session.append(TEAM_OPENING, key="again")
                return _sent(session.assemble())
    return {}


def _increment(memory, name):
    page = memory.get("counter")
    if page is None:  # Only where the store has lost it.
        return {"refused": True}
    time.sleep(0.02)  # Room for another agent to get there first.
    counted = {"count": page.content["count"] + 1, "by": name}
    try:
        memory.replace("counter", counted, version=page.version)
    except ConflictError:
        return {"refused": True}
    return {}


def _sent(prompt):
    faults = [fault.kind for fault in prompt.faults]
    return {
        "turn": prompt.turn,
        "tokens": prompt.tokens,
        "request": prompt.request,
        "repack": prompt.repack,
        "faults": faults,
    }
