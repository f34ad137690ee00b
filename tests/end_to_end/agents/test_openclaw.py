"""`clawvm run openclaw`, with the real OpenClaw."""

from tests.support.agents.audit import audit
from tests.support.agents.desk import KEY
from tests.support.agents.reader import make_project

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


def test_a_built_in_provider_needs_only_its_key(desk, provider):
    configure(desk, "anthropic/claude-opus-5-5")
    desk.variables |= {"ANTHROPIC_BASE_URL": provider.url, "ANTHROPIC_API_KEY": KEY}

    ran = desk.run("clawvm", "run", *OPENCLAW, provider.model.assign("spring", [0]))

    assert ran.code == 0, ran.stderr
    assert "ClawVM: 2 turns" in ran.stderr
    for request in provider.model.requests["spring"]:
        assert request.headers["x-api-key"] == KEY
        # What OpenClaw's catalogue says of the model still holds.
        assert request.body["thinking"]
        assert request.body["max_tokens"] > 8_192
