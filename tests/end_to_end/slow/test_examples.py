import json
import os
import re
import subprocess
import sys
from http.server import BaseHTTPRequestHandler

import pytest

from clawvm import ClawVM
from clawvm.text.tokens import get_counter
from tests.support.loopback import Loopback
from tests.support.paths import ROOT

EXAMPLES = ROOT / "examples"
BUDGET = 4000
FILES = 12
SECRET = "The vault code is kestrel."


def run_example(name, *arguments, cwd=None, **environment):
    done = subprocess.run(
        [sys.executable, EXAMPLES / name, *arguments],
        env=os.environ | environment,
        cwd=cwd,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_demo_reads_a_paged_out_result_back_with_no_set_up(tmp_path):
    output = run_example("demo.py", cwd=tmp_path)
    assert re.search(r"All \d+ lines match the original", output)


def test_several_processes_share_one_users_memory(redis_url):
    output = run_example("shared_memory.py", CLAWVM_URL=redis_url)
    for expected in ("tea", "Oslo", "peanuts", "Mondays", '"count": 100', "['notes']", "no_match"):
        assert output.count(expected) == 1, output


def test_the_assistant_recalls_last_week_for_its_own_user_until_it_is_erased(redis_url):
    assert run_example("last_week.py", CLAWVM_URL=redis_url).splitlines()[1:] == [
        'To Ann: You said: "Yes, I booked a hotel called Casa Amarela, near the castle."',
        "To Bob: I do not know.",
        "To Ann, once last week is erased: I do not know.",
    ]


def breach(request):
    """The provider's rules: the context window, and one result for each call."""
    texts, waiting = [json.dumps(request["tools"], separators=(",", ":"))], set()
    for message in request["messages"]:
        calls = message.get("tool_calls") or []
        texts += [message.get("content") or "", *(c["function"]["arguments"] for c in calls)]
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                return "a result has no call"
            waiting.remove(message["tool_call_id"])
        elif waiting:
            break
        else:
            waiting = {call["id"] for call in calls}
    if waiting:
        return "a call has no result"
    return "over the context window" if sum(map(get_counter(None), texts)) > BUDGET else None


def calling(number, name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": f"call_{number}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def scripted_reply(requests):
    """Read every file, page the first back in, and answer from what the request then holds."""
    step = len(requests) - 1
    if step < FILES:
        return calling(step, "read", path=f"{step}.txt")
    if step == FILES:
        return calling(step, "memory_read", page="m3")
    found = re.search(r"The vault code is \S+", requests[-1]["messages"][-1]["content"])
    return {"role": "assistant", "content": found[0] if found else "I do not know."}


@pytest.fixture
def endpoint():
    requests = []

    class Completions(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            if problem := breach(requests[-1]):
                status, body = 400, {"error": {"message": problem}}
            else:
                choice = {"index": 0, "finish_reason": "stop", "message": scripted_reply(requests)}
                status, body = 200, {"object": "chat.completion", "choices": [choice]}
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with Loopback(Completions) as server:
        yield f"http://127.0.0.1:{server.server_port}/v1", requests


def test_the_openai_agent_fits_its_budget_pages_in_and_resumes(
    endpoint, redis_url, namespace, tmp_path
):
    base_url, requests = endpoint
    for number in range(FILES):
        lines = [f"Entry {line} of ledger {number} is in order." for line in range(60)]
        if number == 0:
            lines[30] = SECRET
        (tmp_path / f"{number}.txt").write_text("\n".join(lines))

    def ask(question):
        return run_example(
            "openai_agent.py",
            *(question, "--budget", str(BUDGET), "--session", namespace),
            cwd=tmp_path,
            CLAWVM_URL=redis_url,
            OPENAI_BASE_URL=base_url,
            OPENAI_API_KEY="unused",
            no_proxy="127.0.0.1",
        )

    assert ask("What is the vault code?").strip() == SECRET
    assert SECRET not in json.dumps(requests[FILES]), "the first file was never paged out"
    assert "memory_read" in [tool["function"]["name"] for tool in requests[FILES]["tools"]]

    ask("Thank you.")
    assert requests[-1]["messages"][-2]["content"] == SECRET
    with ClawVM(redis_url) as vm:
        history = vm.session(namespace).history()
    assert history[3]["content"] == (tmp_path / "0.txt").read_text()


def test_the_hand_built_langgraph_node_takes_a_turn(redis_url):
    output = run_example("langgraph_node.py", CLAWVM_URL=redis_url)
    assert re.fullmatch(r"Hello\. The request took \d+ tokens\.\n", output)
