"""`clawvm run codex`, with the real Codex."""

from tests.support.agents.audit import audit
from tests.support.agents.desk import KEY
from tests.support.agents.reader import make_project

OFFLINE = """
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
"""
CODEX = ["codex", "exec", "--sandbox", "read-only"]


def test_a_long_task_fits_and_resumes_at_a_provider_of_the_users(desk, provider):
    make_project(desk, "AGENTS.md")
    config = f"""
        model_provider = "office"
        model_auto_compact_token_limit = 15000
        {OFFLINE}
        [model_providers.office]
        name = "Office"
        base_url = "{provider.url}/v1"
        env_key = "OFFICE_KEY"
        env_http_headers = {{ X-Team = "TEAM" }}
    """
    desk.write(".codex/config.toml", config)
    desk.variables |= {"OFFICE_KEY": KEY, "TEAM": "a"}
    # A subcommand's own -c must not displace ours.
    start = [*CODEX, "-c", "model_reasoning_effort=high"]

    audit(desk, provider, start, [*start, "resume", "--last"])

    for request in provider.model.requests["spring"]:
        assert request.headers["authorization"] == f"Bearer {KEY}"
        assert request.headers["x-team"] == "a"
        assert request.body["reasoning"]["effort"] == "high"


def test_a_conversation_begun_without_clawvm_resumes_with_the_stored_key(desk, provider):
    make_project(desk, "AGENTS.md")
    desk.write(".codex/config.toml", f'openai_base_url = "{provider.url}/v1"\n{OFFLINE}')
    desk.write(".codex/auth.json", {"auth_mode": "apikey", "OPENAI_API_KEY": KEY})
    reader = provider.model
    earlier = reader.assign("spring", [])
    assert desk.run(*CODEX, earlier).code == 0

    ran = desk.run("clawvm", "run", *CODEX, "resume", "--last", reader.assign("autumn", [0]))

    assert ran.code == 0, ran.stderr
    assert "ClawVM: 2 turns in 1 session." in ran.stderr
    for request in reader.requests["autumn"]:
        assert request.headers["authorization"] == f"Bearer {KEY}"
        assert earlier in request.raw.decode()
