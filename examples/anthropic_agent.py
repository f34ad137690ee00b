"""A complete agent loop on the anthropic SDK, whose every request fits a token budget.

    pip install anthropic
    ANTHROPIC_API_KEY=... python examples/anthropic_agent.py "What does this project do?"

The agent can list and read files under the current folder. ANTHROPIC_BASE_URL points it at any
compatible endpoint. Run it again with the same --session to carry on the conversation.
"""

from __future__ import annotations

import argparse
import uuid
from pathlib import Path
from typing import Any

from anthropic import Anthropic

from clawvm import ClawVM, Session

RULES = "Answer questions about the files in the current folder. Read before you answer."
READ_TOOL = {
    "name": "read",
    "description": "Read a file, or list a folder.",
    "input_schema": {
        "type": "object",
        "properties": {"path": {"type": "string"}},
        "required": ["path"],
    },
}


def read(arguments: dict[str, Any]) -> str:
    try:
        path = Path(arguments["path"]).resolve()
        if not path.is_relative_to(Path.cwd()):
            return "Error: that path is outside the current folder."
        if path.is_dir():
            return "\n".join(sorted(entry.name for entry in path.iterdir()))
        return path.read_text(encoding="utf-8")
    except (OSError, ValueError, KeyError, TypeError) as error:
        return f"Error: {error}"


def answer(question: str, session: Session, client: Anthropic, model: str) -> str:
    messages: list[Any] = [*session.history(), {"role": "user", "content": question}]
    while True:
        # Pass the whole history; send what comes back.
        prompt = session.assemble(messages, tools=[READ_TOOL], system=RULES)
        reply = client.messages.create(model=model, max_tokens=4_096, **prompt.request)
        # Claude's tokeniser is not ours, so let the session correct its estimate.
        session.report_usage(reply.usage)
        said = {"role": "assistant", "content": reply.content}
        calls = [block for block in reply.content if block.type == "tool_use"]
        if not calls:
            session.append([said])
            return "".join(block.text for block in reply.content if block.type == "text")

        # ClawVM answers the calls to its own tools. The rest are ours.
        results = [block for m in session.handle_tool_calls(reply) for block in m["content"]]
        answered = {result["tool_use_id"] for result in results}
        for call in calls:
            if call.id not in answered:
                content = read(call.input)
                results.append({"type": "tool_result", "tool_use_id": call.id, "content": content})
        messages += [said, {"role": "user", "content": results}]


def main() -> None:
    parser = argparse.ArgumentParser(description="Answer a question about the current folder.")
    parser.add_argument("question")
    parser.add_argument("--model", default="claude-haiku-5-5")
    parser.add_argument("--budget", type=int, default=16_000)
    parser.add_argument("--session", default=f"agent-{uuid.uuid4().hex[:8]}")
    args = parser.parse_args()
    with ClawVM() as vm, Anthropic() as client:
        session = vm.session(args.session, budget=args.budget, format="anthropic")
        print(answer(args.question, session, client, args.model))


if __name__ == "__main__":
    main()
