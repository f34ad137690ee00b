"""Readers of the session logs that agent harnesses write."""

from clawvm.formats.logs import claude_code, codex, pi
from clawvm.formats.logs.base import Harness

HARNESSES = {
    "claude-code": Harness(claude_code.recognises, claude_code.read),
    "codex": Harness(codex.recognises, codex.read),
    "pi": Harness(pi.recognises, pi.read),
}
