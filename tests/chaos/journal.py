"""The recorded history: one file of JSON lines for each agent, which outlives its processes."""

import json
import os
import time


class Journal:
    def __init__(self, path):
        self.path, self._offset, self._records = path, 0, []
        self._file = None

    def write(self, event, **fields):
        if self._file is None:
            self._file = os.open(self.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
            # A kill may have cut the last line short.
            os.ftruncate(self._file, self.path.read_bytes().rfind(b"\n") + 1)
        # Unbuffered, so that SIGKILL loses nothing. All processes share the monotonic clock.
        record = {"event": event, "at": time.monotonic(), **fields}
        os.write(self._file, json.dumps(record).encode() + b"\n")

    def read(self):
        if self.path.exists():
            with self.path.open("rb") as file:
                file.seek(self._offset)
                *lines, _ = file.read().split(b"\n")
            self._offset += sum(len(line) + 1 for line in lines)
            self._records += map(json.loads, lines)
        return self._records
