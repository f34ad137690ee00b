"""The `clawvm-worker` command."""

from __future__ import annotations

import os
from typing import Annotated

import typer

from clawvm import ClawVM, InvalidInputError, setup_tracing
from clawvm.cli import run_app
from clawvm.cli.options import Url, parse_duration
from clawvm.client.plugins import plugin_settings
from clawvm.core.failures import SafeFormatter, log_safely
from clawvm.store.address import Address
from clawvm_workers.jobs import Workshop
from clawvm_workers.queue import connect_to_queue
from clawvm_workers.retention import start_retention
from clawvm_workers.summaries import Summariser
from clawvm_workers.worker import work

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


def _option(name: str, metavar: str, help: str) -> object:
    variable = f"CLAWVM_{name.upper().replace('-', '_')}"
    return typer.Option(f"--{name}", metavar=metavar, envvar=variable, help=help)


@app.command()
def run(
    url: Url = None,
    queue_url: Annotated[
        str | None,
        _option("queue-url", "URL", "Another Redis for the job queue, as a cluster needs."),
    ] = None,
    retention: Annotated[
        str | None, _option("retention", "TIME", "Erase sessions idle this long, such as 30d.")
    ] = None,
    lease: Annotated[
        str, _option("lease", "TIME", "When a dead process's job or staged write is taken over.")
    ] = "30s",
    summary_url: Annotated[
        str | None,
        _option("summary-url", "URL", "An OpenAI-compatible base URL. Key: CLAWVM_SUMMARY_KEY."),
    ] = None,
    summary_model: Annotated[
        str | None, _option("summary-model", "NAME", "The model that writes summaries.")
    ] = None,
) -> None:
    """Precompute resolutions, write snapshots, commit abandoned stages and apply retention.

    It serves every namespace of its Redis. Any number can run.
    """
    log_safely(SafeFormatter())
    idle = parse_duration("--retention", retention, least=1) if retention else None
    seconds, summariser = parse_duration("--lease", lease, least=1), None
    if summary_url or summary_model:
        if not (summary_model and summary_url and summary_url.startswith(("http://", "https://"))):
            raise InvalidInputError("Summaries need --summary-model and an http(s) --summary-url.")
        summariser = Summariser(summary_url, summary_model, os.environ.get("CLAWVM_SUMMARY_KEY"))
    setup_tracing("clawvm-worker")
    with ClawVM(url, **plugin_settings()) as vm:
        queue = connect_to_queue(Address.parse(queue_url) if queue_url else vm._log.link.address)
        workshop = Workshop(vm=vm, lease=seconds, summariser=summariser)
        workshop.run(vm._log.partitions())  # A wrong URL is an error now, not a warning forever.
        if idle:
            start_retention(workshop, idle)
        work(workshop, queue)


def main() -> None:
    run_app(app, "clawvm-worker")
