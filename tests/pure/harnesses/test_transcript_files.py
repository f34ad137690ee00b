import json

import pytest

from clawvm import InvalidInputError
from clawvm.harnesses import json_files
from clawvm.harnesses.transcripts import read_transcript

MESSAGES = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Grüße, 世界\u2028and a\r\nsecond line"},
    {"role": "assistant", "content": "Hello."},
]
TOOLS = [{"type": "function", "function": {"name": "read", "parameters": {"type": "object"}}}]
LINES = [json.dumps(message, ensure_ascii=False) for message in MESSAGES]
SHAPES = {
    "list": json.dumps(MESSAGES, indent=2, ensure_ascii=False),
    "object": json.dumps({"model": "any", "messages": MESSAGES, "tools": None}, indent=2),
    "lines": "\n".join(LINES),
}
SAVED_AS = {
    "plain": lambda text: text.encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n \n") + "\n\n").encode(),
}


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "My Chat.TXT"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_transcript(path)

    return read


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_reads_the_same_however_it_was_saved(read, shape, saved_as):
    transcript = read(SAVED_AS[saved_as](SHAPES[shape]))
    assert (transcript.messages, transcript.tools) == (MESSAGES, [])


def test_tools_are_read(read):
    assert read(json.dumps({"messages": MESSAGES, "tools": TOOLS})).tools == TOOLS


def test_a_single_line_is_a_single_message(read):
    assert read(LINES[1]).messages == [MESSAGES[1]]


def test_large_integers_and_lone_surrogates_survive(read):
    message = {"role": "user", "content": "half \ud83d a pair", "trace": 10**34 + 1}
    assert read(json.dumps([message])).messages == [message]


@pytest.mark.parametrize(
    ("content", "line", "reason"),
    [
        ("", None, "empty"),
        ("[]", None, "no messages"),
        ("42", 1, "expected a JSON list"),
        ('{"turns": []}', 1, "expected a JSON list"),
        ('{"messages": "hi"}', None, '"messages" must be a list'),
        (json.dumps({"messages": MESSAGES, "tools": {}}), None, "tools"),
        (f"[\n{LINES[0]},\n{LINES[1]}\n{LINES[2]}\n]", 4, "invalid JSON"),
        (f"{LINES[0]}\n\n{LINES[1][:-1]}\n{LINES[2]}", 3, "middle of a value"),
        (f"{LINES[0]}\n{LINES[1][:-9]}", 2, "invalid JSON"),
        (f"{LINES[0]}\n{LINES[1]},\n{LINES[2]}", 2, "more text follows"),
        ("\n".join([json.dumps({"messages": MESSAGES})] * 2), 2, "one per file"),
        (
            f"{LINES[0]}\n".encode() + '{"role": "user", "content": "é"}'.encode("cp1252"),
            2,
            "UTF-8",
        ),
        ("[" * 1_000_000, 1, "nested"),
        ('{"role": "user", "content": "", "x": ' + "[" * 102 + "]" * 102 + "}", 1, "100 levels"),
        ('{"role": "user", "content": "", "n": ' + "9" * 5000 + "}", 1, "digits"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_malformed_file_is_refused_with_its_name_and_line(read, content, line, reason):
    with pytest.raises(InvalidInputError, match=rf"My Chat\.TXT.*{reason}") as refusal:
        read(content)
    assert refusal.value.line == line
    assert line is None or f"line {line}:" in str(refusal.value)


def test_a_malformed_message_is_named_by_index_and_in_json_lines_by_line(read):
    bad = {"role": "narrator", "content": "Meanwhile"}
    with pytest.raises(InvalidInputError) as in_list:
        read(json.dumps([*MESSAGES, bad]))
    with pytest.raises(InvalidInputError) as in_lines:
        read("\n\n".join([*LINES, json.dumps(bad)]))
    assert (in_list.value.index, in_list.value.line) == (3, None)
    assert (in_lines.value.index, in_lines.value.line) == (3, 7)


@pytest.mark.parametrize("name", ["absent.json", "."])
def test_an_unreadable_path_is_refused(tmp_path, name):
    with pytest.raises(InvalidInputError, match="cannot be read"):
        read_transcript(tmp_path / name)


def test_a_file_past_the_size_limit_is_refused(tmp_path):
    path = tmp_path / "sparse.json"
    with path.open("wb") as file:
        file.truncate(json_files.MAX_FILE_BYTES + 1)
    with pytest.raises(InvalidInputError, match="limit of 512 MB"):
        read_transcript(path)
