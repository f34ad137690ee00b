"""Reports an unexpected error by its type and frames. Its message could quote stored text."""

from __future__ import annotations

import logging
import sys
import threading
import traceback
import warnings
from typing import Any

from clawvm.core.errors import AccessDeniedError, ClawVMError, StoreUnavailableError


def summary(error: BaseException) -> str:
    """Describe an error in one line.

    Only the errors whose words are all ClawVM's own keep their message.
    """
    kind = type(error).__name__
    if isinstance(error, StoreUnavailableError | AccessDeniedError):
        return f"{kind}: {error}"
    return f"{kind}: {error.code}" if isinstance(error, ClawVMError) else kind


def describe(error: BaseException) -> str:
    """Return a traceback of the error and its causes, with no messages, source or values."""
    reports, seen, waiting = [], set(), [error]
    while waiting:
        if id(each := waiting.pop()) in seen:
            continue
        seen.add(id(each))
        frames = [
            f'  File "{frame.f_code.co_filename}", line {line}, in {frame.f_code.co_name}'
            for frame, line in traceback.walk_tb(each.__traceback__)
        ]
        reports.append("\n".join(["Traceback (most recent call last):", *frames, summary(each)]))
        if cause := each.__cause__ or (None if each.__suppress_context__ else each.__context__):
            waiting.append(cause)
        if isinstance(each, BaseExceptionGroup):
            waiting += each.exceptions
    return "\nIt came from:\n".join(reports)


def log_failure(log: logging.Logger, message: str, error: BaseException) -> None:
    """Log an error's traceback without its message.

    The record does not carry the error, so an application's handlers cannot print it.
    """
    log.error("%s\n%s", message, describe(error))


class SafeFormatter(logging.Formatter):
    """A formatter that leaves exceptions' messages out of what other libraries log."""

    def format(self, record: logging.LogRecord) -> str:
        text = f"{self.formatTime(record)} {record.levelname} {self.message_of(record)}"
        return "\n".join(filter(None, (text, self.exception_of(record))))

    def message_of(self, record: logging.LogRecord) -> str:
        message = str(_without_message(record.msg))
        if isinstance(record.args, tuple) and record.args:
            message %= tuple(map(_without_message, record.args))
        elif record.args:
            message %= record.args
        # After its first line, asyncio prints the task, with its result or its error.
        return message.partition("\n")[0] if record.name == "asyncio" else message

    def exception_of(self, record: logging.LogRecord) -> str | None:
        error = record.exc_info and record.exc_info[1]
        return describe(error) if error else None


def log_safely(formatter: SafeFormatter, level: int = logging.INFO) -> None:
    """Send a process's logs, warnings and threads' failures through the formatter, to stderr."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(formatter)
    logging.basicConfig(level=level, handlers=[handler], force=True)
    warnings.showwarning = _log_warning
    threading.excepthook = _log_thread_failure


def _without_message(value: object) -> object:
    return summary(value) if isinstance(value, BaseException) else value


def _log_warning(
    message: object, category: type[Warning], filename: str, lineno: int, *_: Any, **__: Any
) -> None:
    """Log a warning's category and place, without its message.

    Pydantic's warnings, for one, quote the values that they are about.
    """
    logging.getLogger("py.warnings").warning("%s at %s:%d", category.__name__, filename, lineno)


def _log_thread_failure(failure: threading.ExceptHookArgs) -> None:
    if failure.exc_value and not isinstance(failure.exc_value, SystemExit):
        log_failure(logging.getLogger("clawvm"), "A thread failed.", failure.exc_value)
