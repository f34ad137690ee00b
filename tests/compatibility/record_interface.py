"""Record a release's interface: python -m tests.compatibility.record_interface"""

import json
import sys
from importlib.metadata import version

from tests.compatibility.interface.compare import breaks
from tests.compatibility.interface.snapshots import RELEASED, SNAPSHOTS, public_modules
from tests.compatibility.interface.stubs import stub, stub_breaks
from tests.support.redis_server import RedisServer


def file_breaks(path, text):
    """List what would break if `text` took the place of a recorded file."""
    if path.suffix == ".pyi":
        return stub_breaks(path.read_text(), text)
    return list(breaks(json.loads(path.read_text()), json.loads(text)))


def record(folder, files):
    """Replace the recorded files, unless that would hide a break."""
    broken = []
    for path in (*folder.glob("*.json"), *folder.glob("*.pyi")):
        broken += file_breaks(path, files[path.name]) if path.name in files else [f"{path} is gone"]
    if broken:
        sys.exit("\n".join(["Nothing was recorded, as this would break programs:", *broken]))
    for name, text in files.items():
        (folder / name).write_text(text)


def as_text(snapshot):
    """Write one line for each top-level key."""
    lines = (f'"{key}": {json.dumps(snapshot[key], sort_keys=True)}' for key in sorted(snapshot))
    return "{\n" + ",\n".join(lines) + "\n}\n"


def main():
    release = version("clawvm")
    if (RELEASED / "VERSION").read_text().strip() == release and "--overwrite" not in sys.argv:
        print(f"{release} is recorded already. An addition needs no recording before its release.")
        return
    with RedisServer() as server:
        files = {f"{name}.json": as_text(take(server.url)) for name, take in SNAPSHOTS.items()}
    files |= {f"{module.__name__}.pyi": stub(module) for module in public_modules()}
    record(RELEASED, files | {"VERSION": f"{release}\n"})


if __name__ == "__main__":
    main()
