"""A worker's spans, which join the traces of the turns that gave it work."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from clawvm.core.events import Commit, TurnTaken
from clawvm.engine.session import SessionOps
from clawvm.engine.tracing import spans
from clawvm.store.effects import Op

T = TypeVar("T")

# The SDK keeps no more links than this.
_COMMITS_PER_BATCH = 128


@dataclass(slots=True)
class _Progress:
    """How far a task has followed a session in this process. Any worker may take the next batch."""

    seq: int = 0
    latest_turn: Context | None = None


class _ProgressByTask(dict[str, _Progress]):
    pass


def traced_run(session: SessionOps, task: str, work: Op[T]) -> Op[T]:
    """Run a task in a span of its own for this session, so no trace refers to another tenant's."""
    if not spans.enabled():
        return (yield from work)
    progress = session.log.caches(session.scope).of(_ProgressByTask).setdefault(task, _Progress())
    replica = session.log.replica(session.scope)
    last = replica.table.seq
    first = max(progress.seq, last - _COMMITS_PER_BATCH) + 1
    commits = yield from session.log.between(replica.keys, first, last)
    batch = [each for each in commits if TurnTaken in map(type, each.events)]
    turns = _contexts(batch)
    progress.seq = last
    if batch:
        progress.latest_turn = turns[-1] if turns else None
    about = {**spans.about_session(session.scope), "clawvm.task": task, "clawvm.turns": len(batch)}
    with spans.span(
        "clawvm.worker",
        context=progress.latest_turn,
        kind=trace.SpanKind.CONSUMER,
        links=[trace.Link(_span_of(turn)) for turn in turns[:-1]],
        attributes=about,
    ):
        return (yield from work)


def traced_summary(session: SessionOps, page: str, work: Op[T]) -> Op[T]:
    if not spans.enabled():
        return (yield from work)
    about = spans.about_session(session.scope) | {"clawvm.page": page}
    with spans.span("clawvm.summary", attributes=about):
        return (yield from work)


def _contexts(commits: Sequence[Commit]) -> list[Context]:
    contexts = [
        TraceContextTextMapPropagator().extract({"traceparent": str(commit.traceparent)})
        for commit in commits
        if commit.traceparent
    ]
    return [context for context in contexts if _span_of(context).is_valid]


def _span_of(context: Context) -> trace.SpanContext:
    return trace.get_current_span(context).get_span_context()
