"""A program written against a release keeps working: nothing public goes, or asks for more."""

import json
from importlib import import_module

import pytest

from tests.compatibility.interface.compare import breaks
from tests.compatibility.interface.snapshots import RELEASED, SNAPSHOTS
from tests.compatibility.interface.stubs import stub, stub_breaks


def released(name):
    return json.loads((RELEASED / f"{name}.json").read_text())


@pytest.mark.parametrize("module", sorted(path.stem for path in RELEASED.glob("*.pyi")))
def test_the_released_python_interface_is_still_there(module):
    assert stub_breaks((RELEASED / f"{module}.pyi").read_text(), stub(import_module(module))) == []


@pytest.mark.parametrize("name", SNAPSHOTS)
def test_the_rest_of_the_released_interface_is_still_there(name, redis_url):
    assert list(breaks(released(name), SNAPSHOTS[name](redis_url))) == []


def test_every_released_command_with_a_json_report_has_its_fields_recorded():
    def with_json(command, path):
        if "--json" in command:
            yield path
        for name, inner in command.items():
            if isinstance(inner, dict):
                yield from with_json(inner, f"{path}{name} ")

    wanted = list(with_json(released("commands")["clawvm"], ""))
    reports = [f"{name} " for name in released("reports")]
    assert wanted and all(any(each.startswith(name) for each in reports) for name in wanted)
