"""A scripted model that has any of the agents read a project's files, one for each request."""

import json
import re

from tests.support.providers import Call, Reply

RULE = "Money is always counted in whole cents."
FILES = 12
_NOTE = re.compile(r"^\[ClawVM.*?(^\[ClawVM: end.*?$|\Z)", re.M | re.S)
_OPAQUE = ("tools", "cache_control")


def make_project(desk, rules_file):
    """Write the rules, and files of about 2,500 tokens each."""
    style = "".join(f"- Ledger {n} is closed on working day {n} of the month.\n" for n in range(20))
    desk.write(desk.project / rules_file, f"# Accounts\n\n{style}- {RULE}\n\n{style}")
    for number in range(2 * FILES):
        rows = (
            f"entry {number}-{n}: paid {n * 37 + number} to vendor {n % 9}\n" for n in range(170)
        )
        desk.write(desk.project / f"ledger{number}.txt", "".join(rows))
    desk.run("git", "init", "--quiet")


def said_in(request):
    """Join a request's text, leaving out the notes that stand for paged-out history."""
    return "\n".join(_NOTE.sub("", text) for text in _strings(request.body))


class Reader:
    """Reads the files of one task at a time. `requests` holds those that were about each task."""

    def __init__(self, project):
        self._project, self.requests = project, {}

    def assign(self, name, files, recall=False):
        """Return the prompt of the next task. With `recall`, it ends by using `memory_read`."""
        self._name, self.requests[name] = name, []
        self._steps = [*files, *(["recall"] if recall else [])]
        checks = " ".join(f"Compare vendor {n}'s payments with its invoices." for n in range(9))
        return f"Audit the {name} ledgers. {checks} Then say that the {name} audit is over."

    def __call__(self, request):
        tools = set(_tool_names(request.body))
        if not tools - {"memory_read", "memory_write"}:
            return '{"title": "An audit"}'
        self.requests[self._name].append(request)
        if not self._steps:
            return f"The {self._name} audit is over."
        if (step := self._steps.pop(0)) == "recall":
            return Reply(calls=[Call("memory_read", {"query": "entry 0-5"})])
        return Reply(f"Next is ledger {step}.", [_read(self._project / f"ledger{step}.txt", tools)])


def _read(path, tools):
    if "Read" in tools:
        return Call("Read", {"file_path": str(path)})
    if "read" in tools:
        return Call("read", {"path": str(path)})
    arguments = {"cmd": f"cat {path.name}"}
    if "exec_command" in tools:
        return Call("exec_command", arguments)
    script = f"const ran = await tools.exec_command({json.dumps(arguments)}); text(ran.output);"
    return Call("exec", script)


def _tool_names(value):
    """Codex declares some tools in groups, and some among the items of its input."""
    for tool in value.get("tools") or ():
        yield tool.get("function", tool).get("name")
        yield from _tool_names(tool)
    for item in value.get("input") or ():
        yield from _tool_names(item) if isinstance(item, dict) else ()


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for each in value:
            yield from _strings(each)
    elif isinstance(value, dict):
        yield from _strings([each for key, each in value.items() if key not in _OPAQUE])
