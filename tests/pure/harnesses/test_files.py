"""Telling files apart, and what happens to damaged ones."""

import copy
import json
from contextlib import suppress

import pytest

from clawvm import InvalidInputError
from clawvm.harnesses.transcripts import read_transcript
from tests.support import log_writers as writers
from tests.support.log_writers import ClaudeLog, call, codex, outline, pi, result, save, text

LAST = "Grüße, 世界"


def claude_log():
    log = ClaudeLog()
    log.user("Go.")
    log.read("a", "ok")
    log.compact("S", compactMetadata={"preservedSegment": {"headUuid": "u1", "tailUuid": "u2"}})
    log.reply(text(LAST))
    return log


LOGS = {
    "claude-code": claude_log(),
    "codex": [
        writers.codex_header(instructions=""),
        writers.codex_says("user", "Go."),
        *writers.codex_runs("a", "ok"),
        codex("compacted", replacement_history=[writers.codex_says("user", "S")["payload"]]),
        writers.codex_says("assistant", LAST),
    ],
    "pi": [
        writers.PI_HEADER,
        pi("user", "Go.", ("1", None)),
        pi("assistant", [{"type": "toolCall", "id": "a", "name": "read", "arguments": {}}]),
        pi("toolResult", [text("ok")], toolCallId="a"),
        {"type": "compaction", "summary": "S", "firstKeptEntryId": "1"},
        pi("assistant", [text(LAST)]),
    ],
}
every_harness = pytest.mark.parametrize("harness", LOGS)


@every_harness
def test_a_last_line_cut_at_any_byte_is_read_up_to_there_with_a_warning(tmp_path, harness):
    path = save(tmp_path / "running", LOGS[harness])
    data, whole = path.read_bytes(), read_transcript(path)
    assert (whole.harness, outline(whole)) == (harness, ["Go.", "a", "=a", LAST])
    for end in range(data.rindex(b"\n", 0, -1) + 2, len(data) - 1):
        path.write_bytes(data[:end])
        transcript = read_transcript(path)
        assert transcript.messages == whole.messages[:-1]
        assert transcript.warnings == ["line 6 is cut off; the log is read up to there"]


@every_harness
@pytest.mark.parametrize(
    ("line", "damage"),
    [(3, b'{"type": "us'), (3, b"[1]"), (3, b'{"type": "\xff"}'), (3, b"{}"), (6, b'{"a": 1,,}')],
)
def test_other_damage_is_an_error_with_the_file_and_line(tmp_path, harness, line, damage):
    path = save(tmp_path / "log.jsonl", LOGS[harness])
    lines = path.read_bytes().split(b"\n")
    lines[line - 1] = damage
    path.write_bytes(b"\n".join(lines))
    with pytest.raises(InvalidInputError, match=rf"log\.jsonl, line {line}: "):
        read_transcript(path)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@every_harness
def test_no_value_of_the_wrong_type_gets_past_as_a_crash(read, harness):
    records = copy.deepcopy(list(LOGS[harness]))
    for holder, key in list(places(records)):
        original = holder[key]
        for wrong in (None, 7, "x", [[]], {"type": []}):
            holder[key] = wrong
            with suppress(InvalidInputError):
                assert read(records, harness).pieces
        holder[key] = original


ASK = {"role": "user", "content": "Go."}
REPLIES = [
    {"role": "assistant", "content": [call("a")]},
    {"role": "user", "content": [result("a")]},
]
ITEMS = [record["payload"] for record in writers.codex_runs("a", "ok")]


@pytest.mark.parametrize(
    ("document", "format", "system"),
    [
        ({"messages": [ASK]}, "openai", None),
        ({"messages": [ASK], "system": [text("Be brief.")]}, "anthropic", [text("Be brief.")]),
        ({"messages": [ASK], "tools": [{"name": "a", "input_schema": {}}]}, "anthropic", None),
        ([ASK, *REPLIES], "anthropic", None),
        ({"input": "Go.", "instructions": "Be brief."}, "responses", "Be brief."),
        ([ASK, *ITEMS], "responses", None),
    ],
)
def test_a_request_body_is_recognised(tmp_path, document, format, system):
    path = tmp_path / "body.json"
    path.write_text(json.dumps(document, indent=1))
    transcript = read_transcript(path)
    assert (transcript.format, transcript.system, transcript.messages[0]) == (format, system, ASK)


def test_a_format_overrides_what_the_content_suggests(read):
    assert read([ASK], "anthropic").format == "anthropic"
    with pytest.raises(InvalidInputError, match="no messages, read as codex"):
        read(LOGS["pi"], "codex")
    with pytest.raises(InvalidInputError, match="Use one of: claude-code"):
        read([ASK], "claude")
