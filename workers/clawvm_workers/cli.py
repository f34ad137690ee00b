"""The `clawvm-worker` command."""

from __future__ import annotations

from typing import Annotated

import typer
from pydantic import Field

from clawvm import InvalidInputError, setup_tracing
from clawvm.cli import run_app
from clawvm.cli.options import Url, parse_duration
from clawvm.core.environment import Variables, blaming
from clawvm.core.failures import SafeFormatter, log_safely
from clawvm.engine.engine import SyncEngine
from clawvm.engine.meaning.settings import configured_embedder
from clawvm.engine.tasks import standard_tasks
from clawvm.engine.tasks.facts import FactsTask
from clawvm.engine.tasks.story import StoryTask
from clawvm.engine.tasks.summaries import SummariesTask
from clawvm.store.redis.address import Address
from clawvm_workers.archive import start_archiving
from clawvm_workers.embedding import start_reindexing
from clawvm_workers.endpoint import EndpointModel
from clawvm_workers.queue import connect_to_queue
from clawvm_workers.retention import start_retention
from clawvm_workers.runtime import Runtime
from clawvm_workers.worker import work

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


class WorkerVariables(Variables):
    queue_url: str | None = Field(None, alias="CLAWVM_QUEUE_URL", repr=False)
    retention: str | None = Field(None, alias="CLAWVM_RETENTION")
    archive_after: str = Field("24h", alias="CLAWVM_ARCHIVE_AFTER")
    lease: str = Field("30s", alias="CLAWVM_LEASE")
    facts_after: str = Field("30m", alias="CLAWVM_FACTS_AFTER")
    summary_url: str | None = Field(None, alias="CLAWVM_SUMMARY_URL", repr=False)
    summary_model: str | None = Field(None, alias="CLAWVM_SUMMARY_MODEL")
    summary_key: str | None = Field(None, alias="CLAWVM_SUMMARY_KEY", repr=False)


def _option(name: str, metavar: str, help: str) -> object:
    field = WorkerVariables.model_fields[name.replace("-", "_")]
    default = f"{field.alias}, or {field.default}" if field.default else field.alias
    return typer.Option(f"--{name}", metavar=metavar, help=f"{help} Default: {default}.")


@app.command()
def run(
    url: Url = None,
    queue_url: Annotated[
        str | None,
        _option("queue-url", "URL", "Another Redis for the job queue, as a cluster needs."),
    ] = None,
    retention: Annotated[
        str | None,
        _option(
            "retention",
            "TIME",
            "Erase sessions idle this long, such as 30d, unless their tenant has set another.",
        ),
    ] = None,
    archive_after: Annotated[
        str | None,
        _option(
            "archive-after",
            "TIME",
            "Archive sessions idle this long, and sooner as Redis fills; or off.",
        ),
    ] = None,
    lease: Annotated[
        str | None,
        _option("lease", "TIME", "Take over a dead process's work after this long."),
    ] = None,
    facts_after: Annotated[
        str | None,
        _option(
            "facts-after", "TIME", "Draw facts from remembering sessions idle this long, or off."
        ),
    ] = None,
    summary_url: Annotated[
        str | None,
        _option("summary-url", "URL", "An OpenAI-compatible URL, whose key is CLAWVM_SUMMARY_KEY."),
    ] = None,
    summary_model: Annotated[
        str | None, _option("summary-model", "NAME", "The model that writes summaries.")
    ] = None,
) -> None:
    """Do the background work of every namespace. Any number can run."""
    log_safely(SafeFormatter())
    variables = WorkerVariables.read()
    # An empty --retention turns the variable's off.
    kept = variables.retention if retention is None else retention
    source = "--retention" if retention else "CLAWVM_RETENTION"
    idle = parse_duration(source, kept, least=1) if kept else None
    source = "--lease" if lease else "CLAWVM_LEASE"
    seconds = parse_duration(source, lease or variables.lease, least=1)
    finished = _duration_or_off("facts-after", facts_after, variables.facts_after)
    archived = _duration_or_off("archive-after", archive_after, variables.archive_after)
    model = _model(
        summary_url or variables.summary_url,
        summary_model or variables.summary_model,
        variables.summary_key,
    )
    setup_tracing("clawvm-worker")
    with SyncEngine.create(url) as engine:
        chosen = queue_url or variables.queue_url
        with blaming("CLAWVM_QUEUE_URL" if chosen and not queue_url else None):
            queue = connect_to_queue(Address.parse(chosen) if chosen else engine.log.link.address)
        tasks = standard_tasks(seconds)
        tasks += [SummariesTask(model), StoryTask(model)] if model else []
        tasks += [FactsTask(model, finished)] if model and finished else []
        embedded_by = None
        if embedder := configured_embedder():
            from clawvm.engine.tasks.embedding import EmbeddingTask  # It needs an extra.

            tasks.append(embedding := EmbeddingTask(embedder))
            embedded_by = embedding.model
        engine.run(engine.log.partitions())  # A wrong URL is an error now, not a warning forever.
        runtime = Runtime(engine, seconds, tasks)
        start_retention(runtime, idle)
        if engine.log.archive.objects:
            start_archiving(runtime, archived)
        start_reindexing(runtime, embedded_by)
        work(runtime, queue)


def _duration_or_off(option: str, given: str | None, variable: str) -> int | None:
    source = f"--{option}" if given else f"CLAWVM_{option.replace('-', '_').upper()}"
    text = given or variable
    return None if text == "off" else parse_duration(source, text, least=1)


def _model(url: str | None, model: str | None, key: str | None) -> EndpointModel | None:
    if not (url or model):
        return None
    if not (model and url and url.startswith(("http://", "https://"))):
        raise InvalidInputError(
            "Summaries need --summary-model and an http(s) --summary-url, or "
            "CLAWVM_SUMMARY_MODEL and CLAWVM_SUMMARY_URL."
        )
    return EndpointModel(url, model, key)


def main() -> None:
    run_app(app, "clawvm-worker")
