"""Spans, through the application's OpenTelemetry provider. They never hold page text."""

from __future__ import annotations

from opentelemetry import trace

from clawvm.turn.render import Prompt

tracer = trace.get_tracer("clawvm")


def describe_turn(span: trace.Span, session: str, prompt: Prompt) -> None:
    if not span.is_recording():
        return
    attributes: dict[str, str | int | None] = {
        "gen_ai.conversation.id": session,
        "clawvm.turn": prompt.turn,
        "clawvm.tokens": prompt.tokens,
        "clawvm.cached_tokens": prompt.cached_tokens,
        "clawvm.repack": prompt.repack,
        "clawvm.cache_break": prompt.cache_break,
    }
    span.set_attributes({key: value for key, value in attributes.items() if value is not None})
