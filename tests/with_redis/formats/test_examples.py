"""The Anthropic and Responses examples, run as a user would against the local endpoint."""

import json
import re
import runpy
import sys

import pytest

from clawvm import ClawVM
from tests.end_to_end.slow.test_examples import BUDGET, EXAMPLES, FILES, SECRET
from tests.support.providers import PROVIDERS, Call, Reply


def model(request):
    """Read every file, page the first back in, and answer from what the request then holds."""
    if request.number < FILES:
        return Reply(calls=[Call("read", {"path": f"{request.number}.txt"})], thinking="Next.")
    if request.number == FILES:
        assert SECRET not in json.dumps(request.body), "the first file was never paged out"
        return Reply(calls=[Call("memory_read", {"page": "m3"}), Call("read", {"path": "absent"})])
    found = re.search(r"The vault code is [\w-]+\.", json.dumps(request.body))
    return Reply(found[0] if found else "I do not know.", thinking="There it is.")


@pytest.mark.parametrize("format", ["anthropic", "responses"])
def test_the_agent_fits_its_budget_pages_in_and_resumes(
    endpoint, redis_url, namespace, tmp_path, monkeypatch, capsys, format
):
    # A dearer tokeniser, which the example has to learn from the usage that it reports.
    endpoint.model, endpoint.limit, endpoint.multiplier = model, BUDGET, 1.2
    for number in range(FILES):
        lines = [f"Entry {line} of ledger {number} is in order." for line in range(50)]
        if number == 0:
            lines[25] = SECRET
        (tmp_path / f"{number}.txt").write_text("\n".join(lines))

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CLAWVM_URL", redis_url)

    def ask(question):
        arguments = (question, "--budget", str(BUDGET), "--session", f"{namespace}-{format}")
        monkeypatch.setattr(sys, "argv", ["agent", *arguments])
        # In this process, since importing an SDK takes longer than the whole conversation.
        runpy.run_path(str(EXAMPLES / f"{format}_agent.py"), run_name="__main__")
        return capsys.readouterr().out

    assert ask("What is the vault code?").strip() == SECRET
    ask("Thank you.")
    assert SECRET in json.dumps(endpoint.requests[-1].body[PROVIDERS[format].MESSAGES][-2])
    assert not endpoint.refusals
    with ClawVM(redis_url) as vm:
        history = vm.session(f"{namespace}-{format}", format=format).history()
    assert json.dumps((tmp_path / "0.txt").read_text()) in json.dumps(history)
