"""Real logs say the same as their conversions to OpenAI's chat format."""

import json

import pytest

from clawvm.harnesses.transcripts import read_transcript

FORMATS = {
    "claude-code": "anthropic",
    "anthropic-messages": "anthropic",
    "pi": "anthropic",
    "codex": "responses",
    "responses": "responses",
}


def calls_and_results(transcript):
    views = [piece.view for piece in transcript.pieces]
    calls = [(call.id, call.name, arguments(call)) for view in views for call in view.calls]
    return calls, sorted((view.answers, output(view)) for view in views if view.answers)


def arguments(call):
    is_raw = call.kind == "custom_tool_call"
    return {"input": call.arguments} if is_raw else json.loads(call.arguments)


def output(view):
    """The twins spell out the blocks that are not text."""
    return view.text + "\n".join(map(json.dumps, json.loads(view.unknown_blocks or "[]")))


def asks(transcript):
    return [piece.view.text for piece in transcript.pieces if piece.view.role == "user"]


@pytest.mark.parametrize("folder", FORMATS)
def test_each_reader_yields_the_calls_and_results_of_the_chat_twin(corpus, subtests, folder):
    paths = sorted((corpus / "native" / folder).iterdir())
    assert paths
    for path in paths:
        with subtests.test(path.name):
            native = read_transcript(path)
            twin = read_transcript(corpus / "chat" / f"{path.stem}.json")
            assert (native.format, native.unknown) == (FORMATS[folder], {})
            assert calls_and_results(native) == calls_and_results(twin)
            assert asks(native) == asks(twin)
