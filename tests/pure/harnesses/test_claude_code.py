import pytest

from tests.support.log_writers import ClaudeLog, call, outline, result, text

THINKING = {"type": "thinking", "thinking": "Both.", "signature": "c2ln"}


@pytest.mark.parametrize("link", ["present", "absent", "never written", "to a later record"])
def test_parallel_calls_and_a_compaction_lose_no_result_and_nothing_before_it(read, link):
    log = ClaudeLog()
    log.user("Compare them.")
    log.reply(THINKING, "m1")
    first, second = log.reply(call("a"), "m1"), log.reply(call("b"), "m1")
    log.add("progress")
    log.user([result("b")], parentUuid=second)
    last = log.user([result("a")], parentUuid=first)
    parent = {"present": last, "never written": "x", "to a later record": "u8"}.get(link)
    log.compact("They differ.", **({"logicalParentUuid": parent} if parent else {}))
    log.reply(text("Done."))

    transcript = read(log)
    assert (transcript.harness, transcript.format) == ("claude-code", "anthropic")
    assert transcript.messages == [
        {"role": "user", "content": "Compare them."},
        {"role": "assistant", "content": [THINKING, call("a"), call("b")]},
        {"role": "user", "content": [result("b"), result("a")]},
        {"role": "assistant", "content": [text("Done.")]},
    ]
    (compaction,) = transcript.compactions
    assert (compaction.line, compaction.at, transcript.left_out) == (8, 3, {})
    assert [message["content"] for message in compaction.added] == ["They differ."]


def test_a_result_written_before_the_rest_of_its_reply_follows_the_whole_reply(read):
    log = ClaudeLog()
    log.user("Go.")
    for id_ in "ab":
        log.reply(call(id_), "m1")
        log.user([result(id_)])
    assert outline(read(log)) == ["Go.", "a+b", "=a", "=b"]


def test_a_rewind_leaves_out_the_abandoned_branch_even_if_it_used_the_same_call_id(read):
    log = ClaudeLog()
    fork = log.exchange("One.", "1")
    log.user("Wrong.")
    log.read("a", "abandoned")
    log.compact("Abandoned too.")
    log.user("Right.", parentUuid=fork)
    log.read("a", "kept")
    transcript = read(log)
    assert [piece.view.text for piece in transcript.pieces] == ["One.", "1", "Right.", "", "kept"]
    assert (transcript.left_out, transcript.compactions) == ({"rewound": 4}, [])


def test_a_sidechain_is_left_out_of_its_parent_but_is_a_session_in_its_own_file(read):
    log = ClaudeLog()
    log.exchange("Delegate.", "I will.")
    log.user("Search.", parentUuid=None, isSidechain=True, agentId="a7")
    log.reply(text("Found."), isSidechain=True, agentId="a7")
    parent, own = read(log), read(log[2:])
    assert (outline(parent), parent.left_out) == (["Delegate.", "I will."], {"subagent": 2})
    assert (outline(own), parent.id, own.id) == (["Search.", "Found."], "s1", "s1-a7")


@pytest.mark.parametrize("damage", ["unwritten parent", "cycle", "records written twice"])
def test_broken_links_lose_nothing(read, damage):
    log = ClaudeLog()
    log.exchange("One.", "1")
    parent = {"unwritten parent": "x", "cycle": "u3"}.get(damage, "u1")
    log.exchange("Two.", "2", parentUuid=parent)
    if damage == "records written twice":
        log += [record | {"parentUuid": None} for record in log[:2]]
    assert outline(read(log)) == ["One.", "1", "Two.", "2"]


def test_the_chain_runs_through_unknown_records_which_are_counted(read):
    log = ClaudeLog()
    log.user("Go.")
    log.add("hologram")
    log.add("attachment", attachment={"type": "queued_command", "prompt": "And test it."})
    log.reply(text("API Error: 529"), isApiErrorMessage=True)
    log.reply(text("Done."))
    transcript = read([{"type": "file-history-snapshot"}, *log, {"type": "hologram"}])
    assert outline(transcript) == ["Go.", "And test it.", "Done."]
    assert transcript.unknown == {"hologram": 2}


def test_a_compaction_keeps_its_preserved_segment_and_the_files_it_restores(read):
    log = ClaudeLog()
    log.exchange("One.", "1")
    log.exchange("Two.", "2")
    log.compact("Sum.", compactMetadata={"preservedSegment": {"headUuid": "u2", "tailUuid": "u3"}})
    log.add("attachment", attachment={"type": "file", "content": {"file": {"content": "x = 1"}}})
    log.reply(text("3"))
    (compaction,) = read(log).compactions
    assert compaction.kept == range(2, 4)
    assert "x = 1" in compaction.added[1]["content"]
