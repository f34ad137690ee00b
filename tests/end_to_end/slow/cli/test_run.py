"""`clawvm run` with plain commands: their requests, signals, terminal and exit code."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest

from tests.support.command import Command
from tests.support.providers import Endpoint
from tests.support.redis_server import free_port
from tests.support.terminal import Terminal
from tests.support.waiting import wait_until

RUN = [sys.executable, "-m", "clawvm", "run"]
WAITS = "import os, sys; print(os.environ['OPENAI_BASE_URL'], flush=True); sys.stdin.read()"


@pytest.fixture(autouse=True)
def upstream(monkeypatch, redis_url, namespace):
    with Endpoint() as endpoint:
        monkeypatch.setenv("CLAWVM_URL", redis_url)
        monkeypatch.setenv("CLAWVM_NAMESPACE", namespace)
        monkeypatch.setenv("OPENAI_BASE_URL", f"{endpoint.url}/v1")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", endpoint.url)
        monkeypatch.delenv("OPENAI_API_BASE", raising=False)
        yield endpoint


def run(*arguments, **options):
    return subprocess.run([*RUN, *arguments], capture_output=True, text=True, **options)


@contextlib.contextmanager
def running(*options, script=WAITS):
    """Yield the command and the first line that its program prints. It has no terminal."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [*RUN, *options, "--", sys.executable, "-c", script]
    with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


def chat(base, messages, key="key", **headers):
    response = httpx.post(
        f"{base}/chat/completions",
        json={"model": "gpt-4.1", "messages": messages},
        headers={"Authorization": f"Bearer {key}", **headers},
        timeout=60,
        trust_env=False,
    )
    if response.is_success:
        messages.append({"role": "assistant", "content": "Done."})
    return response


def ask(number):
    return {"role": "user", "content": f"Part {number}. " + "Count these words. " * 200}


def children_of(pid):
    listed = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True)
    return [int(each) for each in listed.stdout.split()]


def state_of(pid):
    listed = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return listed.stdout.strip()[:1]


def test_the_program_keeps_its_arguments_streams_and_exit_code(tmp_path):
    script = 'cat; printf "[%s]" "$@"; echo oops >&2; exit 7'
    done = run("sh", "-c", script, "sh", "--budget", "a $b", "--", "--help", input="in")
    assert (done.returncode, done.stdout) == (7, "in[--budget][a $b][--][--help]")
    assert done.stderr == "oops\nClawVM fitted no requests.\n"


def test_both_sdks_reach_their_own_upstream_past_an_http_proxy(upstream, monkeypatch):
    script = """if True:
        import anthropic, openai
        ask = {"model": "scripted", "messages": [{"role": "user", "content": "Hello"}]}
        openai.OpenAI(api_key="one", max_retries=0).chat.completions.create(**ask)
        anthropic.Anthropic(api_key="two", max_retries=0).messages.create(**ask, max_tokens=9)
    """
    with Endpoint() as other, Endpoint() as http_proxy:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", other.url.replace("127.0.0.1", "localhost"))
        monkeypatch.setenv(
            "OPENAI_BASE_URL", f"{upstream.url}/v1".replace("127.0.0.1", "localhost")
        )
        for name, value in (("http_proxy", http_proxy.url), ("no_proxy", "localhost")):
            monkeypatch.setenv(name, value)
            monkeypatch.setenv(name.upper(), value)
        done = run("--", sys.executable, "-c", script)
    assert done.returncode == 0, done.stderr
    assert [each.headers["authorization"] for each in upstream.requests] == ["Bearer one"]
    (request,) = other.requests
    assert {"two", "Bearer two"} & set(request.headers.values())
    assert not http_proxy.requests
    assert "2 turns in 2 sessions" in done.stderr
    assert "tokens' worth" in done.stderr  # The model has no price.


