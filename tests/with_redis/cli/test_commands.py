"""`clawvm replay` and `clawvm import` on logs."""

import json

import pytest

from clawvm.engine.inspection import Inspector
from clawvm.harnesses.transcripts import read_transcript
from tests.end_to_end.slow.test_examples import run_example
from tests.pure.harnesses.test_files import LOGS
from tests.support.log_writers import ClaudeLog, call, result, save, text


def compacted_log():
    """Four names are read. One is in the summary, one is read again, one guessed, one not used."""
    log = ClaudeLog()
    log.user("Use tabs.\x1b[2J")
    log.read("a", "name_summed name_reread name_guessed name_unused " + "filler " * 500)
    log.compact("We saw name_summed.")
    log.read("b", "name_reread name_new")
    log.user("Edit.")
    log.read("c", "Done.", names="name_summed name_reread name_guessed name_new")
    log.read("d", "Done.", names="name_guessed")
    return log


def test_a_log_reports_what_its_compaction_dropped_that_was_needed_later(clawvm, tmp_path):
    path = save(tmp_path / "log.jsonl", [*compacted_log(), {"type": "holo\x1bgram"}])
    report = clawvm.json("replay", path)
    (compaction,) = report["compactions"]
    assert (compaction["line"], compaction["turn"]) == (4, 2)
    assert compaction["tokens_after"] < 20 < 500 < compaction["tokens_before"]
    assert [tuple(fact.values()) for fact in compaction["dropped"]] == [
        ("identifiers", "name_guessed", 3, False, True),
        ("identifiers", "name_reread", 3, True, True),
        ("messages", "Use tabs.\x1b[2J", 3, False, True),
    ]
    assert report["facts"] == {
        "identifiers": {"needed": 5, "harness": 4, "clawvm": 5},
        "lines": {"needed": 0, "harness": 0, "clawvm": 0},
        "messages": {"needed": 2, "harness": 0, "clawvm": 2},
    }
    assert report["usage"]["harness"]["tokens"] < report["usage"]["everything"]["tokens"] - 1500

    output = clawvm("replay", path).stdout
    for expected in ("as recorded", "2 names, 1 user message", r"1 unknown record: holo\x1bgram 1"):
        assert expected in output
    assert "\x1b" not in output


@pytest.mark.parametrize("harness", LOGS)
def test_each_kind_of_log_replays_imports_and_plays_under_a_policy(clawvm, vm, tmp_path, harness):
    path = save(tmp_path / "log.jsonl", LOGS[harness])
    transcript = read_transcript(path)
    for command in ("replay", "import"):
        session = clawvm.json(command, path)["session"]
        assert vm.session(session, format=transcript.format).history() == transcript.messages
    assert clawvm.json("replay", path, "--policy", "clawvm")["turns"] == 2


def test_a_folder_is_reported_by_session_and_in_total_despite_a_bad_file(clawvm, vm, tmp_path):
    save(tmp_path / "project/a.jsonl", compacted_log())
    running = save(tmp_path / "2026/01/01/b.jsonl", LOGS["codex"])
    running.write_bytes(running.read_bytes()[:-9])
    save(tmp_path / "project/bad.jsonl", [*LOGS["pi"], {"type": "message"}])
    save(tmp_path / "project/index.json", [{"entries": []}])
    save(tmp_path / "project/title.jsonl", [{"type": "summary", "leafUuid": "u1"}])
    (tmp_path / "notes.md").write_text("Notes.")
    large = ClaudeLog()
    large.exchange("word " * 5000, "Too long.")
    save(tmp_path / "large.jsonl", large)

    report = clawvm.json("replay", tmp_path, "--budget", 3000, code=1)
    sessions, total = report["sessions"], report["total"]
    assert [each["file"] for each in sessions] == ["2026/01/01/b.jsonl", "project/a.jsonl"]
    assert [total[key] for key in ("sessions", "turns", "compactions", "dropped")] == [2, 5, 2, 3]
    for side in ("harness", "clawvm"):
        assert total["usage"][side]["cost"] == sum(each["usage"][side]["cost"] for each in sessions)
    assert set(report["skipped"]) == {"notes.md", "project/index.json", "project/title.jsonl"}
    assert set(report["failed"]) == {"large.jsonl", "project/bad.jsonl"}
    assert Inspector(vm.engine).sessions() == []

    done = clawvm("replay", tmp_path, "--budget", 3000, code=1)
    assert "bad.jsonl, line 7" in done.stderr
    assert "b.jsonl: line 6 is cut off" in done.stderr
    assert "Compactions in project/a.jsonl" in done.stdout


def test_a_folder_without_sessions_is_bad_input(clawvm, tmp_path):
    assert "no session" in clawvm("replay", tmp_path, code=2).stderr


def test_importing_again_adds_only_what_the_log_has_gained(clawvm, vm, tmp_path):
    log = ClaudeLog()
    log.user("Go.")
    for id_ in "ab":
        log.reply(call(id_), "m1")
        log.user([result(id_)])
    log.reply(text("Done."))

    def imported(records, name):
        report = clawvm.json("import", save(tmp_path / name, records), "--user", "u1")
        return report["session"], report["action"], report["messages"]

    assert imported(log[:3], "in mid-reply") == ("claude-code-s1", "created", 3)
    assert imported(log, "whole") == ("claude-code-s1", "extended", 4)
    events = list(Inspector(vm.engine).log("claude-code-s1"))
    assert imported(log, "copy") == imported(log[:3], "old") == ("claude-code-s1", "unchanged", 4)
    assert list(Inspector(vm.engine).log("claude-code-s1")) == events
    session = vm.session("claude-code-s1", user="u1", format="anthropic")
    assert session.history() == read_transcript(tmp_path / "whole").messages


def test_import_leaves_a_session_that_went_another_way_alone(clawvm, vm, tmp_path):
    session, mine = vm.session("chat"), [{"role": "user", "content": "Mine."}]
    session.append(mine)
    path = save(tmp_path / "chat.jsonl", [{"role": "user", "content": "Theirs."}])
    assert "--session" in clawvm("import", path, code=1).stderr
    assert session.history() == mine
    assert "other created: 1 message" in clawvm("import", path, "--session", "other").stdout


def test_import_stores_the_system_text_and_a_request_too_large_to_send(clawvm, vm, tmp_path):
    path = tmp_path / "body.json"
    path.write_text(json.dumps({"instructions": "Be brief.", "input": "word " * 40_000}))
    clawvm("import", path)
    prompt = vm.session("body", format="responses", budget=50_000).assemble()
    assert (prompt.system, prompt.tokens > 40_000) == ("Be brief.", True)


def test_the_example_shows_the_setting_that_a_compaction_lost(redis_url):
    assert "line: retry_backoff_seconds = 45" in run_example("replay_logs.py", CLAWVM_URL=redis_url)
