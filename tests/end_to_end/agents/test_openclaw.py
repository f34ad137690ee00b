"""`clawvm run openclaw`, with the real OpenClaw."""

import json
import re
import sqlite3
from contextlib import closing

from tests.support.agents.audit import audit
from tests.support.agents.desk import KEY
from tests.support.agents.reader import make_project
from tests.support.terminal import Terminal
from tests.support.waiting import wait_until

OPENCLAW = ["openclaw", "agent", "--local", "--session-id", "books", "--message"]


def configure(desk, model, more=""):
    make_project(desk, "AGENTS.md")
    desk.variables["OPENCLAW_NO_AUTO_UPDATE"] = "1"
    config = f"""{{
        // It is JSON5.
        update: {{checkOnStart: false}},
        agents: {{defaults: {{workspace: '{desk.project}', model: {{primary: '{model}'}}}}}},
        {more}
    }}"""
    desk.write(".openclaw/openclaw.json", config)


def test_a_task_that_outgrows_the_window_fits_and_resumes(desk, provider):
    configure(desk, "office/clerk", "models: {$include: './models.json5'}")
    model = {"id": "clerk", "name": "Clerk", "contextWindow": 40_000, "maxTokens": 4_000}
    office = {"baseUrl": "${OFFICE}/v1", "api": "openai-completions", "apiKey": "${OFFICE_KEY}"}
    desk.write(".openclaw/models.json5", {"providers": {"office": office | {"models": [model]}}})
    desk.write(".openclaw/.env", f"OFFICE={provider.url}\nOFFICE_KEY={KEY}\n")

    audit(desk, provider, OPENCLAW, OPENCLAW)

    for request in (each for task in provider.model.requests.values() for each in task):
        assert request.headers["authorization"] == f"Bearer {KEY}"
        assert request.body.get("max_completion_tokens", request.body.get("max_tokens")) == 4_000


def test_a_chat_at_a_built_in_provider_leaves_no_address_behind(desk, provider):
    office = {"baseUrl": provider.url, "api": "anthropic-messages", "apiKey": KEY}
    models = {"providers": {"office": office | {"models": [{"id": "clerk", "name": "Clerk"}]}}}
    configure(desk, "anthropic/claude-opus-5-5", f"models: {json.dumps(models)}")
    catalogue = desk.write(".openclaw/agents/main/agent/models.json", '{"providers": {}}')
    desk.variables |= {"ANTHROPIC_BASE_URL": provider.url, "ANTHROPIC_API_KEY": KEY}
    command = ["clawvm", "run", "openclaw", "chat", "--message", provider.model.assign("may", [0])]

    def kept_addresses():
        with closing(sqlite3.connect(catalogue.with_name("openclaw-agent.sqlite"))) as database:
            cached = database.execute("SELECT value_json FROM cache_entries").fetchall()
        return [
            bool(re.search("/[0-9a-f]{48}/", str(each))) for each in (cached, catalogue.read_text())
        ]

    with Terminal(command, env=desk.variables, cwd=desk.project) as terminal:
        terminal.wait_for("The may audit is over", seconds=300)
        wait_until(lambda: kept_addresses() == [True, True], "OpenClaw has made its catalogues")
        terminal.type("\x04")
        terminal.wait_for("ClawVM: 2 turns")
        assert terminal.process.wait(60) == 0

    assert kept_addresses() == [False, False]
    assert catalogue.read_text() == '{"providers": {}}'
    for request in provider.model.requests["may"]:
        assert request.headers["x-api-key"] == KEY
        # What OpenClaw itself knows of the model still holds.
        assert request.body["thinking"]
        assert request.body["max_tokens"] > 8_192
