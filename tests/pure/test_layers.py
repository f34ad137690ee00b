"""What import-linter cannot see: a command sent through a link that was reached as an attribute."""

import ast
import re
from pathlib import Path

import clawvm
import clawvm_workers
from tests.support.paths import ROOT

PACKAGES = [Path(package.__file__).parent for package in (clawvm, clawvm_workers)]
STORE = PACKAGES[0] / "store"
HARMLESS = {"address", "topology", "close"}


def link_uses(source):
    return [
        node.attr
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Attribute)
        and ast.unparse(node.value).endswith("log.link")
        and node.attr not in HARMLESS
    ]


def test_only_the_store_sends_redis_commands():
    uses = {path: link_uses(path.read_text()) for top in PACKAGES for path in top.rglob("*.py")}
    senders = [path for path, found in uses.items() if found]
    assert senders
    assert [path for path in senders if not path.is_relative_to(STORE)] == []


def test_the_architecture_names_only_files_that_exist():
    page = (ROOT / "docs" / "architecture.md").read_text()
    files = [str(path) for top in ("clawvm", "workers") for path in (ROOT / top).rglob("*.*")]
    named = re.findall(r"`([\w/]+\.(?:py|lua))`", page)

    assert len(named) > 20
    assert [name for name in named if not any(file.endswith(f"/{name}") for file in files)] == []
