"""A complete agent loop on OpenAI's Responses API, whose every request fits a token budget.

    pip install openai
    OPENAI_API_KEY=... python examples/responses_agent.py "What does this project do?"

The agent can list and read files under the current folder. OPENAI_BASE_URL points it at any
compatible endpoint. Run it again with the same --session to carry on the conversation.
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
    "name": "read",
    "description": "Read a file, or list a folder.",
    "parameters": {
        "type": "object",
        "properties": {"path": {"type": "string"}},
        "required": ["path"],
    },
    "strict": False,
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
    items: list[Any] = [*session.history(), {"role": "user", "content": question}]
    while True:
        # Pass the whole history; send what comes back.
        prompt = session.assemble(items, tools=[READ_TOOL], system=RULES)
        # The history is ours, not OpenAI's, so reasoning has to travel with it.
        response = client.responses.create(
            model=model, store=False, include=["reasoning.encrypted_content"], **prompt.request
        )
        # Encrypted reasoning has a size that only the provider knows.
        session.report_usage(response.usage)
        calls = [item for item in response.output if item.type == "function_call"]
        if not calls:
            session.append(response.output)
            return str(response.output_text)

        # ClawVM answers the calls to its own tools. The rest are ours.
        outputs = session.handle_tool_calls(response)
        answered = {output["call_id"] for output in outputs}
        outputs += [
            {
                "type": "function_call_output",
                "call_id": call.call_id,
                "output": read(call.arguments),
            }
            for call in calls
            if call.call_id not in answered
        ]
        items += [*response.output, *outputs]


def main() -> None:
    parser = argparse.ArgumentParser(description="Answer a question about the current folder.")
    parser.add_argument("question")
    parser.add_argument("--model", default="gpt-6-luna")
    parser.add_argument("--budget", type=int, default=16_000)
    parser.add_argument("--session", default=f"agent-{uuid.uuid4().hex[:8]}")
    args = parser.parse_args()
    with ClawVM() as vm, OpenAI() as client:
        session = vm.session(args.session, budget=args.budget, format="responses")
        print(answer(args.question, session, client, args.model))


if __name__ == "__main__":
    main()
