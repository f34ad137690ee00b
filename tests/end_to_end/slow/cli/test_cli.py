import json
import os
import shlex
import subprocess
import sys
from importlib.metadata import version

import pytest

from clawvm import Fault
from clawvm.cli.chart import HEIGHT, token_chart
from clawvm.cli.replay_view import print_report
from clawvm.engine.inspection import Inspector
from clawvm.replay.cost import RequestSize, total_usage
from clawvm.replay.report import Report
from clawvm.replay.runner import ReplayedTurn, replay
from tests.with_redis.replay.test_replay import reading_session

COMMAND = [sys.executable, "-m", "clawvm"]
TRANSCRIPT = reading_session(20)


@pytest.fixture
def clawvm(redis_url, namespace, monkeypatch):
    monkeypatch.setenv("CLAWVM_URL", redis_url)
    monkeypatch.setenv("CLAWVM_NAMESPACE", namespace)
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def clawvm(*arguments, code=0):
        done = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True)
        assert (done.returncode, "Traceback" in done.stderr) == (code, False), done.stderr
        return done

    return clawvm


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "chat.json"
    path.write_text(json.dumps({"messages": TRANSCRIPT.messages, "tools": TRANSCRIPT.tools}))
    return path


@pytest.fixture
def turns(vm):
    """The turns of a stored session named s."""
    return list(replay(TRANSCRIPT, vm.session("s", budget=3000)))


def turn(number, tokens, repack=None, faults=()):
    return ReplayedTurn(
        turn=number,
        messages=number,
        tokens=tokens,
        cached_tokens=0,
        repack=repack,
        cache_break=repack,
        faults=faults,
    )


def test_replay_reports_json_and_stores_the_file_in_a_fresh_session(clawvm, file, vm):
    done = clawvm("replay", file, "--budget", "3000", "--json")
    report, usage = json.loads(done.stdout), json.loads(done.stdout)["usage"]
    assert "20 turns" in done.stderr
    assert vm.session(report["session"]).history() == TRANSCRIPT.messages
    assert usage["clawvm"]["tokens"] == sum(turn["tokens"] for turn in report["turns"])
    assert usage["clawvm"]["peak_tokens"] <= 3000 < usage["everything"]["peak_tokens"]
    assert usage["clawvm"]["cost"] < usage["truncation"]["cost"]
    paged_out = [page["page"] for page in report["paged_out"]]
    assert "m3" in paged_out
    assert not {"system", "m1", "m39", "m41"} & set(paged_out)
    assert json.loads(clawvm("replay", file, "--json").stdout)["session"] != report["session"]


@pytest.mark.parametrize("session", ["it's $HOME; [bold]:smile:", "--dashed"])
def test_the_commands_that_replay_suggests_work_as_printed(clawvm, file, namespace, session):
    options = ["--budget", "3000", f"--session={session}", "--namespace", f"{namespace} b"]
    output = clawvm("replay", file, *options).stdout
    for section in ("Tokens per turn", "Repacks", "Paged out", "Faults", "plain truncation"):
        assert section in output
    suggested = [shlex.split(line) for line in output.splitlines() if line.startswith("  clawvm")]
    assert [words[1] for words in suggested] == ["explain", "pages", "log", "serve"]
    assert suggested[-1] == shlex.split(output.splitlines()[-1])
    for words in suggested[:-1]:
        assert "m1" in clawvm(*words[1:]).stdout


def test_replay_of_a_transcript_with_no_reply_says_so(clawvm, file):
    file.write_text('{"role": "user", "content": "Hello?"}')
    assert "nothing was sent" in clawvm("replay", file).stdout


def test_a_malformed_file_exits_with_2_and_stores_nothing(clawvm, file, vm):
    file.write_text("\n".join(map(json.dumps, [*TRANSCRIPT.messages, {"role": "narrator"}])))
    done = clawvm("replay", file, "--json", code=2)
    assert (done.stdout, "chat.json, line 43" in done.stderr) == ("", True)
    assert Inspector(vm.engine).sessions() == []


def test_floors_that_cannot_fit_exit_with_1_and_name_the_pages(clawvm, file):
    error = clawvm("replay", file, "--budget", "20", code=1).stderr
    assert "tools" in error
    assert "stopped after 2" in error


