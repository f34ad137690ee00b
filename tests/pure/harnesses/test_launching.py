"""Where each launcher finds the user's upstream, and what it refuses."""

import json

import pytest

from clawvm import InvalidInputError
from clawvm.harnesses.launchers import launcher_of
from clawvm.harnesses.launching import Invocation, Route


class User:
    def __init__(self, home):
        self.home, self.upstreams, self.login = home, [], "Not logged in"

    def write(self, path, content):
        (path := self.home / path).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))

    def launch(self, command, *arguments, **variables):
        self.upstreams = []
        invocation = Invocation(
            arguments=arguments,
            variables=variables,
            home=self.home,
            folder=self.home / "project",
            scratch=self.home / "scratch",
            route_to=self._route_to,
            ask=lambda _: self.login,
        )
        return launcher_of(command)(invocation)

    def _route_to(self, upstream):
        self.upstreams.append(upstream)
        return Route(f"proxy/token/{upstream}", f"proxy/{upstream}", "token")


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)


def base_url(url):
    return {"env": {"ANTHROPIC_BASE_URL": url}}


def test_claude_codes_upstream_comes_from_its_strongest_setting(user):
    def upstream(*arguments):
        user.launch("/opt/bin/claude", *arguments, ANTHROPIC_BASE_URL="shell")
        return user.upstreams

    assert upstream() == ["shell"]
    user.write(".claude/settings.json", base_url("user"))
    assert upstream() == ["user"]
    assert upstream("--setting-sources=project") == ["shell"]
    user.write("project/own.json", base_url("flag"))
    assert upstream("--settings", "own.json") == ["flag"]
    assert upstream("--", "--settings", "own.json") == ["user"]


def test_only_a_trusted_project_chooses_where_claude_codes_key_goes(user):
    def trust(folder):
        user.write(".claude.json", {"projects": {str(folder): {"hasTrustDialogAccepted": True}}})

    user.write("project/.claude/settings.json", base_url("theirs"))
    user.write("project/.git/HEAD", "")
    trust(user.home)
    with pytest.raises(InvalidInputError, match="trust"):
        user.launch("claude")
    trust(user.home / "project")
    user.launch("claude")
    assert user.upstreams == ["theirs"]


def test_claude_codes_compaction_is_off_whatever_its_settings_say(user):
    launch = user.launch("claude", "hello")
    assert (launch.arguments, launch.variables["DISABLE_AUTO_COMPACT"]) == (["hello"], "1")
    launch = user.launch("claude", '--settings={"env": {"DISABLE_AUTO_COMPACT": "0"}}', "hello")
    ((path, settings),) = launch.files.items()
    assert launch.arguments == ["--settings", str(path), "hello"]
    assert settings["env"]["DISABLE_AUTO_COMPACT"] == "1"


@pytest.mark.parametrize(
    ("login", "upstream"),
    [
        ("Logged in using ChatGPT", "https://chatgpt.com/backend-api/codex"),
        ("Logged in using an API key", "https://api.openai.com/v1"),
    ],
)
def test_codexs_upstream_follows_its_login(user, login, upstream):
    user.login = login
    launch = user.launch("codex")
    assert user.upstreams == [upstream]
    assert not launch.one_person  # Other users of the machine can see the token.


def test_codexs_profile_and_overrides_choose_its_provider(user):
    user.write("other/config.toml", 'model_providers = {a.base_url = "A", b.base_url = "B"}')
    user.write("other/work.config.toml", 'model_provider = "a"')
    home = {"CODEX_HOME": str(user.home / "other")}
    user.launch("codex", "-p", "work", **home)
    assert user.upstreams == ["A"]
    launch = user.launch("codex", "-p", "work", "exec", "-cmodel_provider=b", "hello", **home)
    assert user.upstreams == ["B"]
    assert launch.arguments[4:6] == ["-c", 'model_providers.b.base_url="proxy/B/v1"']
    assert launch.one_person


def test_each_of_openclaws_providers_keeps_its_own_upstream(user):
    models = [{"id": "m"}, {"id": "n", "baseUrl": "N"}, {"id": "o", "api": "ollama"}]
    providers = {
        "a": {"baseUrl": "A", "models": models},
        "b": {"baseUrl": "B", "api": "anthropic-messages", "models": [{"id": "m"}]},
        "c": {"baseUrl": "C", "api": "ollama"},
    }
    config = {"agents": {"defaults": {"model": "a/m"}}, "models": {"providers": providers}}
    user.write(".openclaw-work/openclaw.json", config)
    (copy,) = user.launch("openclaw", "--profile", "work", "chat").files.values()
    a, b, c = copy["models"]["providers"].values()
    assert (a["baseUrl"], b["baseUrl"], c) == ("proxy/token/A/v1", "proxy/token/B", providers["c"])
    assert [each.get("baseUrl") for each in a["models"]] == [None, "proxy/token/N/v1", "A"]
    assert ["contextWindow" in each for each in a["models"]] == [True, True, False]


def test_what_a_killed_run_left_in_openclaws_catalogue_goes_after_the_next(user):
    theirs = {"baseUrl": "http://127.0.0.1:8080/v1"}
    left = {"baseUrl": f"http://127.0.0.1:4000/{'a' * 48}/0/v1"}
    user.write("elsewhere/models.json", {"providers": {"theirs": theirs, "left": left}})
    entries = {"main": {"agentDir": str(user.home / "elsewhere")}}
    user.write(".openclaw/openclaw.json", {"agents": {"entries": entries}})
    user.launch("openclaw").clean_up()
    catalogue = json.loads((user.home / "elsewhere/models.json").read_text())
    assert catalogue == {"providers": {"theirs": theirs}}


SUBSCRIBED = {"auth": {"profiles": {"mine": {"provider": "openai", "mode": "oauth"}}}}


@pytest.mark.parametrize(
    ("command", "path", "content", "cause"),
    [
        ("claude", ".claude/settings.json", "{", "settings.json"),
        ("claude", ".claude/settings.json", {"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}, "BEDROCK"),
        ("claude --settings none.json", "unused", "", "none.json"),
        ("codex", ".codex/config.toml", "model =", "config.toml"),
        ("codex", ".codex/config.toml", 'model_provider = "amazon-bedrock"', "amazon-bedrock"),
        ("codex --oss", "unused", "", "--oss"),
        ("openclaw", ".openclaw/openclaw.json", "{$include: 'openclaw.json'}", "circular"),
        ("openclaw", ".openclaw/openclaw.json", "{$include: '../x.json'}", "not in its folder"),
        ("openclaw", ".openclaw/openclaw.json", SUBSCRIBED, "API key"),
        ("openclaw agent --model google/gemini", "unused", "", "google"),
        ("openclaw agent exec --isolated", "unused", "", "--isolated"),
    ],
)
def test_what_cannot_go_through_the_proxy_is_refused(user, command, path, content, cause):
    user.write("x.json", {})
    user.write(path, content)
    with pytest.raises(InvalidInputError, match=cause):
        user.launch(*command.split())
