"""Run the benchmarks on a Redis of their own, and print one line of JSON for each."""

from __future__ import annotations

import argparse
import importlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.long_term import read_dialogues
from benchmarks.timing import DURABILITY, ignore_settings
from clawvm import ClawVMError
from clawvm.harnesses.transcripts import RecordedSession, read_transcript
from tests.support.redis_server import RedisServer

BENCHMARKS = (
    "retention",
    "planner_latency",
    "turn_latency",
    "warm_turn",
    "repack_latency",
    "commit_throughput",
    "large_scope",
    "search_latency",
    "cold_index",
    "remembering",
    "new_process",
    "long_session",
    "large_result",
    "small_behind_large",
    "rotation",
    "service_memory",
    "redis_size",
    "archive",
    "outgrowing",
    "replicas",
    "cluster_spread",
    "turn_cost",
    "proxy_overhead",
    "long_term",
)
SCRIPTED_AGENT = Path(__file__).resolve().parent.parent / "examples" / "scripted_agent.py"


def demo_transcript() -> RecordedSession:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "transcript.json"
        subprocess.run([sys.executable, SCRIPTED_AGENT, path], check=True, stdout=sys.stderr)
        return read_transcript(path)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="transcripts; default: the demo's")
    parser.add_argument("--only", action="append", choices=BENCHMARKS, help="may be repeated")
    parser.add_argument("--chart", type=Path, help="draw the retention benchmark to this SVG file")
    parser.add_argument("--dialogues", type=Path, help="a file in LoCoMo's format, for long_term")
    arguments = parser.parse_args()
    if "long_term" in (arguments.only or ()) and not arguments.dialogues:
        parser.error("the long_term benchmark needs --dialogues")
    if arguments.chart and "retention" not in (arguments.only or BENCHMARKS):
        parser.error("--chart needs the retention benchmark")
    ignore_settings()
    folder = arguments.folder
    try:
        if folder is None:
            transcripts = [demo_transcript()]
        else:
            transcripts = [read_transcript(path) for path in sorted(folder.glob("*.json*"))]
        dialogues = read_dialogues(arguments.dialogues) if arguments.dialogues else []
        if not transcripts:
            parser.error(f"{folder} holds no .json or .jsonl file")
        with RedisServer(*DURABILITY) as server:  # type: ignore[no-untyped-call]
            for name in dict.fromkeys(arguments.only or BENCHMARKS):
                if name == "long_term" and not dialogues:
                    print("long_term is left out, as it needs --dialogues.", file=sys.stderr)
                    continue
                # Imported late, so that one benchmark does not need another's dependencies.
                run = importlib.import_module(f"benchmarks.{name}").run
                figures = run(server.url, dialogues if name == "long_term" else transcripts)
                print(json.dumps({"benchmark": name, **figures}), flush=True)
                if name == "retention" and arguments.chart:
                    chart = importlib.import_module("benchmarks.retention_chart")
                    chart.draw(figures["rows"], arguments.chart)
    except ClawVMError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