def test_an_unreachable_store_exits_with_1(clawvm, tmp_path):
    assert "Error" in clawvm("sessions", "--url", f"unix://{tmp_path}/none", code=1).stderr


@pytest.mark.parametrize(
    "arguments", ["pages absent", "log absent --json", "explain s --turn 21", "explain s --turn 0"]
)
def test_an_unknown_session_or_turn_exits_with_2(clawvm, turns, arguments):
    assert clawvm(*arguments.split(), code=2).stdout == ""


def test_every_report_has_a_json_form(clawvm, turns):
    def report(*arguments):
        return json.loads(clawvm(*arguments, "--json").stdout)

    assert [(row["session"], row["turns"]) for row in report("sessions")] == [("s", 20)]
    assert {row["page"] for row in report("pages", "s")} >= {"system", "tools", "m1", "m41"}
    logged = [event["tokens"] for event in report("log", "s") if event["event"] == "turn_taken"]
    assert logged == [turn.tokens for turn in turns]
    assert report("explain", "s", "--turn", "3")["tokens"] == turns[2].tokens
    assert report("explain", "s")["turn"] == 20


def test_log_and_explain_show_a_repack_and_the_reason_for_each_page(clawvm, turns, vm):
    repack = next(turn for turn in turns if turn.repack)
    vm.session("s").reset()
    log = clawvm("log", "s").stdout
    assert f"turn {repack.turn}, {repack.tokens:,} of 3,000 tokens" in log
    assert log.split()[-3:] == ["reset", "through:", "41"]
    lines = clawvm("explain", "s", "--turn", str(repack.turn)).stdout.splitlines()
    assert f"Repack: {repack.repack}" in lines[1]
    assert [line.split()[-2:] for line in lines if line.startswith("m1 ")] == [["full", "ask"]]


def test_markup_and_escape_sequences_are_shown_as_text(clawvm, file):
    hostile = "[/red]\x1b]0;title\x07\u202e\n"
    shown = r"[/red]\x1b]0;title\x07\u202e\n"
    path = file.with_name("\x1b[2J.json")
    path.write_text(file.read_text().replace('"read"', json.dumps(hostile)))
    replayed = clawvm("replay", path, "--budget", "3000", "--session", hostile)
    assert r"\x1b[2J.json" in replayed.stderr
    assert r"\x1b[2J" in clawvm("replay", "\x1b[2J", code=2).stderr
    outputs = [clawvm(command, hostile).stdout for command in ("pages", "log", "explain")]
    for output in [replayed.stdout, clawvm("sessions").stdout, *outputs]:
        assert shown in output
        assert "\x1b" not in output


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_closed_pipe_is_quiet(clawvm, turns, options):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        done = subprocess.run([*COMMAND, "log", "s", *options], stdout=pipe, stderr=subprocess.PIPE)
    assert done.stderr == b""


def test_version(clawvm):
    assert clawvm("--version").stdout == f"clawvm {version('clawvm')}\n"


@pytest.mark.parametrize("count", [1, 7, 60, 500, 20_000])
def test_the_chart_keeps_its_size_and_loses_no_peak_or_repack(count):
    turns = [turn(number, 100) for number in range(1, count)] + [turn(count, 1000, "overflow")]
    lines = token_chart(turns, budget=1000, width=80).plain.splitlines()
    assert len(lines) == HEIGHT + 4
    assert max(map(len, lines)) <= 80
    assert 1 <= lines[1].count("█") <= 3
    assert lines[1].index("█") == lines[-2].index("▲")


def test_faults_are_listed_by_kind_with_their_turns(capsys):
    faults = (Fault("refetch", "m3", "evicted"),)
    turns = [turn(1, 10), turn(2, 10, faults=faults), turn(3, 10, faults=faults)]
    usage = {"clawvm": total_usage([RequestSize(10, 0)], 100)}
    print_report(
        Report(session="s", budget=100, messages=6, turns=turns, paged_out=[], usage=usage)
    )
    assert "Faults: 2\n  refetch: 2, at turns 2, 3\n" in capsys.readouterr().out
