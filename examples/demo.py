"""ClawVM from end to end, with no set-up and no network. Each step is a process of its own."""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parent
BUDGET = 16_000
# One memory_read returns a page of this size whole.
READ_AT_ONCE = BUDGET // 4


def run(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, *arguments], check=True)


def output_of(*arguments: str | Path) -> str:
    command = [sys.executable, "-X", "utf8", *arguments]
    return subprocess.check_output(command, encoding="utf-8")


def main() -> None:
    session = f"demo-{uuid.uuid4().hex[:8]}"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "transcript.json"
        print("1. A scripted agent lists, reads and greps this repository.", flush=True)
        run(EXAMPLES / "scripted_agent.py", path)
        messages = json.loads(path.read_text(encoding="utf-8"))["messages"]

        print(f"\n2. clawvm replay {path.name} --budget {BUDGET}", flush=True)
        run("-m", "clawvm", "replay", path, "--budget", str(BUDGET), "--session", session)

    pages = json.loads(output_of("-m", "clawvm", "pages", session, "--json"))
    results = [page for page in pages if page["tool"] and page["resolution"] == "pointer"]
    page = max((p for p in results if p["tokens"] <= READ_AT_ONCE), key=lambda p: p["tokens"])
    print(f"\n3. Nothing of {page['page']} ({page['tokens']:,} tokens) was in the last request.")
    print("   Another process pages it in with memory_read:\n", flush=True)
    header, text = output_of(EXAMPLES / "read_back.py", session, page["page"]).split("\n", 1)
    print(header, *text.splitlines()[:5], "   ...\n", sep="\n")

    # The system message comes first and is not numbered, so page mN is messages[N].
    original = messages[int(page["page"].removeprefix("m"))]["content"]
    if text.removesuffix("\n") != original:
        sys.exit("What came back differs from the original.")
    print(f"All {len(original.splitlines())} lines match the original.")
    print(f"The clawvm command is in {Path(sys.executable).parent}.")


if __name__ == "__main__":
    main()
