"""What a replay came to, beside the baselines."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from clawvm.client.sync import Session
from clawvm.engine.engine import SyncEngine
from clawvm.engine.inspection import Inspector
from clawvm.harnesses.transcripts import RecordedSession
from clawvm.replay.baselines import Baselines
from clawvm.replay.comparison import CompactionLoss, Comparison, Facts
from clawvm.replay.cost import CostTotals, RequestSize, total_usage
from clawvm.replay.runner import ReplayedTurn, replay


@dataclass(frozen=True, kw_only=True)
class Report:
    """What a replay came to. Its fields are the keys of `clawvm replay --json`."""

    session: str | None
    """None if it was not kept."""
    format: str = "openai"
    harness: str | None = None
    budget: int
    messages: int
    turns: Sequence[ReplayedTurn]
    paged_out: Sequence[dict[str, Any]]
    """The rows of the page table that the last request did not hold in full."""
    usage: dict[str, CostTotals]
    """By strategy: `clawvm`, `harness`, `everything` and `truncation`."""
    facts: Mapping[str, Facts] = field(default_factory=dict)
    compactions: Sequence[CompactionLoss] = ()
    unknown_records: Mapping[str, int] = field(default_factory=dict)
    left_out: Mapping[str, int] = field(default_factory=dict)
    warnings: Sequence[str] = ()


def replay_and_report(
    engine: SyncEngine,
    transcript: RecordedSession,
    session: str,
    budget: int,
    progress: Callable[[Iterable[ReplayedTurn]], Iterable[ReplayedTurn]] = iter,
) -> Report:
    comparison = Comparison(transcript)
    target = Session(engine, engine.session(session, budget=budget, format=transcript.format))
    turns = list(progress(replay(transcript, target, comparison.observe)))
    baselines = Baselines(transcript, [turn.messages for turn in turns])
    requests = {
        "clawvm": [RequestSize(turn.tokens, turn.cached_tokens) for turn in turns],
        "harness": comparison.requests,
        "everything": baselines.send_everything(),
        "truncation": baselines.truncate(budget),
    }
    pages = [page for page in Inspector(engine).pages(session) if page["role"] != "memory"]
    return Report(
        session=session,
        format=transcript.format,
        harness=transcript.harness,
        budget=budget,
        messages=len(transcript.messages),
        turns=turns,
        paged_out=[page for page in pages if page["resolution"] not in ("full", None)],
        usage={name: total_usage(sizes, budget) for name, sizes in requests.items()},
        facts=comparison.facts,
        compactions=comparison.compactions,
        unknown_records=transcript.unknown,
        left_out=transcript.left_out,
        warnings=transcript.warnings,
    )
