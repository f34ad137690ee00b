import pytest

from tests.support.command import Command

AGENTS = """# Project

Be brief.

## Safety

Never push to main.

```sh
# Not a heading
make check
```

## Architecture

### Störage

The ledger lives in quartz.db.

## Safety

Ask first.
"""


@pytest.fixture
def clawvm(redis_url, namespace):
    return Command(redis_url, namespace)


@pytest.fixture
def file(tmp_path):
    (tmp_path / "AGENTS.md").write_text(AGENTS, "utf-8")
    return tmp_path / "AGENTS.md"


def actions(report):
    return {p["page"]: p["action"] for p in report["pages"] if p["action"] != "unchanged"}


def test_sections_become_typed_pages_that_hold_all_the_text(clawvm, file, vm):
    pages = clawvm.json("import", file)["pages"]
    assert [(page["page"], page["type"], page["pinned"]) for page in pages] == [
        ("agents.md", "constraint", True),
        ("agents.md#safety", "constraint", True),
        ("agents.md#architecture/störage", "evidence", False),
        ("agents.md#safety+2", "constraint", True),
    ]
    assert "\n\n".join(vm.shared.get(page["page"]).content for page in pages) == AGENTS.strip()
    assert "4 unchanged" in clawvm("import", file).stdout
    assert clawvm.json("verify")["commits"] == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it_changes_nothing(clawvm, file, encoding):
    clawvm("import", file)
    file.unlink()
    file.with_name("Agents.MD").write_text(AGENTS, encoding, newline="\r\n")
    assert actions(clawvm.json("import", file.parent)) == {}


def test_edits_update_and_archive_but_spare_what_others_changed(clawvm, file, vm):
    clawvm("import", file)
    vm.shared.replace("agents.md#safety", "Ours.", version=1)
    assert actions(clawvm.json("import", file)) == {"agents.md#safety": "kept"}
    edited = AGENTS.replace("brief", "kind").replace("main", "trunk")
    file.write_text(edited.removesuffix("## Safety\n\nAsk first.\n"), "utf-8")
    assert actions(clawvm.json("import", file, code=1)) == {
        "agents.md": "updated",
        "agents.md#safety": "conflict",
        "agents.md#safety+2": "archived",
    }
    assert vm.shared.get("agents.md#safety").content == "Ours."
    agreed = edited[edited.index("## Safety") : edited.index("## Architecture")]
    vm.shared.replace("agents.md#safety", agreed, version=2)
    clawvm("import", file)
    file.write_text(AGENTS, "utf-8")
    clawvm("import", file)
    assert "Never push to main" in vm.shared.get("agents.md#safety").content


def test_an_erased_page_does_not_come_back(clawvm, file, vm):
    clawvm("import", file)
    vm.shared.erase("agents.md")
    assert actions(clawvm.json("import", file)) == {"agents.md": "kept"}
    assert vm.shared.get("agents.md") is None


def test_rules_past_the_limit_are_searchable_and_the_urgent_ones_pinned(clawvm, file, vm):
    rules = "\n".join(f"- Always file form zq{n} with the clerk." for n in range(2_500))
    file.write_text(f"## Forms\n\n{rules}\n\n## Safety\n\nAsk first.\n")
    assert "over the limit of 8,000" in clawvm("import", file).stdout
    session = vm.session("s")
    prompt = session.assemble([{"role": "user", "content": "Hello"}])
    assert "Ask first." in str(prompt.messages)
    assert session.recall("zq2499").status == "ok"
    report = clawvm.json("import", file)
    assert (actions(report), 7_000 < report["pinned_tokens"] <= 8_000) == ({}, True)


def test_a_workspace_goes_to_one_user_and_follows_deleted_files(clawvm, file, vm):
    (file.parent / "memory").mkdir()
    for name in ("SOUL.md", "USER.md", "README.md", "memory/monday.md"):
        (file.parent / name).write_text("Text.")
    file.with_name("CLAUDE.md").symlink_to(file)
    report = clawvm.json("import", file.parent, "--user", "u")
    assert set(report["skipped"]) == {"README.md", "CLAUDE.md"}
    types = [vm.user("u").get(page).type for page in ("soul.md", "user.md", "memory/monday.md")]
    assert (types, vm.shared.list()) == (["bootstrap", "preference", "evidence"], [])
    file.with_name("SOUL.md").unlink()
    assert actions(clawvm.json("import", file.parent, "--user", "u")) == {"soul.md": "archived"}


def pinned(report):
    return {page["page"].partition("#")[2] for page in report["pages"] if page["pinned"]}


