"""Reads Claude Code's requests: whose they are, and which words in them are not the user's."""

from __future__ import annotations

import re
from collections.abc import Mapping

from clawvm.formats.base import Json
from clawvm.formats.content import role_of
from clawvm.harnesses.profile import Remark, Thread
from clawvm.text.lines import parse_arguments

_OPEN = r"\s*+<system-reminder>\s*+"
_REST = r"(?:(?!</system-reminder>).)*+</system-reminder>\s*\Z"
_STANDING = (
    r"Codebase and user instructions|As you answer the user's questions|Contents of [^\n]+\.md"
    r"|Attribution for git|The following skills"
)
_WORKING_TOOLS = frozenset({"Agent", "Bash", "Edit", "Glob", "Grep", "Read", "Task", "Write"})

REMARKS: dict[Remark, re.Pattern[str]] = {
    # A suggestion, a side question and a summary are each asked for on top of the whole history.
    "trailer": re.compile(
        rf"\[SUGGESTION MODE: |(?:{_OPEN})?This is a side question from the user"
        r"|CRITICAL: Respond with TEXT ONLY"
    ),
    # A file of instructions may itself mention the closing tag.
    "rules": re.compile(rf"{_OPEN}(?:{_STANDING}).*</system-reminder>\s*\Z", re.S),
    "skill": re.compile("Base directory for this skill: "),
    "aside": re.compile(
        rf"{_OPEN}(?!The user sent a new message){_REST}|\[Request interrupted by user[ a-z]*\]\Z",
        re.S,
    ),
}
SUBJECT = re.compile(r"^Contents of \S+", re.M)
OBJECTION = re.compile(r"The user doesn't want to proceed.{0,400}? the user said:\s*")
WITHHELD = re.compile(r"File unchanged since last read\.|Wasted call \W file unchanged since")


def thread(headers: Mapping[str, str], body: Json) -> Thread | None:
    if not (session := headers.get("x-claude-code-session-id")):
        return None
    agent = headers.get("x-claude-code-agent-id")
    return Thread(f"claude-{session}", agent, _is_side_call(body), _person(body))


def _is_side_call(body: Json) -> bool:
    """Tell whether it is a single question, to a model that has no tools to work with."""
    tools = body["tools"] if isinstance(body.get("tools"), list) else ()
    names = [str(tool.get("name")) for tool in tools if isinstance(tool, dict)]
    can_work = len(names) > 1 or not _WORKING_TOOLS.isdisjoint(names)
    return not can_work and "assistant" not in map(role_of, body["messages"])


def _person(body: Json) -> list[str] | None:
    """Read the device and the account. The same field also says how the program was started."""
    metadata = body.get("metadata")
    given = metadata.get("user_id") if isinstance(metadata, dict) else None
    fields = parse_arguments(given) if isinstance(given, str) else None
    if not fields or not fields.get("device_id"):
        return None
    return [str(fields["device_id"]), str(fields.get("account_uuid"))]
