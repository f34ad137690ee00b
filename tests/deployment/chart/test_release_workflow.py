"""The workflow's own scripts, as far as they go without Docker, a registry or GitHub."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from tests.support.deployment.chart import container_of, render, run_tool
from tests.support.deployment.tools import ROOT, program

WORKFLOW = ROOT / ".github" / "workflows" / "release.yaml"
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


class Runner:
    """Runs steps in a copy of the checkout, with the variables that GitHub gives them."""

    def __init__(self, folder):
        self.checkout, self.temp = folder / "checkout", folder
        for name in ("clawvm", "workers", "helm"):
            shutil.copytree(ROOT / name, self.checkout / name)
        for name in ("pyproject.toml", "README.md", "CHANGELOG.md"):
            shutil.copy(ROOT / name, self.checkout)
        self._job = yaml.safe_load(WORKFLOW.read_text())["jobs"]["release"]
        self._exported = folder / "exported"
        self._exported.touch()

    def run(self, step):
        (script,) = [each["run"] for each in self._job["steps"] if each.get("id") == step]
        tools = [Path(sys.executable).parent, Path(program("helm")).parent, os.environ["PATH"]]
        given = {
            "PATH": os.pathsep.join(map(str, tools)),
            "KUBECONFIG": os.devnull,
            "GITHUB_ENV": str(self._exported),
            "GITHUB_REF_NAME": f"v{VERSION}",
            "GITHUB_REPOSITORY": "Acme/ClawVM",
            "RUNNER_TEMP": str(self.temp),
        }
        exported = dict(line.split("=", 1) for line in self._exported.read_text().splitlines())
        return subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script],
            cwd=self.checkout,
            env=os.environ | self._job["env"] | given | exported,
            capture_output=True,
            text=True,
            timeout=300,
        )


def test_actionlint_passes():
    run_tool("actionlint", str(WORKFLOW))


def test_it_builds_the_wheel_and_a_chart_that_names_the_published_image(tmp_path):
    runner = Runner(tmp_path)
    for step in ("versions", "wheel", "chart", "notes"):
        done = runner.run(step)
        assert done.returncode == 0, done.stdout + done.stderr
    dist = runner.checkout / "dist"
    listed = {line.split()[1] for line in (dist / "SHA256SUMS").read_text().splitlines()}
    assert listed == {f"clawvm-{VERSION}{end}" for end in ("-py3-none-any.whl", ".tar.gz", ".tgz")}
    objects = render({"alerts": {"enabled": True}}, chart=dist / f"clawvm-{VERSION}.tgz")
    image = container_of(objects["Deployment", "clawvm-server"])["image"]
    assert image == f"ghcr.io/acme/clawvm:{VERSION}"
    notes = (tmp_path / "notes.md").read_text()
    assert notes.strip() and f"## {VERSION}\n{notes}" in (ROOT / "CHANGELOG.md").read_text()


@pytest.mark.parametrize(
    ("file", "before", "named"),
    [
        ("pyproject.toml", '\nversion = "', "pyproject.toml"),
        ("helm/clawvm/Chart.yaml", "\nversion: ", "chart's version"),
        ("helm/clawvm/Chart.yaml", '\nappVersion: "', "chart's appVersion"),
        ("CHANGELOG.md", "\n## ", "CHANGELOG.md"),
    ],
)
def test_a_version_that_differs_from_the_tag_stops_it_by_name(tmp_path, file, before, named):
    runner = Runner(tmp_path)
    path = runner.checkout / file
    path.write_text(path.read_text().replace(before + VERSION, before + "9.9.9"))
    done = runner.run("versions")
    (error,) = done.stdout.splitlines()
    assert done.returncode and named in error and "9.9.9" in error
