"""One JSON object a line, with the current trace, and no secrets or stored text."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable
from datetime import UTC, datetime

from opentelemetry import trace

from clawvm.core.failures import SafeFormatter, log_safely


class JsonLines(SafeFormatter):
    def __init__(self, redact: Callable[[str], str]) -> None:
        super().__init__()
        self._redact = redact

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": self._redact(self.message_of(record)),
            **getattr(record, "fields", {}),
        }
        if (span := trace.get_current_span().get_span_context()).is_valid:
            line |= {"trace_id": f"{span.trace_id:032x}", "span_id": f"{span.span_id:016x}"}
        if exception := self.exception_of(record):
            line["exception"] = self._redact(exception)
        return json.dumps(line)


def log_as_json(redact: Callable[[str], str]) -> None:
    log_safely(JsonLines(redact))
    # The MCP SDK would add several lines to each request's own.
    logging.getLogger("mcp").setLevel(logging.WARNING)
