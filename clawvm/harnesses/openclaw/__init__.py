"""The profile of OpenClaw, and of pi, which it is built on."""

import re

from clawvm.harnesses.openclaw import log
from clawvm.harnesses.profile import Profile
from clawvm.text.calls import ArgumentNames

PROFILE = Profile(
    name="pi",
    format="anthropic",
    other_formats=("openai", "responses"),
    wrote=log.recognises,
    read_log=log.read,
    # It sends no ids, so its sessions are found by their history.
    remarks={
        "trailer": re.compile(
            r"(OpenClaw runtime context .{0,400}?)?<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>"
            r".*<<<END_OPENCLAW_INTERNAL_CONTEXT>>>\s*\Z",
            re.S,
        )
    },
    parks_trailers_in=("responses",),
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
