"""Spans, through the application's OpenTelemetry provider. Text is in them only on request."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from opentelemetry import trace

from clawvm.core.environment import Environment
from clawvm.core.errors import ClawVMError
from clawvm.store.keys import Scope

tracer = trace.get_tracer("clawvm")


def enabled() -> bool:
    """Tell whether the application has set a tracer provider.

    With no provider set, even a span that does nothing costs a twentieth of a turn.
    """
    return not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)


def text_allowed() -> bool:
    """Tell whether spans may hold the text of messages."""
    return Environment.read().trace_text


@contextmanager
def span(name: str, **options: Any) -> Iterator[trace.Span]:
    """Open a span that records no error's message, since that can quote a page."""
    with tracer.start_as_current_span(
        name, record_exception=False, set_status_on_exception=False, **options
    ) as current:
        try:
            yield current
        except Exception as error:
            kind = error.code if isinstance(error, ClawVMError) else type(error).__name__
            current.set_attribute("error.type", kind)
            current.set_status(trace.StatusCode.ERROR, kind)
            if text_allowed():
                current.record_exception(error)
            raise


def about_session(scope: Scope) -> dict[str, str]:
    """Return the attributes that name a session."""
    return {"gen_ai.conversation.id": scope.id, "clawvm.namespace": scope.namespace}


def present(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Drop the attributes that have no value."""
    return {key: value for key, value in attributes.items() if value is not None}
