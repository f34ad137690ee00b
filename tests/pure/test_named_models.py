"""The examples and the manual name models that the installed SDKs list as served."""

import inspect
import re
from typing import get_args

from anthropic.resources.messages.messages import DEPRECATED_MODELS
from anthropic.types import Model
from openai.types import ChatModel
from openai.types.chat import completion_create_params

from tests.support.paths import ROOT


def test_no_named_model_is_unknown_or_announced_to_end():
    files = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.py")]
    text = "\n".join(file.read_text("utf-8") for file in files)
    named = set(re.findall(r'"(gpt-[\w.-]+|claude-[a-z]+-\d[\w-]*)"', text))
    notes = " ".join(inspect.getsource(completion_create_params).split())
    ending = re.findall(r'"([^" ]+)"(?=(?:, "[^" ]+")*: Announced shutdown)', notes)
    assert named and ending
    assert named <= {*get_args(ChatModel), *get_args(get_args(Model)[0])}
    assert not named & {*ending, *DEPRECATED_MODELS}
