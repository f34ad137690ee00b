"""Installed outside the checkout, ClawVM needs no Redis, no tokenizer cache and no network."""

import json
import shutil
import subprocess
import sys
import venv
from urllib.parse import quote

import pytest

from tests.support.paths import ROOT

BUDGET = 2_000


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def built_wheel(folder):
    # By way of the source distribution, so that a file missing from either shows.
    run(sys.executable, "-m", "build", "--outdir", folder / "dist", ROOT)
    (wheel,) = (folder / "dist").glob("*.whl")
    return wheel


def git_url(_):
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        pytest.skip("needs git and a git checkout")
    return f"clawvm @ git+file://localhost{quote(str(ROOT))}"


def without_network():
    """A command prefix that takes the network away, where the machine allows it."""
    unshare = shutil.which("unshare")
    prefix = [unshare, "--map-root-user", "--net"]
    allowed = unshare and subprocess.run([*prefix, "true"], capture_output=True).returncode == 0
    return prefix if allowed else []


def overflowing_transcript():
    messages = [{"role": "user", "content": "Read every log."}]
    for step in range(8):
        function = {"name": "read", "arguments": json.dumps({"path": f"{step}.log"})}
        call = {"id": f"call-{step}", "type": "function", "function": function}
        log = "".join(f"worker {step} finished job {job}\n" for job in range(80))
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": log})
    return [*messages, {"role": "assistant", "content": "All jobs finished."}]


@pytest.mark.parametrize("requirement", [built_wheel, git_url])
def test_replay_works_on_a_bare_machine(requirement, tmp_path):
    source = requirement(tmp_path)
    venv.create(tmp_path / "venv", symlinks=True)
    programs = tmp_path / "venv" / "bin"
    pip = [sys.executable, "-m", "pip", "--python", programs / "python"]
    run(*pip, "install", "--no-compile", source, cwd=tmp_path)
    (tmp_path / "chat.json").write_text(json.dumps(overflowing_transcript()))
    user_home = tmp_path / "user"
    user_home.mkdir()
    bare = {"PATH": str(programs), "HOME": str(user_home), "TMPDIR": str(user_home)}

    assert "--lease" in run(programs / "clawvm-worker", "--help", cwd=tmp_path, env=bare)
    agent = subprocess.run([programs / "clawvm", "run", "claude"], capture_output=True, env=bare)
    assert (agent.returncode, b"clawvm[server]" in agent.stderr) == (2, True)
    local_model = bare | {"CLAWVM_EMBEDDING_MODEL": "default"}
    worker = subprocess.run([programs / "clawvm-worker"], capture_output=True, env=local_model)
    assert (worker.returncode, b"clawvm[onnx]" in worker.stderr) == (2, True)
    replay = [programs / "clawvm", "replay", "chat.json", "--budget", str(BUDGET), "--json"]
    report = json.loads(run(*without_network(), *replay, cwd=tmp_path, env=bare))

    assert len(report["turns"]) == 9
    assert 0 < max(turn["tokens"] for turn in report["turns"]) <= BUDGET
    assert not (user_home / "data-gym-cache").exists()
    (server_log,) = user_home.rglob("server.log")
    assert "Valkey" in server_log.read_text()
