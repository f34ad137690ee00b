"""Loading the team's settings from the function that `CLAWVM_PLUGINS` names."""

from __future__ import annotations

import pkgutil
import traceback
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import fields

from clawvm.core.environment import blaming
from clawvm.core.errors import InvalidInputError
from clawvm.engine.options import Options

_SETTINGS = tuple(field.name for field in fields(Options))
_in_plugin = ContextVar("in_plugin", default=False)


def load_plugin(name: str) -> tuple[Options, bool]:
    """Return the plugin's options, and whether they are final.

    They are not while the plugin itself is being imported or called, as when it makes a client.
    """
    if _in_plugin.get():
        return Options(), False
    importing = _modules_being_imported()
    final = (name.partition(":")[0] if ":" in name else name.rpartition(".")[0]) not in importing
    try:
        settings = _call(name)
    except (ImportError, AttributeError, NameError, ValueError, TypeError) as error:
        if not final or _lacking_module(error) in importing:
            return Options(), False
        problem = f"CLAWVM_PLUGINS must name a function, as module:function. {name!r}: {error}"
        raise InvalidInputError(problem) from error
    with blaming("CLAWVM_PLUGINS"):
        if not isinstance(settings, Mapping) or not set(settings) <= set(_SETTINGS):
            known = ", ".join(_SETTINGS)
            raise InvalidInputError(f"{name} must return a dict with any of: {known}.")
        return Options.checked(**settings), final


def _call(name: str) -> object:
    function = pkgutil.resolve_name(name)
    token = _in_plugin.set(True)
    try:
        return function()
    finally:
        _in_plugin.reset(token)


def _modules_being_imported() -> set[str]:
    frames = (frame for frame, _ in traceback.walk_stack(None))
    names = {f.f_globals.get("__name__", "") for f in frames if f.f_code.co_name == "<module>"}
    return names - {"__main__", ""}


def _lacking_module(error: Exception) -> str | None:
    """Find the module in which a name was not found."""
    if isinstance(error, ImportError):
        return error.name
    return getattr(error.obj, "__name__", None) if isinstance(error, AttributeError) else None


class PluginOptions:
    """The caller's options over the plugin's. A plugin that is not ready is asked again."""

    def __init__(self, given: Options, plugin: str | None) -> None:
        self._given = self._settled = given
        self._pending = plugin
        self.current()  # A bad plugin is an error now, not at the first write.

    @property
    def final(self) -> bool:
        """Whether `current` can no longer change."""
        return self._pending is None

    def current(self) -> Options:
        """Return the options as they stand."""
        if (name := self._pending) is None:
            return self._settled
        plugin, final = load_plugin(name)
        options = self._given.over(plugin)
        if final:
            self._settled, self._pending = options, None
        return options
