from tests.support.log_writers import PI_HEADER, outline, pi, text


def test_calls_results_images_and_the_users_own_commands(read):
    signed = {"type": "thinking", "thinking": "Hm.", "thinkingSignature": "c2ln"}
    call = {"type": "toolCall", "id": "call_1|fc_1", "name": "read", "arguments": {"path": "a"}}
    image = {"type": "image", "mimeType": "image/png", "data": "AAAA"}
    transcript = read(
        [
            PI_HEADER,
            pi("user", "Look."),
            pi("assistant", [], stopReason="aborted"),
            pi("assistant", [signed, call], api="openai-responses"),
            pi("bashExecution", command="ls", output="a"),
            pi("bashExecution", command="env", output="secret", excludeFromContext=True),
            pi("toolResult", [image], toolCallId=call["id"], isError=True),
            pi("assistant", [signed, text("Seen.")], api="anthropic-messages"),
            pi("oracle"),
        ]
    )
    assert outline(transcript) == ["Look.", "call_1_fc_1", "=call_1_fc_1", "$ ls\na", "Seen."]
    _, other_vendors, answer, _, claudes = (message["content"] for message in transcript.messages)
    assert [block["type"] for block in other_vendors] == ["tool_use"]
    assert (answer[0]["is_error"], answer[0]["content"][0]["source"]["data"]) == (True, "AAAA")
    assert claudes[0] == {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
    assert transcript.unknown == {"message/oracle": 1}


def test_a_tree_is_read_along_the_path_to_its_last_entry(read):
    transcript = read(
        [
            PI_HEADER | {"version": 3},
            pi("user", "One.", ("a", None)),
            pi("assistant", [text("1")], ("b", "a")),
            pi("user", "Wrong.", ("c", "b")),
            {"type": "branch_summary", "id": "d", "parentId": "b", "summary": "Tried it."},
            {"type": "model_change", "id": "e", "parentId": "d"},
            pi("user", "Two.", ("f", "e")),
            {"type": "compaction", "id": "g", "parentId": "f", "summary": "S"}
            | {"firstKeptEntryId": "e"},
            {"type": "custom_message", "id": "h", "parentId": "g", "content": "Injected."},
        ]
    )
    assert outline(transcript) == ["One.", "1", "Tried it.", "Two.", "Injected."]
    assert (transcript.compactions[0].kept, transcript.left_out) == (range(3, 4), {"rewound": 1})


def test_an_older_compaction_counts_its_first_kept_entry_from_the_header(read):
    messages = [pi("user", "One."), pi("assistant", [text("1")]), pi("user", "Two.")]
    compaction = {"type": "compaction", "summary": "S", "firstKeptEntryIndex": 3}
    assert read([PI_HEADER, *messages, compaction]).compactions[0].kept == range(2, 3)
