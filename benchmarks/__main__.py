"""Run every benchmark on a Redis of its own, and print one line of JSON for each."""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import turn_latency
from clawvm import ClawVMError
from clawvm.formats.transcripts import Transcript, read_transcript
from tests.support.redis_server import RedisServer

BENCHMARKS = {"turn_latency": turn_latency.run}
DURABILITY = ("--appendonly", "yes", "--appendfsync", "everysec")
SCRIPTED_AGENT = Path(__file__).resolve().parent.parent / "examples" / "scripted_agent.py"


def demo_transcript() -> Transcript:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "transcript.json"
        subprocess.run([sys.executable, SCRIPTED_AGENT, path], check=True, stdout=sys.stderr)
        return read_transcript(path)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="transcripts; default: the demo's")
    folder = parser.parse_args().folder
    try:
        if folder is None:
            transcripts = [demo_transcript()]
        else:
            transcripts = [read_transcript(path) for path in sorted(folder.glob("*.json*"))]
        if not transcripts:
            parser.error(f"{folder} holds no .json or .jsonl file")
        with RedisServer(*DURABILITY) as server:  # type: ignore[no-untyped-call]
            for name, run in BENCHMARKS.items():
                print(json.dumps({"benchmark": name, **run(server.url, transcripts)}), flush=True)
    except ClawVMError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
