"""The profile of Claude Code."""

import re

from clawvm.harnesses.claude_code import log
from clawvm.harnesses.profile import Profile
from clawvm.text.calls import ArgumentNames

PROFILE = Profile(
    name="claude-code",
    format="anthropic",
    wrote=log.recognises,
    read_log=log.read,
    aside=re.compile(
        r"\s*<system-reminder>(?:(?!</system-reminder>).)*+</system-reminder>\s*", re.S
    ),
    arguments=ArgumentNames(command=("command",), search=("pattern", "glob")),
    workspace_files={"claude": "instructions"},
)