def test_a_chat_resumes_in_a_second_run_whose_summary_is_its_own(upstream, redis_url, namespace):
    messages = []
    with running("--budget", "3000") as (first, base), running("--budget", "3000") as (second, new):
        assert urlsplit(base).path != urlsplit(new).path
        for number in range(8):
            messages.append(ask(number))
            session = chat(base, messages).headers["x-clawvm-session"]
        assert "8 turns in 1 session" in first.communicate()[1]
        messages.append(ask(8))
        whole = list(messages)
        assert chat(new, messages).headers["x-clawvm-session"] == session
        summary = second.communicate()[1]

    assert max(request.tokens for request in upstream.requests) <= 3000
    assert "1 turn in 1 session" in summary
    assert summary.endswith(f"clawvm serve --open {session}\n")
    (listed,) = Command(redis_url, namespace).json("sessions")
    assert listed["turns"] == 9
    chat(f"{upstream.url}/v1", whole)
    lines = re.findall(r"([\d,]+) input tokens.* \$([\d.]+)", summary)
    for (tokens, dollars), request in zip(lines, upstream.requests[-2:], strict=True):
        assert int(tokens.replace(",", "")) == pytest.approx(request.tokens, rel=0.05)
        # This model's input costs $2 a million tokens, or a quarter of that from the cache.
        assert 0.45 < float(dollars) * 1e6 / request.tokens < 2.2


def test_a_program_may_serve_many_people_so_their_keys_keep_them_apart():
    with running() as (_, base):
        named = {"X-ClawVM-Session": "help"}
        sessions = {chat(base, [ask(0)], key, **named).headers["x-clawvm-session"] for key in "ab"}
    assert len(sessions) == 2


def test_the_proxy_needs_its_token_and_serves_only_the_providers_routes(upstream):
    with running() as (_, base):
        token = urlsplit(base).path.split("/")[1]
        assert chat(base.replace(f"/{token}", ""), [ask(0)]).status_code == 401
        assert chat(base.replace(token, "0" * len(token)), [ask(0)]).status_code == 401
        assert chat(re.sub(r"\d+/v1$", "9/v1", base), [ask(0)]).status_code == 404
        for path in ("sessions", "%73essions", "shared/memory"):
            assert httpx.get(f"{base}/{path}", trust_env=False).status_code == 404
        assert not upstream.requests
        assert chat(base, [ask(0)]).is_success
    assert token not in json.dumps([upstream.requests[0].path, upstream.requests[0].headers])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_is_the_programs_to_answer(number):
    script = f"import signal, sys; signal.signal({number:d}, lambda *_: sys.exit(9)); {WAITS}"
    with running(script=script) as (process, _):
        process.send_signal(number)
        assert process.wait(60) == 9


def test_a_signal_that_ends_the_program_ends_everything():
    with running() as (process, base):
        started = children_of(process.pid)
        assert len(started) == 2
        process.terminate()
        assert process.wait(60) == -signal.SIGTERM
    assert not any(map(state_of, started))
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", urlsplit(base).port))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ends a child with its parent")
def test_the_worker_does_not_outlive_a_kill():
    with running() as (process, _):
        started = children_of(process.pid)
        log = Path(os.environ["CLAWVM_HOME"], "run.log")
        wait_until(lambda: "Ready." in log.read_text(), "the worker is ready")
    wait_until(lambda: all(state_of(pid) in ("", "Z") for pid in started), "the worker has ended")


