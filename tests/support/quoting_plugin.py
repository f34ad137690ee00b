"""Settings for `CLAWVM_PLUGINS` that fail, and quote the text that they were given."""

import threading
import warnings

from clawvm import ToolPolicy


def fail(text, *_):
    try:
        raise KeyError(text)
    except KeyError as error:
        error.add_note(text)
        raise ExceptionGroup(text, [ValueError(text)]) from error


def validate(write):
    warnings.warn(write.content, stacklevel=1)
    thread = threading.Thread(target=fail, args=[write.content])
    thread.start()
    thread.join()
    fail(write.content)


def settings():
    return {"validators": [validate], "tool_policies": {"ledger": ToolPolicy(resolver=fail)}}


def validator_only():
    return {"validators": [lambda write: fail(write.content)]}
