"""The second process of a long run. Its arguments: harness module, URL, namespace and folder."""

import importlib
import sys

from clawvm import ClawVM
from tests.support.frameworks.script import BUDGET, Call, Script, assert_holds_log, reads

module, url, namespace, folder = sys.argv[1:]
Harness = importlib.import_module(module).Harness
script = Script([[Call("memory_read", {"page": "m7"})], *reads(200, 210), "Encore."])
adapter = Harness.adapter(ClawVM(url, namespace), budget=BUDGET)
assert Harness(script, adapter, folder=folder).run("Go on.") == "Encore."
script.assert_fitted()
assert all("always answer in French" in request.text for request in script.requests)
assert_holds_log(script.requests[1].last_result, 1)
