"""A complete agent loop on the openai SDK, whose every request fits a token budget.

    pip install openai
    OPENAI_API_KEY=... python examples/openai_agent.py "What does this project do?"

The agent can list and read files under the current folder. OPENAI_BASE_URL points it at any
compatible endpoint. Run it again with the same --session to carry on the conversation.

On Chat Completions, OpenAI refuses tools while a model reasons, as GPT-5.6 and later do by
default. For those, see responses_agent.py.
"""

from __future__ import annotations

import argparse
import json
import uuid
from pathlib import Path
from typing import Any

from openai import OpenAI

from clawvm import ClawVM, Session

RULES = "Answer questions about the files in the current folder. Read before you answer."
READ_TOOL = {
    "type": "function",
    "function": {
        "name": "read",
        "description": "Read a file, or list a folder.",
        "parameters": {
            "type": "object",
            "properties": {"path": {"type": "string"}},
            "required": ["path"],
        },
    },
}


def read(arguments: str) -> str:
    try:
        path = Path(json.loads(arguments)["path"]).resolve()
        if not path.is_relative_to(Path.cwd()):
            return "Error: that path is outside the current folder."
        if path.is_dir():
            return "\n".join(sorted(entry.name for entry in path.iterdir()))
        return path.read_text(encoding="utf-8")
    except (OSError, ValueError, KeyError, TypeError) as error:
        return f"Error: {error}"


def answer(question: str, session: Session, client: OpenAI, model: str) -> str:
    messages: list[Any] = session.history() or [{"role": "system", "content": RULES}]
    messages.append({"role": "user", "content": question})
    while True:
        # Pass the whole history; send what comes back.
        prompt = session.assemble(messages, tools=[READ_TOOL])
        reply = client.chat.completions.create(model=model, **prompt.request).choices[0].message
        if not reply.tool_calls:
            session.append([reply])
            return str(reply.content)

        # ClawVM answers the calls to its own tools. The rest are ours.
        results = session.handle_tool_calls(reply)
        answered = {result["tool_call_id"] for result in results}
        for call in reply.tool_calls:
            if call.type == "function" and call.id not in answered:
                content = read(call.function.arguments)
                results.append({"role": "tool", "tool_call_id": call.id, "content": content})
        messages += [reply.model_dump(exclude_unset=True), *results]


def main() -> None:
    parser = argparse.ArgumentParser(description="Answer a question about the current folder.")
    parser.add_argument("question")
    parser.add_argument("--model", default="gpt-5.4-mini")
    parser.add_argument("--budget", type=int, default=16_000)
    parser.add_argument("--session", default=f"agent-{uuid.uuid4().hex[:8]}")
    args = parser.parse_args()
    with ClawVM() as vm, OpenAI() as client:
        session = vm.session(args.session, budget=args.budget)
        print(answer(args.question, session, client, args.model))


if __name__ == "__main__":
    main()
