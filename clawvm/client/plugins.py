"""`CLAWVM_PLUGINS`: the application's own settings, for processes that it does not write."""

from __future__ import annotations

import os
import pkgutil
from collections.abc import Mapping
from typing import Any

from clawvm.core.errors import InvalidInputError

_SETTINGS = ("counter", "tool_policies", "validators", "pin_quota")


def plugin_settings() -> dict[str, Any]:
    """Keyword arguments for `ClawVM`, from the function that the variable names."""
    name = os.environ.get("CLAWVM_PLUGINS", "").strip()
    if not name:
        return {}
    try:
        settings = pkgutil.resolve_name(name)()
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        problem = f"CLAWVM_PLUGINS must name a function, as module:function. {name!r}: {error}"
        raise InvalidInputError(problem) from error
    if not isinstance(settings, Mapping) or not set(settings) <= set(_SETTINGS):
        raise InvalidInputError(f"{name} must return a dict with any of: {', '.join(_SETTINGS)}.")
    return dict(settings)
