import json
import re
import subprocess
import sys

import pytest

from clawvm import InvalidInputError
from clawvm.replay.policies import generators
from clawvm.replay.policies.files import read_workload, workload_text
from tests.support.paths import ROOT
from tests.with_redis.replay.test_replay import reading_session

HEADER = '{"workload": "w"}'
PAGE = '{"page": "a", "type": "evidence", "tokens": {"pointer": 1, "full": 9}}'


@pytest.fixture
def file(tmp_path):
    return tmp_path / "load.jsonl"


def replay(file, *options, code=0):
    command = [sys.executable, "-m", "clawvm", "replay", file, *options]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (code, False), done.stderr
    return done.stderr if code else done.stdout


@pytest.mark.parametrize("generate", [*generators.FAMILIES, *generators.ADVERSARIAL])
def test_a_saved_workload_reads_back_even_from_windows(file, generate):
    file.write_text(workload_text(generate(0)), "utf-16", newline="\r\n")
    assert read_workload(file) == generate(0)


@pytest.mark.parametrize(
    ("lines", "error"),
    [
        ([f"[{HEADER}, {PAGE}]"], "line 1: a workload is JSON Lines"),
        ([PAGE], "line 1: workload: missing"),
        (['{"workload": "w", "budget": 0}'], "line 1: budget: "),
        ([HEADER, PAGE], "line 2: the workload has no turns"),
        ([HEADER, "[]"], "line 2: expected an object"),
        ([HEADER, "", PAGE.replace("evidence", "fact")], "line 3: type: "),
        ([HEADER, PAGE.replace("9", '"9"')], "line 2: tokens.full: "),
        ([HEADER, PAGE.replace("9", "0")], 'line 2: tokens: "pointer" is larger'),
        ([HEADER, PAGE.replace("full", "compressed")], "line 2: tokens: needs"),
        ([HEADER, PAGE.replace("}}", '}, "floor": "structured"}')], "line 2: floor: "),
        ([HEADER, PAGE, PAGE], "line 3: page: "),
        ([HEADER, PAGE, '{"demands": {}}'], "line 3: demands: unknown field"),
        ([HEADER, PAGE, '{"demand": {"a": "all"}}'], "line 3: demand.a: "),
        ([HEADER, PAGE, '{"repeat": ["b"]}'], "line 3: repeat: no page"),
        ([HEADER, PAGE, '{"write": ["a"]}', '{"new": ["a"]}'], "line 3: write: .* before"),
        ([HEADER, PAGE, '{"new": ["a"]}', '{"new": ["a"]}'], "line 4: new: .* already"),
        ([HEADER, PAGE.replace("}}", '}, "session": "s"}'), '{"new": ["a"]}'], "line 3: new: "),
    ],
)
def test_an_error_names_the_line_and_field(file, lines, error):
    file.write_text("\n".join(lines))
    with pytest.raises(InvalidInputError, match=f"load.jsonl, {error}"):
        read_workload(file)


def test_the_documented_example_gives_the_documented_table(file):
    page = (ROOT / "docs" / "workloads.md").read_text("utf-8")
    example, table = re.findall(r"^```(?:jsonl|text)\n(.*?)^```", page, re.M | re.S)
    file.write_text(example)
    assert table in replay(file, "--policy", "retrieval", "--policy", "clawvm")
    assert table in replay(file, "--policy", "retrieval", "clawvm")


def test_the_command_reports_a_shortfall(file):
    file.write_text(workload_text(generators.starvation()))
    assert "up to 20 tokens over" in replay(file, "--policy", "clawvm")


def test_the_command_takes_a_transcript(file):
    file.write_text(json.dumps(reading_session(5).messages))
    report = json.loads(replay(file, "--policy", "all", "--budget", "900", "--json"))
    assert (report["turns"], report["budget"], len(report["policies"])) == (5, 900, 6)


@pytest.mark.parametrize(
    ("options", "error"),
    [(["--policy", "fifo"], "Choose from retrieval"), ([], "replay it with --policy")],
)
def test_the_command_explains_a_wrong_or_missing_policy(file, options, error):
    file.write_text(workload_text(generators.starvation()))
    assert error in replay(file, *options, code=2)
