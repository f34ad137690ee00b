"""Reads Codex's requests: whose they are, and which words in them are not the user's."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping

from clawvm.formats.base import Json
from clawvm.harnesses.profile import Remark, Thread
from clawvm.text.lines import parse_arguments

_ASIDE_TAGS = "turn_aborted|subagent_notification|user_shell_command|recommended_plugins"
# Other kinds of request, such as drawing memories from a thread, are not part of it.
_OF_THE_THREAD = (None, "turn", "compaction")

REMARKS: dict[Remark, re.Pattern[str]] = {
    "trailer": re.compile("You are performing a CONTEXT CHECKPOINT COMPACTION"),
    "rules": re.compile(
        r"# AGENTS\.md instructions.*</INSTRUCTIONS>\s*\Z"
        r"|\s*<(user_instructions|environment_context)>.*</\1>\s*\Z",
        re.S,
    ),
    "skill": re.compile(r"\s*<skill>.*</skill>\s*\Z", re.S),
    "aside": re.compile(
        rf"\s*<({_ASIDE_TAGS})>.*</\1>\s*\Z|Message Type: (?!NEW_TASK)[A-Z_]+\nTask name: ", re.S
    ),
}
SUBJECT = re.compile(r"^# AGENTS\.md instructions.*|<(?:cwd|shell|current_date|filesystem)>", re.M)

PREAMBLE = re.compile(
    r"(?:Command: (?s:.{0,4000}?)\n)?(?:Chunk ID: \w+\n|Script \w+.*\n|(?=Exit code: ))"
    r"(?:(?:Process exited with code|Exit code:) (?P<exit>-?\d+)\n|[A-Z].{0,60}\n){0,5}?Output:\n"
)

_STRING = r"""(?P<quote>["'`])(?P<text>(?:(?!(?P=quote))[^\\]|\\.)*+)(?P=quote)"""
_TOOL = re.compile(r"\btools\.(\w+)\(")
_COMMAND = re.compile(rf"""\bcmd["']?\s*:\s*{_STRING}""", re.S)
_FOLDER = re.compile(rf"""\bworkdir["']?\s*:\s*{_STRING}""", re.S)
_PATCH = re.compile(rf"(?=.\*\*\* Begin Patch){_STRING}", re.S)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


def thread(headers: Mapping[str, str], body: Json) -> Thread | None:
    session, own = headers.get("session-id"), headers.get("thread-id")
    if not (session and own and "originator" in headers):
        return None
    kind = (parse_arguments(headers.get("x-codex-turn-metadata", "")) or {}).get("request_kind")
    is_side_call = kind not in _OF_THE_THREAD or "x-openai-memgen-request" in headers
    return Thread(f"codex-{session}", None if own == session else own, is_side_call)


def inner_call(name: str, script: str) -> tuple[str, str] | None:
    """Find the one command or patch that a script runs, in Codex's code mode."""
    if name != "exec" or len(tools := _TOOL.findall(script)) != 1:
        return None
    if tools[0] == "apply_patch" and (patch := _PATCH.search(script)):
        return tools[0], json.dumps({"input": _unquoted(patch)})
    if tools[0] == "exec_command" and (command := _COMMAND.search(script)):
        folder = _unquoted(found) if (found := _FOLDER.search(script)) else ""
        return tools[0], json.dumps({"cmd": _unquoted(command), "workdir": folder})
    return None


def _unquoted(string: re.Match[str]) -> str:
    return re.sub(r"(?s)\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), string["text"])
