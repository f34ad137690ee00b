"""What a replay came to, beside the baselines."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from clawvm.client.inspection import Inspector
from clawvm.formats.transcripts import Transcript
from clawvm.replay.baselines import Baselines
from clawvm.replay.cost import RequestSize, Usage, total_usage
from clawvm.replay.runner import Turn


@dataclass(frozen=True, kw_only=True)
class Report:
    """Its fields are the keys of `clawvm replay --json`."""

    session: str
    budget: int
    messages: int
    turns: Sequence[Turn]
    paged_out: Sequence[dict[str, Any]]
    """The rows of the page table that the last request did not hold in full."""
    usage: dict[str, Usage]
    """By strategy: `clawvm`, `everything` and `truncation`."""


def build_report(
    transcript: Transcript, turns: Sequence[Turn], inspector: Inspector, session: str, budget: int
) -> Report:
    baselines = Baselines(transcript, [turn.messages for turn in turns])
    requests = {
        "clawvm": [RequestSize(turn.tokens, turn.cached_tokens) for turn in turns],
        "everything": baselines.send_everything(),
        "truncation": baselines.truncate(budget),
    }
    pages = [page for page in inspector.pages(session) if page["role"] != "memory"]
    return Report(
        session=session,
        budget=budget,
        messages=len(transcript.messages),
        turns=turns,
        paged_out=[page for page in pages if page["resolution"] not in ("full", None)],
        usage={name: total_usage(sizes, budget) for name, sizes in requests.items()},
    )
