"""The profile of Claude Code."""

from clawvm.harnesses.claude_code import log, requests
from clawvm.harnesses.profile import Profile
from clawvm.text.calls import ArgumentNames

PROFILE = Profile(
    name="claude-code",
    format="anthropic",
    wrote=log.recognises,
    read_log=log.read,
    thread=requests.thread,
    remarks=requests.REMARKS,
    subject=requests.SUBJECT,
    objection=requests.OBJECTION,
    withheld=requests.WITHHELD,
    arguments=ArgumentNames(command=("command",), search=("pattern", "glob")),
    workspace_files={"claude": "instructions"},
)
