"""Two tasks in one conversation under `clawvm run`, and what must hold for every agent."""

import json
import re
import shlex
from pathlib import Path

from tests.support.agents.reader import FILES, RULE, said_in
from tests.support.waiting import wait_until

BUDGET = 32_000


def audit(desk, endpoint, start, resume, between=lambda: None):
    """Run a task that outgrows the budget, call `between`, and resume with a short one."""
    reader, before = endpoint.model, _processes()
    own_files = _contents(desk.home, desk.project)

    first = _run_task(desk, endpoint, start, "spring", range(FILES), recall=True)
    assert {path: path.read_bytes() for path in own_files} == own_files
    between()
    second = _run_task(desk, endpoint, resume, "autumn", range(FILES, FILES + 2))

    spring, autumn = reader.requests["spring"], reader.requests["autumn"]
    assert "entry 1-169" in said_in(spring[2])
    assert "entry 1-169" not in said_in(spring[-1])
    assert "entry 0-5" in said_in(spring[-1])
    assert second == first
    events = json.loads(desk.run("clawvm", "log", first, "--json").stdout)
    turns = [event for event in events if event["event"] == "turn_taken"]
    assert len(turns) == len(spring) + len(autumn)
    # The client never saw this call, so it is there only if the same caller has come back.
    assert "entry 0-5" in said_in(autumn[0])

    wait_until(lambda: _processes() <= before, "every process of the run has ended")
    assert not list(desk.temporary.glob("clawvm-run-*"))
    # An agent's logs may quote the proxy's address, but its settings must not keep it.
    for path, content in _contents(desk.home).items():
        if path.suffix in (".json", ".toml"):
            assert not re.search(rb"127\.0\.0\.1:\d+/([0-9a-f]{48}/)?0\b", content), path


def _run_task(desk, endpoint, command, name, files, recall=False):
    """Return the session that the summary names."""
    prompt = endpoint.model.assign(name, files, recall)
    ran = desk.run("clawvm", "run", "--budget", BUDGET, *command, prompt)
    assert not endpoint.refusals
    assert ran.code == 0, ran.stderr
    assert f"The {name} audit is over." in ran.stdout, ran.stderr
    assert "ClawVM" not in ran.stdout

    requests = endpoint.model.requests[name]
    assert len(requests) == len(files) + recall + 1
    assert max(request.tokens for request in requests) <= BUDGET
    assert [RULE in said_in(request) for request in requests] == [True] * len(requests)
    assert [prompt in said_in(request) for request in requests] == [True] * len(requests)
    assert not any("x-clawvm-token" in request.headers for request in endpoint.requests)

    assert int(re.search(r"ClawVM: (\d+) turns", ran.stderr)[1]) >= len(requests)
    fitted, whole = (int(n.replace(",", "")) for n in re.findall(r"most (\S+) at once", ran.stderr))
    assert fitted <= BUDGET < whole
    return shlex.split(re.search(r"clawvm serve --open (.*)", ran.stderr)[1])[0]


def _contents(*folders):
    paths = (path for folder in folders for path in folder.rglob("*") if ".git" not in path.parts)
    return {path: path.read_bytes() for path in paths if path.is_file() and not path.is_symlink()}


def _processes():
    """The seal has its own process ids, so these are all ours."""
    return {path.name for path in Path("/proc").iterdir() if path.name.isdigit()}
