"""Record a coding agent's session over this repository, with a script in place of the model.

    python examples/scripted_agent.py transcript.json

The tools are real, and each step follows from the results of the earlier ones.
"""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parent.parent
RULES = "You review code. Never change a file, and cite a path and line for every claim."
FOLDERS = ("clawvm", "tests")
FILES_PER_FOLDER = 36


def list_files(folder: str) -> str:
    """List the Python files under a folder."""
    paths = sorted((REPOSITORY / folder).rglob("*.py"))
    return "\n".join(path.relative_to(REPOSITORY).as_posix() for path in paths)


def read_file(path: str) -> str:
    """Read a file, with line numbers."""
    lines = (REPOSITORY / path).read_text(encoding="utf-8").splitlines()
    return "\n".join(f"{number:>4}\t{line}" for number, line in enumerate(lines, 1))


def grep(text: str, folder: str) -> str:
    """Find the lines that hold a text, in the Python files under a folder."""
    return "\n".join(
        f"{path}:{line.strip()}"
        for path in list_files(folder).splitlines()
        for line in read_file(path).splitlines()
        if text in line
    )


def schema(tool: Callable[..., str]) -> dict[str, Any]:
    names = [name for name in tool.__annotations__ if name != "return"]
    properties = {name: {"type": "string"} for name in names}
    parameters = {"type": "object", "properties": properties, "required": names}
    function = {"name": tool.__name__, "description": tool.__doc__, "parameters": parameters}
    return {"type": "function", "function": function}


class ScriptedAgent:
    def __init__(self) -> None:
        self.messages: list[dict[str, Any]] = [{"role": "system", "content": RULES}]

    def call(self, tool: Callable[..., str], **arguments: str) -> str:
        call_id, result = f"call_{len(self.messages)}", tool(**arguments)
        function = {"name": tool.__name__, "arguments": json.dumps(arguments)}
        call = {"id": call_id, "type": "function", "function": function}
        self.messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        self.messages.append({"role": "tool", "tool_call_id": call_id, "content": result})
        return result

    def review(self, folder: str) -> None:
        request = f"Read {folder}/ and tell me where its main classes are used."
        self.messages.append({"role": "user", "content": request})
        findings = []
        for path in self.call(list_files, folder=folder).splitlines()[:FILES_PER_FOLDER]:
            if defined := re.search(r"\tclass (\w+)", self.call(read_file, path=path)):
                uses = self.call(grep, text=defined[1], folder=folder).splitlines()
                findings.append(f"{defined[1]} ({path}) appears on {len(uses)} lines.")
        answer = "\n".join(findings) or f"{folder}/ defines no classes."
        self.messages.append({"role": "assistant", "content": answer})


def main(destination: str) -> None:
    agent = ScriptedAgent()
    for folder in FOLDERS:
        agent.review(folder)
    tools = [schema(tool) for tool in (list_files, read_file, grep)]
    transcript = json.dumps({"messages": agent.messages, "tools": tools}, indent=1)
    Path(destination).write_text(transcript, encoding="utf-8")
    print(f"Recorded {len(agent.messages)} messages.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
