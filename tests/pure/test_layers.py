"""What import-linter cannot see: a command sent through a link that was reached as an attribute."""

import ast
from pathlib import Path

import clawvm
import clawvm_workers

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
