"""The profile of OpenClaw, and of pi, which it is built on."""

from clawvm.harnesses.openclaw import log
from clawvm.harnesses.profile import Profile
from clawvm.text.calls import ArgumentNames

PROFILE = Profile(
    name="pi",
    format="anthropic",
    wrote=log.recognises,
    read_log=log.read,
    arguments=ArgumentNames(command=("command",), folder=("workdir",), search=("pattern", "query")),
    workspace_files={
        "agents": "instructions",
        "bootstrap": "instructions",
        "tools": "handbook",
        "heartbeat": "handbook",
        "soul": "identity",
        "identity": "identity",
        "user": "user",
        "memory": "memory",
    },
    note_folders=("memory", "notes", ".learnings"),
)
