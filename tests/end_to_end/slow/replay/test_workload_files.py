import json
import re
import subprocess
import sys

import pytest

from clawvm.replay.policies import generators
from clawvm.replay.policies.files import workload_text
from tests.support.paths import ROOT
from tests.with_redis.replay.test_replay import reading_session


@pytest.fixture
def file(tmp_path):
    return tmp_path / "load.jsonl"


def replay(file, *options, code=0):
    command = [sys.executable, "-m", "clawvm", "replay", file, *options]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (code, False), done.stderr
    return done.stderr if code else done.stdout


def test_the_documented_example_gives_the_documented_table(file):
    page = (ROOT / "docs" / "paper.md").read_text("utf-8")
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