def test_in_a_terminal_ctrl_c_arrives_once_and_a_stop_returns_to_the_shell(tmp_path):
    (program := tmp_path / "program.py").write_text("""if True:
        import os, signal, sys
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGUSR1])
        print("terminal", all(map(os.isatty, range(3))), flush=True)
        signal.sigwait([signal.SIGINT])
        # Its parent passes signals on in order, so a second Ctrl-C would come before this one.
        os.kill(os.getppid(), signal.SIGUSR1)
        print("next", signal.sigwait([signal.SIGINT, signal.SIGUSR1]).name, flush=True)
        os.kill(os.getpid(), signal.SIGTSTP)
        print("continued", flush=True)
        sys.exit(5)
    """)
    script = '"$@"; echo "stopped $?"; fg; echo "ended $?"'
    command = ["bash", "-m", "-c", script, "bash", *RUN, sys.executable, program]
    with Terminal(command) as terminal:
        terminal.wait_for("terminal True")
        terminal.type("\x03")
        terminal.wait_for(r"ended \d+\s")
    assert re.search(r"next SIGUSR1.*stopped 1\d\d.*continued.*ended 5", terminal.shown, re.S)


def test_a_missing_agent_is_named_with_its_package(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    done = run("codex", "exec")
    assert done.returncode == 127
    assert "npm install -g @openai/codex" in done.stderr


@pytest.mark.parametrize(
    ("variable", "value", "code", "cause"),
    [
        ("OPENAI_BASE_URL", "http://me:secret@127.0.0.1/v1", 2, "no password"),
        ("CLAWVM_URL", "unix:///no/such/socket", 1, "Redis"),
    ],
)
def test_a_bad_setting_stops_it_before_the_program(monkeypatch, variable, value, code, cause):
    monkeypatch.setenv(variable, value)
    done = run("echo", "started")
    assert (done.returncode, done.stdout) == (code, "")
    assert cause in done.stderr
    assert "secret" not in done.stderr


def test_remember_joins_the_runs_of_one_folder_and_no_others(upstream, tmp_path):
    script = """if True:
        import json, os, sys, urllib.request
        body = {"model": "gpt-4.1", "messages": [{"role": "user", "content": sys.argv[1]}]}
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        headers = {"Authorization": "Bearer key", "Content-Type": "application/json"}
        urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers))
    """

    def knows(folder, text, *options):
        (tmp_path / folder).mkdir(exist_ok=True)
        done = run(*options, sys.executable, "-c", script, text, cwd=tmp_path / folder)
        assert done.returncode == 0, done.stderr
        return "Wallace" in json.dumps(upstream.requests[-1].body)

    knows("shop", "The staging host is called Wallace.", "--remember")
    assert knows("shop", "What is the staging host called?", "--remember")
    assert not knows("blog", "What is the staging host called?", "--remember")
    assert not knows("shop", "What is the staging host called?")


def test_a_remembered_conversation_resumed_without_the_flag_is_erased_with_its_project(
    redis_url, namespace
):
    messages, clawvm = [], Command(redis_url, namespace)
    headers = {"x-api-key": "key", "anthropic-version": "2023-06-01"}
    headers["x-claude-code-session-id"] = "abc"
    for number, options in enumerate([["--remember"], []]):
        with running(*options, script=WAITS.replace("OPENAI", "ANTHROPIC")) as (process, base):
            messages += [ask(number), {"role": "assistant", "content": "Done."}, ask(9)]
            httpx.post(
                f"{base}/v1/messages",
                json={"model": "claude-sonnet-4-5", "max_tokens": 100, "messages": messages},
                headers=headers,
                timeout=60,
                trust_env=False,
            ).raise_for_status()
            messages.append({"role": "assistant", "content": "Done."})
            process.communicate()
    (session,) = clawvm.json("sessions")
    assert session["turns"] == 2
    clawvm("erase", "user", session["user"])
    assert clawvm.json("sessions") == []


def test_the_summary_says_why_a_request_did_not_fit():
    with running("--budget", "300") as (process, base):
        assert chat(base, [ask(1)]).status_code == 400
        said = " ".join(process.communicate()[1].split())
    assert "try a larger --budget" in said and "over the limit of 300" in said


def test_the_summary_says_that_the_provider_was_not_reached(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{free_port()}/v1")
    with running() as (process, base):
        assert chat(base, [ask(1)]).status_code == 502
        said = " ".join(process.communicate()[1].split())
    assert "A request failed." in said and "provider" in said
