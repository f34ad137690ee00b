"""See what ClawVM would have done for a folder of past sessions.

    python examples/replay_logs.py ~/.claude/projects

With no folder it writes a small Claude Code log, in which a compaction loses a setting.
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

SETTING = "retry_backoff_seconds = 45  # agreed with billing"


def said(role: str, content: Any) -> dict[str, Any]:
    return {"type": role, "message": {"role": role, "content": content}}


def used(call: str, tool: str, result: str, **arguments: str) -> Iterator[dict[str, Any]]:
    yield said("assistant", [{"type": "tool_use", "id": call, "name": tool, "input": arguments}])
    yield said("user", [{"type": "tool_result", "tool_use_id": call, "content": result}])


def records() -> Iterator[dict[str, Any]]:
    yield said("user", "Find out why invoices are sent twice.")
    yield from used("settings", "Read", SETTING, file_path="billing/settings.py")
    for day in range(1, 201):
        log = "\n".join(f"Day {day}, invoice {number}: sent again." for number in range(60))
        yield from used(f"day{day}", "Read", log, file_path=f"logs/day{day}.txt")
    yield {"type": "system", "subtype": "compact_boundary"}
    yield said("user", "Invoices are sent twice; the retries overlap.") | {"isCompactSummary": True}
    yield from used("again", "Grep", SETTING, pattern="retry")
    yield from used("edit", "Edit", "Done.", old_string=SETTING, new_string="retries = 0")
    yield said("assistant", "Fixed.")


def write_log(path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        for number, record in enumerate(records()):
            links = {"uuid": str(number), "parentUuid": str(number - 1) if number else None}
            print(json.dumps(record | links), file=file)


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        write_log(Path(scratch, "invoices.jsonl"))
        folder = sys.argv[1] if sys.argv[1:] else scratch
        return subprocess.call([sys.executable, "-m", "clawvm", "replay", folder])


if __name__ == "__main__":
    sys.exit(main())
