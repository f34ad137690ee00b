"""Chooses how to launch a program, by the name of its command."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import PurePath

from clawvm.harnesses.claude_code import launch as claude_code
from clawvm.harnesses.codex import launch as codex
from clawvm.harnesses.launching import ANTHROPIC_URL, OPENAI_URL, Invocation, Launch
from clawvm.harnesses.openclaw import launch as openclaw

_AGENTS = {"claude": claude_code, "codex": codex, "openclaw": openclaw}


def launcher_of(command: str) -> Callable[[Invocation], Launch]:
    agent = _AGENTS.get(PurePath(command).name)
    return agent.launch if agent else _launch_any_program


def package_of(command: str) -> str | None:
    """Name the npm package that holds an agent's command."""
    return _AGENTS[command].PACKAGE if command in _AGENTS else None


def _launch_any_program(invocation: Invocation) -> Launch:
    """Set the variables that the providers' SDKs read, and the older one of some frameworks."""
    given, route_to = invocation.variables, invocation.route_to
    current, older = given.get("OPENAI_BASE_URL"), given.get("OPENAI_API_BASE")
    variables = {
        "ANTHROPIC_BASE_URL": route_to(given.get("ANTHROPIC_BASE_URL") or ANTHROPIC_URL).url,
        "OPENAI_BASE_URL": f"{route_to(current or older or OPENAI_URL).url}/v1",
        "OPENAI_API_BASE": f"{route_to(older or current or OPENAI_URL).url}/v1",
    }
    return Launch(arguments=invocation.arguments, variables=variables)
