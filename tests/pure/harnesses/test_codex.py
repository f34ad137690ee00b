from tests.support.log_writers import (
    codex,
    codex_exchange,
    codex_header,
    codex_runs,
    codex_says,
    outline,
)


def test_items_are_read_once_and_unchanged_with_the_base_instructions_apart(read):
    items = [
        codex("response_item", type="reasoning", summary=[], encrypted_content="gAAA"),
        codex("response_item", type="web_search_call", status="completed"),
        codex("response_item", type="custom_tool_call", call_id="p", name="patch", input="*** x"),
        codex("response_item", type="custom_tool_call_output", call_id="p", output="Done."),
    ]
    ask, echo, _ = codex_exchange("Go.", "")
    unsent = [codex("response_item", type=kind) for kind in ("ghost_snapshot", "hologram")]
    transcript = read([codex_header(), ask, echo, *unsent, codex("weather"), *items])
    assert (transcript.format, transcript.system) == ("responses", "Be brief.")
    assert transcript.messages == [record["payload"] for record in (ask, *items)]
    assert transcript.unknown == {"weather": 1, "response_item/hologram": 1}


def test_a_fork_has_its_own_id_and_instructions_and_its_parents_history(read):
    parent = [codex_header("parent", "Old."), *codex_exchange("One.", "1")]
    header = codex_header("fork", "New.", forked_from_id="parent")
    fork = read([header, *parent, *codex_exchange("Two.", "2")])
    assert (fork.id, outline(fork)) == ("fork", ["New.", "One.", "1", "Two.", "2"])


def test_a_fork_that_only_refers_to_its_parent_says_so(read):
    header = codex_header(history_base={"thread_id": "parent"})
    assert "another log" in read([header, *codex_exchange("Two.", "2")]).warnings[0]


def test_a_rollback_undoes_the_users_turns_and_their_compactions(read):
    transcript = read(
        [
            codex_header(),
            *codex_exchange("One.", "1"),
            *codex_exchange("Wrong.", "Oh."),
            codex("compacted", message="Sum."),
            codex_says("user", "<turn_aborted>\nInterrupted.\n</turn_aborted>"),
            codex("event_msg", type="thread_rolled_back", num_turns=1),
            *codex_exchange("Two.", "2"),
        ]
    )
    assert outline(transcript)[1:] == ["One.", "1", "Two.", "2"]
    assert (transcript.compactions, transcript.left_out) == ([], {"rewound": 3})


def test_a_compaction_is_its_replacement_history_or_else_the_asks_and_the_summary(read):
    ask = codex_says("user", "One.")["payload"]
    replacement = [ask, {"type": "compaction", "encrypted_content": "gAAA"}]
    old, new = read(
        [
            codex_header(),
            *codex_exchange("One.", "1"),
            codex("compacted", message="Sum."),
            codex("compacted", message="", replacement_history=replacement),
        ]
    ).compactions
    assert (old.added[0], old.added[1]["content"], old.readable) == (ask, "Sum.", True)
    assert (new.added, new.readable) == (replacement, False)


def test_an_early_log_without_envelopes(read):
    items = [codex_says("user", "Go."), *codex_runs("a", {"content": "ok", "success": True})]
    header = {"id": "c0", "timestamp": "2025-08-01", "instructions": None}
    transcript = read([header, {"record_type": "state"}, *(item["payload"] for item in items)])
    assert (outline(transcript), transcript.pieces[-1].view.text) == (["Go.", "a", "=a"], "ok")
