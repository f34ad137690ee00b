"""The profile of Codex."""

from clawvm.harnesses.codex import log, requests
from clawvm.harnesses.profile import Profile
from clawvm.text.calls import ArgumentNames

PROFILE = Profile(
    name="codex",
    format=log.FORMAT,
    wrote=log.recognises,
    read_log=log.read,
    thread=requests.thread,
    remarks=requests.REMARKS,
    preamble=requests.PREAMBLE,
    subject=requests.SUBJECT,
    inner_call=requests.inner_call,
    arguments=ArgumentNames(command=("command", "cmd"), folder=("workdir",)),
    workspace_files={"agents": "instructions"},
)
