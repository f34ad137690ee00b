"""An agent on the OpenAI Agents SDK, whose every model call fits a token budget.

    pip install ".[openai-agents]"
    OPENAI_API_KEY=... python examples/openai_agents_sdk.py "What does this project do?"

The agent can list and read files under the current folder. The SDK keeps the conversation in
conversations.db there: run it again with the same --session to carry on.
"""

from __future__ import annotations

import argparse
import uuid
from pathlib import Path

from agents import Agent, SQLiteSession, function_tool, set_trace_processors

from clawvm.integrations.openai_agents import ClawVMRunner


@function_tool
def read(path: str) -> str:
    """Read a file, or list a folder."""
    target = Path(path).resolve()
    if not target.is_relative_to(Path.cwd()):
        return "Error: that path is outside the current folder."
    if target.is_dir():
        return "\n".join(sorted(entry.name for entry in target.iterdir()))
    return target.read_text(encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description="Answer a question about the current folder.")
    parser.add_argument("question")
    parser.add_argument("--model", default="gpt-6-luna")
    parser.add_argument("--budget", type=int, default=16_000)
    parser.add_argument("--session", default=f"agent-{uuid.uuid4().hex[:8]}")
    args = parser.parse_args()
    set_trace_processors([])  # Without this, the SDK uploads its traces to OpenAI.

    rules = "Answer questions about the files in the current folder. Read before you answer."
    agent = Agent("Reader", instructions=rules, model=args.model, tools=[read])
    history = SQLiteSession(args.session, "conversations.db")

    runner = ClawVMRunner(budget=args.budget)  # in place of agents.Runner
    print(runner.run_sync(agent, args.question, session=history, max_turns=100).final_output)


if __name__ == "__main__":
    main()
