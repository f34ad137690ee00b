"""Spans, through the application's OpenTelemetry provider. They never hold page text."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext

from opentelemetry import trace

from clawvm.turn.render import Prompt

_tracer = trace.get_tracer("clawvm")
_NO_SPAN = nullcontext(trace.INVALID_SPAN)


def span(name: str) -> AbstractContextManager[trace.Span]:
    # With no provider set, even a span that does nothing costs a twentieth of a turn.
    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        return _NO_SPAN
    return _tracer.start_as_current_span(name)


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
    for fault in prompt.faults:
        about = {"clawvm.fault": fault.kind, "clawvm.page": fault.page, "clawvm.cause": fault.cause}
        span.add_event("clawvm.fault", about)
