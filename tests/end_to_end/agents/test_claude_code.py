"""`clawvm run claude`, with the real Claude Code."""

import json
import re

from tests.support.agents.audit import audit
from tests.support.agents.desk import KEY
from tests.support.agents.reader import make_project

OFFLINE = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}


def test_a_long_task_fits_and_resumes_after_its_login_is_renewed(desk, provider):
    make_project(desk, "CLAUDE.md")
    # Claude Code lets this file win over the shell's variables.
    desk.write(".claude/settings.json", {"env": {"ANTHROPIC_BASE_URL": provider.url, **OFFLINE}})
    desk.variables["CLAUDE_CODE_OAUTH_TOKEN"] = KEY
    own = '{"permissions": {"allow": ["Read"]}, "env": {"ANTHROPIC_CUSTOM_HEADERS": "X-Team: a"}}'
    claude = ["claude", "--settings", own, "--print"]

    def renew():
        desk.variables["CLAUDE_CODE_OAUTH_TOKEN"] = f"{KEY}-2"

    audit(desk, provider, claude, [*claude, "--continue"], renew)

    spring, autumn = provider.model.requests.values()
    assert {each.headers["authorization"] for each in spring} == {f"Bearer {KEY}"}
    assert {each.headers["authorization"] for each in autumn} == {f"Bearer {KEY}-2"}
    assert {each.headers["x-team"] for each in spring} == {"a"}


def test_its_failure_is_the_exit_code(desk, provider):
    desk.variables |= {"ANTHROPIC_BASE_URL": provider.url, "ANTHROPIC_API_KEY": KEY, **OFFLINE}
    ran = desk.run("clawvm", "run", "claude", "--no-such-option")
    assert ran.code == 1
    assert "--no-such-option" in ran.stderr
    assert "ClawVM fitted no requests." in ran.stderr


def test_a_remembered_conversation_resumes_without_the_flag_and_is_forgotten(desk, provider):
    desk.variables |= {"ANTHROPIC_BASE_URL": provider.url, "ANTHROPIC_API_KEY": KEY, **OFFLINE}
    provider.model = lambda request: "Noted."
    first = desk.run("clawvm", "run", "--remember", "claude", "--print", "The host is Wallace.")
    resumed = desk.run("clawvm", "run", "claude", "--continue", "--print", "Thank you.")
    assert (first.code, resumed.code) == (0, 0), (first, resumed)

    project = re.search(r"project-\w+", first.stderr)[0]
    assert desk.run("clawvm", "erase", "user", project).code == 0
    assert json.loads(desk.run("clawvm", "sessions", "--json").stdout) == []


def test_the_summary_explains_a_budget_that_is_too_small(desk, provider):
    desk.variables |= {"ANTHROPIC_BASE_URL": provider.url, "ANTHROPIC_API_KEY": KEY, **OFFLINE}
    ran = desk.run("clawvm", "run", "--budget", "2000", "claude", "--print", "Hello.")
    assert "over the limit of 2,000" in " ".join(ran.stderr.split())