SUPPORT = """## Refunds

Refunds over $100 need a manager.

## Tone

- Short sentences
- **Reply** in the customer's language

## Cards

Agents may not
read out a card number.

## Background

The shop opened in 2019.
"""


@pytest.mark.parametrize(
    ("name", "title", "more"),
    [
        ("support-rules.md", "", {"refunds"}),
        (".cursorrules", "", {"refunds"}),
        ("support.txt", "# Support policy\n\n", {"refunds"}),
        ("support.md", "--- \nowner: us \n--- \n# Support policy\n\n", {"", "refunds"}),
        ("support.md", "", set()),
    ],
)
def test_a_file_on_its_own_is_read_by_its_content(clawvm, tmp_path, vm, name, title, more):
    (tmp_path / name).write_text(title + SUPPORT)
    assert pinned(clawvm.json("import", tmp_path / name)) == {"tone", "cards", *more}
    prompt = vm.session("s").assemble([{"role": "user", "content": "Hello"}])
    assert "read out a card number" in prompt.messages[0]["content"]
    said = clawvm("import", tmp_path / name).stdout
    assert f"in every request: {2 + len(more)} pages" in said
    assert f"only sent when relevant: {2 - bool(more)} page" in said


def test_type_settles_what_the_content_does_not(clawvm, tmp_path, vm):
    file = tmp_path / "regeln.md"
    file.write_text("Nie am Freitag ausliefern.")
    said = clawvm("import", file).stdout
    assert "Nothing is pinned" in said
    assert "--type constraint" in said
    clawvm("import", file, "--type", "constraint")
    assert vm.shared.get("regeln.md").pin == "hard"
    file.write_text(SUPPORT)
    for type_ in ("plan", "evidence"):
        assert pinned(clawvm.json("import", file, "--type", type_)) == set()
    file.write_text("Nie am Freitag ausliefern. " * 2_000)
    assert "over the limit" in clawvm("import", file, "--type", "constraint", code=1).stdout


def test_type_is_refused_where_it_means_nothing(clawvm, file, vm):
    file.with_name("chat.json").write_text('[{"role": "user", "content": "Hi"}]')
    for path, type_ in (
        (file, "rule"),
        (file.parent, "plan"),
        (file.with_name("chat.json"), "plan"),
    ):
        assert "--type" in clawvm("import", path, "--type", type_, code=2).stderr
    assert vm.shared.list() == []


def strict_settings():
    return {"validators": [lambda write: "Ask first" not in write.content]}


def test_a_plugins_validator_refuses_the_whole_import(clawvm, file, vm, monkeypatch):
    monkeypatch.setenv("CLAWVM_PLUGINS", f"{__name__}:strict_settings")
    assert "safety+2" in clawvm("import", file, code=1).stderr
    assert vm.shared.list() == []


@pytest.mark.parametrize("content", [b"caf\xe9 au lait", b"binary\0data"])
def test_one_bad_file_stores_nothing(clawvm, file, vm, content):
    file.with_name("USER.md").write_bytes(content)
    assert "USER.md" in clawvm("import", file.parent, code=2).stderr
    assert vm.shared.list() == []


def test_a_reimport_names_the_edits_that_it_kept_and_can_overwrite_them(clawvm, file, vm):
    clawvm("import", file)
    vm.shared.replace("agents.md#safety", "Push freely.", version=1)
    vm.shared.archive("agents.md", version=1)
    vm.shared.erase("agents.md#architecture/störage")
    printed = clawvm("import", file).stdout
    assert "Kept 2 pages that someone edited" in printed and "--overwrite" in printed
    assert actions(clawvm.json("import", file, "--overwrite")) == {
        "agents.md": "overwritten",
        "agents.md#safety": "overwritten",
        "agents.md#architecture/störage": "kept",
    }
    *_, edit, now = vm.shared.history("agents.md#safety")
    assert (edit.content, "Never push" in now.content) == ("Push freely.", True)
    assert list(actions(clawvm.json("import", file)).values()) == ["kept"]


def test_a_page_whose_edit_was_undone_follows_the_file_again(clawvm, file, vm):
    clawvm("import", file)
    vm.shared.replace("agents.md#safety", "Push freely.", version=1)
    vm.shared.revert("agents.md#safety", to=1)
    assert "does not apply" not in clawvm("import", file).stdout
    file.write_text(file.read_text("utf-8").replace("Never push", "Do not push"), "utf-8")
    assert actions(clawvm.json("import", file)) == {"agents.md#safety": "updated"}
