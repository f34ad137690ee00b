"""Record this version's fixture: python -m tests.compatibility.record_store"""

import argparse
import json
import re
import socket
from importlib.metadata import version

from clawvm import ClawVM
from tests.compatibility import raw_keys, scenario
from tests.compatibility.fixtures import FOLDER, Fixture, events_missing_from
from tests.compatibility.readings import read_store
from tests.support.command import Command
from tests.support.redis_server import RedisServer


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", default=version("clawvm"), help="the fixture's name")
    parser.add_argument("--overwrite", action="store_true", help="only before that release is out")
    options = parser.parse_args(arguments)
    fixture = Fixture(FOLDER / options.release)
    if fixture.folder.exists() and not options.overwrite:
        parser.error(
            f"{options.release} is recorded, and users may hold stores like it. Raise the version "
            "or, if it is not released yet, pass --overwrite."
        )
    record(fixture)
    print(f"Recorded {fixture.folder}")


def record(fixture):
    with RedisServer() as server, server.client(**raw_keys.CLIENT_OPTIONS) as client:
        contents = scenario.write_store(server)
        with ClawVM(server.url, scenario.NAMESPACE) as vm:
            expected = read_store(vm, contents)
        keys = json.dumps(raw_keys.dump(client, "clawvm:*"), indent=1)
        command = Command(server.url, scenario.NAMESPACE)
        export, verified = command("export").stdout, command.json("verify")
    assert not verified["problems"] and not verified["notes"], verified
    assert not (missing := events_missing_from([export])), f"the scenario lacks {missing}"
    readings = (f"{json.dumps(title)}: {json.dumps(each)}" for title, each in expected.items())
    fixture.folder.mkdir(parents=True, exist_ok=True)
    fixture.keys.write_text(_without_host(keys) + "\n")
    fixture.export.write_text(_without_host(export))
    fixture.contents.write_text(json.dumps(contents, indent=1) + "\n")
    fixture.expected.write_text("{\n" + ",\n".join(readings) + "\n}\n")


def _without_host(text):
    """A commit names its writer, as HOST/PID, and its actor."""
    text = re.sub(r'"os:[\w.-]+', '"os:fixture', text)
    return re.sub(rf'"{re.escape(socket.gethostname())}/(?=\d)', '"fixture/', text)


if __name__ == "__main__":
    main()
