"""The public interface of the code in this checkout."""

import json
import pkgutil
import tomllib
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import get_args

import yaml
from fastapi.routing import iter_route_contexts

import clawvm
import clawvm.cli
import clawvm.integrations
import clawvm_workers.cli
from clawvm.core.faults import FaultKind
from clawvm.formats import _FORMATS
from clawvm.mcp import server as mcp
from clawvm.mcp.memory import McpMemory
from clawvm.proxy.settings import Upstream
from clawvm.server import metrics
from clawvm.server.app import create_app
from clawvm.server.config import Config, Grant
from clawvm.turn.own_tools import OWN_TOOLS
from tests.compatibility.interface.facts import collect
from tests.compatibility.interface.of_commands import of_app
from tests.compatibility.interface.of_headers import of_headers
from tests.compatibility.interface.of_python import of_module
from tests.compatibility.interface.of_reports import of_reports
from tests.compatibility.interface.of_schemas import of_openapi, of_schema
from tests.compatibility.interface.of_source import of_source

ROOT = Path(__file__).parents[3]
_PRIVATE_ROUTES = "/inspector/"
_TUNED_VALUES = {"image", "resources"}


def current_listing(url):
    """Reports and headers are seen by using them, with the Redis at `url`."""
    parts = (python_facts(), command_facts(), service_facts(), tool_facts(), chart_facts())
    return collect(
        chain(*parts, constant_facts(), package_facts(), of_reports(url), of_headers(url))
    )


def python_facts():
    yield from of_module(clawvm)
    for each in pkgutil.iter_modules(clawvm.integrations.__path__):
        if not each.name.startswith("_"):
            yield from of_module(import_module(f"clawvm.integrations.{each.name}"))
    yield from ((f"format {name}", "exists") for name in _FORMATS)
    yield from ((f"fault {kind}", "exists") for kind in get_args(FaultKind))


def command_facts():
    yield from of_app("clawvm", clawvm.cli.app)
    yield from of_app("clawvm-worker", clawvm_workers.cli.app)


def service_facts():
    app = create_app(Config())
    yield from of_openapi(app.openapi())
    for method, path in _routes(app):
        if not path.startswith(_PRIVATE_ROUTES):
            yield f"route {method} {path}", "exists"
    yield from of_schema("variable CLAWVM_TOKENS entry", Grant.model_json_schema())
    yield from of_schema("variable CLAWVM_UPSTREAMS entry", Upstream.model_json_schema())
    names = [*metrics.STORE_GAUGES, *(each.name for each in app.state.metrics.registry.collect())]
    yield from ((f"metric {name}", "exists") for name in names if name.startswith("clawvm_"))


def _routes(app):
    """With those that OpenAPI leaves out, such as the proxy's."""
    for route in iter_route_contexts(app.routes):
        yield from ((method, route.path) for method in route.methods or ())


def tool_facts():
    memory = McpMemory(clawvm.AsyncClawVM().engine, user="u", session="s", shared_writes=True)
    for name, tool in mcp._tools(memory).items():
        yield from of_schema(f"MCP tool {name}", tool.spec.input_schema)
    for spec in OWN_TOOLS:
        yield from of_schema(f"model tool {spec.name}", spec.parameters)


def chart_facts(chart=ROOT / "helm" / "clawvm"):
    yield from of_schema("chart", json.loads((chart / "values.schema.json").read_text()))
    yield from _defaults("chart", yaml.safe_load((chart / "values.yaml").read_text()))


def _defaults(path, values):
    for name, value in values.items():
        if name in _TUNED_VALUES:
            continue
        if isinstance(value, dict):
            yield from _defaults(f"{path} > {name}", value)
        else:
            yield path, f"{name} defaults to {json.dumps(value)}"


def constant_facts():
    for package in ("clawvm", "workers"):
        for path in (ROOT / package).rglob("*.py"):
            yield from of_source(path.read_text("utf-8"))


def package_facts():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    yield from ((f"script {name}", "exists") for name in project["scripts"])
    extras = project["optional-dependencies"].keys() - {"dev", "bench"}
    yield from ((f"extra {name}", "exists") for name in extras)
