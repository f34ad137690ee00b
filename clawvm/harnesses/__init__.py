"""What ClawVM knows of agent harnesses.

To add one, give it a folder with a `PROFILE` and a log reader, and list it in `PROFILES`.
The rest of ClawVM asks the functions and tables here, and names no harness.
"""

from __future__ import annotations

from clawvm.formats.base import Format
from clawvm.formats.content import blocks_of
from clawvm.formats.messages import Message
from clawvm.harnesses import claude_code, codex, openclaw
from clawvm.text.calls import ArgumentNames, CallFacts, read_call

PROFILES = {each.name: each for each in (claude_code.PROFILE, codex.PROFILE, openclaw.PROFILE)}

WORKSPACE_FILES = {
    name: purpose for each in PROFILES.values() for name, purpose in each.workspace_files.items()
}
NOTE_FOLDERS = frozenset(folder for each in PROFILES.values() for folder in each.note_folders)

# Names that are common among the tools of harnesses without a profile.
_OTHER_ARGUMENTS = ArgumentNames(command=("script",), folder=("cwd",), search=("regex",))
_ARGUMENTS = ArgumentNames.union(*(p.arguments for p in PROFILES.values()), _OTHER_ARGUMENTS)
_ASIDES = [(each.format, each.aside) for each in PROFILES.values() if each.aside]


def call_facts(name: str, arguments: str) -> CallFacts:
    """Work out what a call to any harness's tool read and wrote."""
    return read_call(name, arguments, _ARGUMENTS)


def is_aside(format: Format, message: Message) -> bool:
    """Tell whether a harness is speaking under the user's role, so that it is no user's request."""
    if message.view.aside or message.view.role != "user":
        return message.view.aside
    for name, aside in _ASIDES:
        blocks = blocks_of(message.outgoing.get("content")) if name == format.name else ()
        if blocks and all(b["type"] == "text" and aside.fullmatch(b["text"]) for b in blocks):
            return True
    return False
