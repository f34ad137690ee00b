"""Snapshots of the public interface of this checkout, as JSON values."""

import ast
import asyncio
import json
import os
import pkgutil
import re
import sys
import tomllib
from importlib import import_module
from pathlib import Path
from uuid import uuid4

import typer
import yaml
from fastapi.routing import iter_route_contexts
from mcp import Client, StdioServerParameters

import clawvm
import clawvm.cli
import clawvm.integrations
import clawvm_workers.cli
from clawvm.proxy.settings import Upstream
from clawvm.server.app import create_app
from clawvm.server.config import Config, Grant
from tests.compatibility.interface.reports import reports
from tests.compatibility.interface.schemas import of_openapi, of_schema
from tests.support.command import Command
from tests.support.paths import ROOT
from tests.support.providers import MODEL, Endpoint
from tests.support.service import Service, grant, token

RELEASED = Path(__file__).with_name("released")
HELLO = [{"role": "user", "content": "Hello."}]


def public_modules():
    adapters = pkgutil.iter_modules(clawvm.integrations.__path__, "clawvm.integrations.")
    return [clawvm, *(import_module(each.name) for each in adapters if "._" not in each.name)]


def commands(url):
    apps = {"clawvm": clawvm.cli.app, "clawvm-worker": clawvm_workers.cli.app}
    return {name: of_command(typer.main.get_command(app)) for name, app in apps.items()}


def of_command(command):
    snapshot = {"requires": []}
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        if getattr(each, "hidden", False):
            continue
        names = [*each.opts, *each.secondary_opts]
        if each in arguments:
            names = [f"argument {arguments.index(each) + 1}"]
        parameter = {"names": names, "is a switch": bool(getattr(each, "is_flag", False))}
        if each.required:
            snapshot["requires"].append(names[0])
        else:
            parameter["default"] = repr(each.default)
        if each.multiple or each.nargs == -1:
            parameter["may repeat"] = True
        if variable := re.search(r"Default: (CLAWVM_\w+)", getattr(each, "help", None) or ""):
            parameter["reads"] = variable[1]
        snapshot[names[0]] = parameter
    return snapshot | {name: of_command(c) for name, c in getattr(command, "commands", {}).items()}


def openapi(url):
    app = create_app(Config())
    # OpenAPI leaves some routes out, such as the proxy's.
    routes = {
        f"{method} {route.path}": {}
        for route in iter_route_contexts(app.routes)
        for method in route.methods or ()
        if not route.path.startswith("/inspector/")
    }
    return routes | of_openapi(app.openapi())


def service(url):
    """Send one request through the proxy, and see which headers count and which metrics exist."""
    namespace = uuid4().hex
    grants = [grant("a", namespace, "admin")]
    headers = {"X-ClawVM-Token": token("a"), "X-ClawVM-Session": "s", "X-ClawVM-User": "ann"}
    with (
        Endpoint() as endpoint,
        Service(url, grants, ["--upstream", f"{endpoint.url}/v1"], no_proxy="127.0.0.1") as served,
    ):
        body = {"model": MODEL, "messages": HELLO}
        response = served().post("/v1/chat/completions", json=body, headers=headers)
        metrics = re.findall(r"# TYPE (clawvm_\w+ \w+)", served("a").get("/metrics").text)
    (row,) = Command(url, namespace).json("sessions")
    heeded = {
        "token": response.is_success,
        "session": row["session"] == "s",
        "user": row["user"] == "ann",
    }
    return {
        "reads headers": [f"x-clawvm-{name}" for name in heeded if heeded[name]],
        "sends headers": sorted(name for name in response.headers if name.startswith("x-clawvm-")),
        "metrics": sorted(metric for metric in metrics if "_created " not in metric),
        "CLAWVM_TOKENS": of_schema(Grant.model_json_schema()),
        "CLAWVM_UPSTREAMS": of_schema(Upstream.model_json_schema()),
    }


def tools(url):
    async def over_mcp():
        options = ["--url", url, "--user", "u", "--session", "s", "--shared-writes"]
        arguments = ["-m", "clawvm", "mcp", *options]
        server = StdioServerParameters(command=sys.executable, args=arguments, env={**os.environ})
        async with Client(server) as client:
            return (await client.list_tools()).tools

    snapshot = {f"MCP {t.name}": of_schema(t.input_schema) for t in asyncio.run(over_mcp())}
    with clawvm.ClawVM(url, uuid4().hex) as vm:
        for format in ("openai", "anthropic", "responses"):
            session = vm.session(format, budget=4_000, user="u", format=format)
            for tool in session.assemble(HELLO).tools:
                tool = tool.get("function", tool)
                schema = tool.get("parameters") or tool["input_schema"]
                snapshot[f"{format} {tool['name']}"] = of_schema(schema)
    return snapshot


def chart(url):
    def defaults(values):
        if not isinstance(values, dict):
            return json.dumps(values)
        return {k: defaults(v) for k, v in values.items() if k not in ("image", "resources")}

    folder = ROOT / "helm" / "clawvm"
    return {
        "schema": of_schema(json.loads((folder / "values.schema.json").read_text())),
        "defaults": defaults(yaml.safe_load((folder / "values.yaml").read_text())),
    }


def names(url):
    """List scripts and extras, and the codes, variables and headers in the source's strings."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    files = [path for package in ("clawvm", "workers") for path in (ROOT / package).rglob("*.py")]
    return names_in(path.read_text("utf-8") for path in files) | {
        "scripts": sorted(project["scripts"]),
        "extras": sorted(project["optional-dependencies"].keys() - {"dev", "bench"}),
    }


def names_in(sources):
    given, looked_up = set(), set()
    for source in sources:
        nodes = list(ast.walk(ast.parse(source)))
        keys = {key for node in nodes if isinstance(node, ast.Dict) for key in node.keys}
        for node in nodes:
            if isinstance(node, ast.Constant) and isinstance(value := node.value, str | bytes):
                text = value if isinstance(value, str) else value.decode("latin-1")
                (looked_up if node in keys else given).add(text)

    def matching(pattern, texts):
        return sorted({text for text in texts if re.fullmatch(pattern, text)})

    # Other single words in capitals are Redis commands, and the two ends belong to OTEL_ variables.
    code = r"(?!OTEL_|CLAWVM_|SDK_DISABLED|TRACES_EXPORTER)[A-Z]+(_[A-Z]+)+"
    return {
        # A table that looks a code up does not show that anything still gives it.
        "codes": matching(f"{code}|ERROR|UNAUTHENTICATED|UNLISTED", given),
        "variables": matching(r"CLAWVM_[A-Z_]*[A-Z]", given | looked_up),
        "headers": matching(r"x-clawvm-[a-z-]*[a-z]", map(str.lower, given | looked_up)),
    }


# Each takes the URL of a Redis, and has a file of its name in `released/`.
SNAPSHOTS = {f.__name__: f for f in (commands, reports, openapi, service, tools, chart, names)}
