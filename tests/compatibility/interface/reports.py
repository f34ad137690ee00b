"""A snapshot of the `--json` reports, from running each command."""

import tempfile
from pathlib import Path
from uuid import uuid4

import redis

from clawvm import ClawVM
from tests.support.command import Command
from tests.support.inspected import record
from tests.support.log_writers import ClaudeLog, save
from tests.support.task_sessions import keys_for

# Their keys are data: names of files, or kinds that happened to occur.
_MAPS = frozenset({"skipped", "failed", "unknown_records", "left_out", "by_kind"})


def reports(url):
    with tempfile.TemporaryDirectory() as folder:
        return {name: fields([report]) for name, report in _reports(url, Path(folder))}


def fields(values):
    """Find the fields that all of these have, at any depth."""
    if items := [item for value in values if isinstance(value, list) for item in value]:
        return {"each": fields(items)}
    objects = [value for value in values if isinstance(value, dict)]
    common = set.intersection(*map(set, objects)) if objects else ()
    return {key: {} if key in _MAPS else fields([o[key] for o in objects]) for key in common}


def _reports(url, folder):
    """Every list of objects must get an item here, or its fields would go unseen."""
    namespace = uuid4().hex
    run = Command(url, namespace).json
    with ClawVM(url, namespace) as vm:
        record(vm, "s", user="ann", turns=26, budget=2_000, functions=6)
    yield "sessions", run("sessions")
    for name in ("pages", "log", "explain", "faults"):
        yield name, run(name, "s")

    log = save(folder / "logs" / "log.jsonl", _compacted_log())
    yield "replay FILE", run("replay", log, "--budget", 1_000)
    yield "replay FOLDER", run("replay", log.parent, "--budget", 1_000)
    yield "replay --policy", run("replay", log, "--policy", "lru")
    yield "import LOG", run("import", log)
    (folder / "AGENTS.md").write_text("# Rules\n\nNever deploy on Fridays.\n")
    yield "import WORKSPACE", run("import", folder / "AGENTS.md")

    yield "memory write", run("memory", "write", "notes", "Prefers tea.")
    yield "memory read", run("memory", "read", "notes")
    yield "memory list", run("memory", "list")
    yield "export", run("export", folder / "export.jsonl")
    yield "import EXPORT", Command(url, uuid4().hex).json("import", folder / "export.jsonl")
    yield "doctor", run("doctor")

    _damage(url, namespace)
    yield "verify", run("verify", code=1)
    for kind, name in [("page", "notes"), ("session", "s"), ("user", "ann"), ("idle", "30d")]:
        yield f"erase {kind}", run("erase", kind, name)


def _compacted_log():
    """It needs a name again that its compaction dropped, and pages out at a budget of 1,000."""
    log = ClaudeLog()
    log.user("Rename it.")
    log.read("a", "needed_later " + "filler " * 2_000)
    log.compact("We read a file.")
    log.read("b", "Done.", name="needed_later")
    return log


def _damage(url, namespace):
    """Missing text is a problem, and a snapshot that cannot be read is a note."""
    with redis.Redis.from_url(url) as client:
        keys = keys_for(namespace)
        client.delete(keys.text)
        client.set(keys.snapshot, "damaged")
