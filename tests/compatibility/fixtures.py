"""The stored fixtures: one folder for each release that changed what is stored."""

import json
from pathlib import Path

from clawvm.core.events import Archived, Event

FOLDER = Path(__file__).parent / "stores"


class Fixture:
    def __init__(self, folder):
        self.folder = folder
        self.keys = folder / "keys.json"
        self.export = folder / "export.jsonl"
        self.contents = folder / "contents.json"
        self.expected = folder / "expected.json"


def stored_fixtures():
    return [Fixture(folder) for folder in sorted(FOLDER.iterdir()) if folder.is_dir()]


def events_missing_from(exports):
    """The kinds of event that this version can write, and that none of these exports holds."""
    records = [json.loads(line) for export in exports for line in export.splitlines()]
    entries = [record["entry"] for record in records if record["record"] == "commit"]
    held = {event["event"] for entry in entries for event in entry["events"]}
    # This version reads an archive's stub, and writes none.
    return {kind.name for kind in Event.__subclasses__()} - held - {Archived.name}
