"""The span of one turn.

A turn's decision is pure and may run several times, so it only says which phase it is in. The
child spans are made afterwards, from the run that stood.
"""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from typing import get_args

from opentelemetry import trace

from clawvm.core.errors import BudgetError
from clawvm.core.pages import Resolution, message_number
from clawvm.core.transcript import Transcript
from clawvm.engine.placements import parts_of_pages
from clawvm.engine.tracing import spans
from clawvm.formats.messages import History
from clawvm.store.effects import Op
from clawvm.store.keys import Scope
from clawvm.turn.layout.memory_relevance import FindPages
from clawvm.turn.layout.page_in import Find
from clawvm.turn.pages import Pages
from clawvm.turn.render.prompt import Prompt
from clawvm.turn.slots import Tools
from clawvm.turn.take import Phase, take_turn

TakeTurn = Callable[[Pages, History | None, Tools, str, Find, FindPages], Prompt | BudgetError]

_LATEST_MESSAGES = 50
_MESSAGE_CHARS = 1_000


def traced_turn(
    scope: Scope, budget: int | None, assemble: Callable[[TakeTurn], Op[Prompt]]
) -> Op[Prompt]:
    """Run `assemble` inside a span, with a child for each step of the turn."""
    about = spans.about_session(scope) | spans.present({"clawvm.budget": budget})
    with spans.span("clawvm.turn", attributes=about) as span:
        if not span.is_recording():
            return (yield from assemble(take_turn))
        recording = _Recording()
        try:
            prompt = yield from assemble(recording.take_turn)
        except BudgetError as error:
            span.set_attribute("clawvm.shortfall", error.shortfall)
            raise
        finally:
            recording.add_children()
            span.set_attribute("clawvm.attempts", recording.attempts)
        _describe_layout(span, recording.pages)
        _describe_prompt(span, prompt)
        return prompt


class _Recording:
    """Times the steps of a turn."""

    pages: Pages

    def __init__(self) -> None:
        self.attempts = 0
        self._began = time.time_ns()
        self._starts = {"ingest": self._began}

    def take_turn(
        self,
        pages: Pages,
        history: History | None,
        tools: Tools,
        model: str,
        find: Find,
        find_pages: FindPages,
    ) -> Prompt | BudgetError:
        """Take the turn, noting when each step begins."""
        # A run that was given up counts as ingesting: it found what the process had yet to read.
        self._starts = {"ingest": self._began}
        self.pages = pages
        self.attempts += 1
        outcome = take_turn(pages, history, tools, model, find, find_pages, self._enter)
        self._starts["commit"] = time.time_ns()
        return outcome

    def add_children(self) -> None:
        """Add a span for each step that was timed."""
        ends = [*self._starts.values(), time.time_ns()][1:]
        for (phase, start), end in zip(self._starts.items(), ends, strict=True):
            spans.tracer.start_span(f"clawvm.{phase}", start_time=start).end(max(start, end))

    def _enter(self, phase: Phase) -> None:
        self._starts[phase] = time.time_ns()


def _describe_layout(span: trace.Span, pages: Pages) -> None:
    transcript = pages.transcript
    attributes = {f"clawvm.pages.{name}": n for name, n in _by_resolution(transcript).items()}
    span.set_attributes(attributes)
    if transcript.turn:
        span.set_attribute("clawvm.budget", transcript.turn.budget)
    if ranges := [block.parts[0].page for block in transcript.blocks if block.kind == "digest"]:
        span.set_attribute("clawvm.paged_out", ",".join(ranges))
    if not pages.draft.events:
        span.set_attribute("clawvm.repeated", True)


def _by_resolution(transcript: Transcript) -> dict[Resolution, int]:
    shown: dict[str, Resolution] = {}
    for block in transcript.blocks:
        for part in parts_of_pages(block):
            if block.shows_pages or part.revision:
                # A note may hold several pieces of a page, the fullest first.
                shown.setdefault(part.page, part.resolution)
    resolutions, visible = list(shown.values()), transcript.visible
    counts = {name: resolutions.count(name) for name in get_args(Resolution)}
    counts["full"] += sum(bool(s and s.load.tokens) for s in (transcript.system, transcript.tools))
    counts["pointer"] += len(visible) - sum((message_number(p) or 0) in visible for p in shown)
    return counts


def _describe_prompt(span: trace.Span, prompt: Prompt) -> None:
    attributes = {
        "clawvm.turn": prompt.turn,
        "clawvm.tokens": prompt.tokens,
        "clawvm.cached_tokens": prompt.cached_tokens,
        "clawvm.repack": prompt.repack,
        "clawvm.cache_break": prompt.cache_break,
    }
    span.set_attributes(spans.present(attributes))
    for fault in prompt.faults:
        about = {"clawvm.fault": fault.kind, "clawvm.page": fault.page, "clawvm.cause": fault.cause}
        span.add_event("clawvm.fault", about)
    for rejection in prompt.rejected:
        about = {
            "clawvm.code": rejection.code,
            "clawvm.scope": rejection.scope,
            "clawvm.page": rejection.page,
            "clawvm.op": rejection.op,
            "clawvm.by": rejection.by,
        }
        span.add_event("clawvm.write_rejected", about)
    if spans.text_allowed():
        latest = prompt.messages[-_LATEST_MESSAGES:]
        span.set_attribute("clawvm.messages", [_excerpt(message) for message in latest])


def _excerpt(message: object) -> str:
    text = json.dumps(message, ensure_ascii=False)
    return text if len(text) <= _MESSAGE_CHARS else f"{text[:_MESSAGE_CHARS]}…"
