"""What ClawVM knows of agent harnesses.

To add one, give it a folder with a `PROFILE` and a log reader, and list it in `PROFILES`.
The rest of ClawVM asks the functions and tables here, and names no harness.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import islice
from typing import Any

from clawvm.formats.base import Call, Format, Json, View
from clawvm.formats.content import blocks_of, is_blocks, role_of
from clawvm.formats.messages import Message
from clawvm.harnesses import claude_code, codex, openclaw
from clawvm.harnesses.profile import Remark, Thread
from clawvm.text.calls import ArgumentNames, CallFacts, read_call

PROFILES = {each.name: each for each in (claude_code.PROFILE, codex.PROFILE, openclaw.PROFILE)}

WORKSPACE_FILES = {
    name: purpose for each in PROFILES.values() for name, purpose in each.workspace_files.items()
}
NOTE_FOLDERS = frozenset(folder for each in PROFILES.values() for folder in each.note_folders)

# Names that are common among the tools of harnesses without a profile.
_OTHER_ARGUMENTS = ArgumentNames(command=("script",), folder=("cwd",), search=("regex",))
_ARGUMENTS = ArgumentNames.union(*(p.arguments for p in PROFILES.values()), _OTHER_ARGUMENTS)
_SKILL_FILE = "SKILL.md"
_FRONT_MATTER = re.compile(r"^---\r?\n(?:.*\n){0,8}?(?:name|description):", re.M)
_LONGEST_REFUSAL = 1_000


def thread_of(format: Format, headers: Mapping[str, str], body: Json) -> Thread | None:
    """Find the conversation of a request from a harness that names it."""
    senders = (each for each in PROFILES.values() if each.sends(format))
    return next(filter(None, (each.thread(headers, body) for each in senders)), None)


def call_facts(name: str, arguments: str) -> CallFacts:
    """Work out what a call to any harness's tool read and wrote."""
    inner = (each.inner_call(name, arguments) for each in PROFILES.values())
    return read_call(*next(filter(None, inner), (name, arguments)), _ARGUMENTS)


def remarks_in(format: Format, message: Message) -> list[Remark | None]:
    """Say what each block of a user message is. None stands for the user's own."""
    if message.view.role != "user":
        return []
    blocks = blocks_of(message.outgoing.get("content"))
    found = [_remark(format, block.get("text")) for block in blocks]
    # In a message between agents, the first block says what the rest is.
    if found and found[0] == "aside" and "role" not in message.outgoing:
        return [found[0]] * len(found)
    return found


def with_trailer_last(format: Format, messages: list[Any]) -> list[Any]:
    """Move a trailer that a harness has left behind the user's request to the end.

    Otherwise its going would be an edit of all that followed it. The messages may be unchecked.
    """
    parking = (each for each in PROFILES.values() if format.name in each.parks_trailers_in)
    for pattern in (each.remarks["trailer"] for each in parking):
        users = (at for at in reversed(range(len(messages))) if role_of(messages[at]) == "user")
        for at in islice(users, 1):
            content = messages[at].get("content")
            text = content[0].get("text") if is_blocks(content) and len(content) == 1 else content
            if isinstance(text, str) and pattern.match(text):
                return [*messages[:at], *messages[at + 1 :], messages[at]]
    return messages


def subjects_of(rules: str) -> tuple[str, ...]:
    """List the files that a harness's rules are from, or the settings that they give."""
    patterns = (each.subject for each in PROFILES.values() if each.subject)
    return tuple(found[0] for pattern in patterns for found in pattern.finditer(rules))


def loads_skill(call: Call, result: View) -> bool:
    """Tell whether a result is a skill, which Codex and OpenClaw load by reading its file."""
    if _SKILL_FILE not in call.arguments or not _FRONT_MATTER.search(result.text, 0, 1_000):
        return False
    return (call_facts(call.name, call.arguments).reads or "").endswith(f"/{_SKILL_FILE}")


def is_withheld(result: View) -> bool:
    """Tell whether a harness has answered a second read of a file with "unchanged"."""
    patterns = (each.withheld for each in PROFILES.values() if each.withheld)
    return len(result.text) < _LONGEST_REFUSAL and any(p.match(result.text) for p in patterns)


def objection_in(result: str) -> str:
    """Return what the user said in refusing a call, if this result tells of that."""
    patterns = (each.objection for each in PROFILES.values() if each.objection)
    found = next(filter(None, (pattern.match(result) for pattern in patterns)), None)
    return result[found.end() :] if found else ""


def preamble_of(result: str) -> tuple[int, bool]:
    """Find where a harness's bookkeeping ends in a result, and whether it reports a failure."""
    patterns = (each.preamble for each in PROFILES.values() if each.preamble)
    found = next(filter(None, (pattern.match(result) for pattern in patterns)), None)
    return (found.end(), found["exit"] not in (None, "0")) if found else (0, False)


def _remark(format: Format, text: object) -> Remark | None:
    for profile in PROFILES.values():
        if isinstance(text, str) and profile.sends(format):
            for remark, pattern in profile.remarks.items():
                if pattern.match(text):
                    return remark
    return None
