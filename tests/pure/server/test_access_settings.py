"""Tokens and OIDC settings are read as people write them, and a mistake is named."""

import json
from datetime import UTC, datetime

import pytest

from clawvm import InvalidInputError
from clawvm.proxy.settings import ProxySettings
from clawvm.server.config import Config
from tests.support.service import grant, token

ENTRY = grant("a", "shop", "read")
OIDC = {"ISSUER": "https://issuer.test", "AUDIENCE": "clawvm"}


def read():
    return Config.from_environment(None, "default", ProxySettings())


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAWVM_TOKENS_FILE", str(tmp_path / "tokens.json"))
    return tmp_path / "tokens.json"


@pytest.mark.parametrize(
    "expires", ["2030-01-31", "2030-01-31T00:00:00Z", "2030-01-31t01:00:00.0+01:00"]
)
def test_an_expiry_is_a_time_or_the_start_of_a_day(monkeypatch, expires):
    monkeypatch.setenv("CLAWVM_TOKENS", json.dumps([ENTRY | {"expires": expires}]))
    assert read().grants[0].expires == datetime(2030, 1, 31, tzinfo=UTC)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_file_is_read_however_it_was_saved(file, encoding):
    text = json.dumps([ENTRY | {"name": "Zoë"}], indent=2, ensure_ascii=False)
    file.write_text(f"\n{text}\n\n", encoding, newline="\r\n")
    config = read()
    assert [(each.token, each.name) for each in config.tokens_file.current()] == [
        (token("a"), "Zoë")
    ]
    assert not config.is_open


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (None, "no such file"),
        (b"", "Invalid JSON"),
        (b'["\xe9"]', "UTF-8"),
        (token("a").encode(), "Invalid JSON"),
        ([ENTRY, ENTRY], "twice"),
        ([ENTRY | {token("a"): 1}], r"\[0\]: Extra"),
        ([ENTRY | {"name": token("a")}], "must not hold the token"),
        ([ENTRY | {"name": "a\nb"}], "printable"),
        ([ENTRY | {"expires": "2030-01-31T18:00:00"}], r"\[0\].expires"),
        ([ENTRY | {"expires": "2030-02-31"}], r"\[0\].expires"),
        ([ENTRY | {"expires": 2030}], r"\[0\].expires"),
        ([ENTRY | {"expires": token("a")}], r"\[0\].expires"),
        ([grant("fixed", "shop", "read")], "repeats a token"),
    ],
)
def test_a_bad_file_stops_the_start_and_is_not_quoted(file, monkeypatch, content, says):
    monkeypatch.setenv("CLAWVM_TOKENS", json.dumps([grant("fixed", "shop", "read")]))
    if content is not None:
        file.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    with pytest.raises(InvalidInputError, match=f"CLAWVM_TOKENS_FILE.*{says}") as raised:
        read()
    assert token("") not in str(raised.value)


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"ISSUER": "https://issuer.test"}, "needs both"),
        ({"ROLE_CLAIM": "groups"}, "needs both"),
        (OIDC | {"ISSUER": "http://issuer.test"}, "https"),
        (OIDC | {"JWKS_URL": "file:///keys.json"}, "JWKS_URL"),
        (OIDC | {"JWKS_URL": "https://me:hunter2@issuer.test"}, "password"),
        (OIDC | {"NAMESPACE": "shop", "NAMESPACE_CLAIM": "org"}, "not both"),
        (OIDC | {"ROLES": '{"ops": "root"}'}, "ROLES.ops"),
        (OIDC | {"ROLES": '["admin"]'}, "JSON object"),
    ],
)
def test_a_bad_oidc_setting_stops_the_start(monkeypatch, settings, says):
    for name, value in settings.items():
        monkeypatch.setenv(f"CLAWVM_OIDC_{name}", value)
    with pytest.raises(InvalidInputError, match=says) as raised:
        read()
    assert "hunter2" not in str(raised.value)


def test_blank_variables_are_as_good_as_none(monkeypatch):
    for name in ("TOKENS_FILE", "OIDC_ISSUER", "OIDC_ROLES"):
        monkeypatch.setenv(f"CLAWVM_{name}", "")
    assert read().is_open


def test_any_jwt_is_masked():
    said = "Bearer%20eyJhbGciOiJub25lIn0.eyJzdWIiOiJhIn0.c2ln-_ and eyJust a word"
    assert Config().redact(said) == "Bearer%20*** and eyJust a word"
