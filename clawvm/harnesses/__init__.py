"""What ClawVM knows of each agent harness, one folder for each."""

from clawvm.harnesses.claude_code import log as claude_code
from clawvm.harnesses.codex import log as codex
from clawvm.harnesses.logs import Harness
from clawvm.harnesses.openclaw import log as pi

HARNESSES = {
    "claude-code": Harness(claude_code.recognises, claude_code.read),
    "codex": Harness(codex.recognises, codex.read),
    "pi": Harness(pi.recognises, pi.read),
}
