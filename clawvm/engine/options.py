"""The client's options that both its caller and a plugin can give, and how the two combine."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from types import FunctionType, MethodType
from typing import Any

from clawvm.core.errors import InvalidInputError
from clawvm.engine import checks
from clawvm.memory.writes import Validator
from clawvm.text.tokens import Counter, get_counter
from clawvm.turn.settings import ToolPolicy

DEFAULT_PIN_QUOTA = 16_000
_MOST_WRAPPERS = 4


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options that a caller or a plugin gave."""

    counter: Counter | None = None
    tool_policies: Mapping[str, ToolPolicy] = field(default_factory=dict)
    validators: Sequence[Validator] = ()
    pin_quota: int | None = None

    @classmethod
    def checked(
        cls,
        counter: str | Callable[[str], int] | None = None,
        tool_policies: Mapping[str, ToolPolicy] | None = None,
        validators: Sequence[Validator] = (),
        pin_quota: int | None = None,
    ) -> Options:
        """Make options from a caller's arguments, or raise if one is invalid."""
        if not isinstance(tool_policies, Mapping | None) or not all(
            isinstance(policy, ToolPolicy) for policy in (tool_policies or {}).values()
        ):
            raise InvalidInputError("tool_policies must map tool names to ToolPolicy objects.")
        if not isinstance(validators, list | tuple) or not all(map(callable, validators)):
            raise InvalidInputError("validators must be a list of functions.")
        if any(map(inspect.iscoroutinefunction, validators)):
            raise InvalidInputError("validators cannot be async. They are run in a thread.")
        if pin_quota is not None:
            checks.whole_number("pin_quota", pin_quota, least=0)
        return cls(
            counter=None if counter is None else get_counter(counter),
            tool_policies=dict(tool_policies or {}),
            validators=tuple(validators),
            pin_quota=pin_quota,
        )

    def over(self, plugin: Options) -> Options:
        """Combine these options with a plugin's. These win, but the validators of both run."""
        theirs = [v for v in plugin.validators if not any(_same(v, own) for own in self.validators)]
        return Options(
            counter=plugin.counter if self.counter is None else self.counter,
            tool_policies={**plugin.tool_policies, **self.tool_policies},
            validators=(*theirs, *self.validators),
            pin_quota=plugin.pin_quota if self.pin_quota is None else self.pin_quota,
        )


class LateValidators(Sequence[Validator]):
    """Validators that are looked up at each write, for a handle made before its plugin is ready."""

    def __init__(self, current: Callable[[], Sequence[Validator]]) -> None:
        self._current = current

    def __len__(self) -> int:
        return len(self._current())

    def __getitem__(self, index: Any) -> Any:
        return self._current()[index]


def _same(one: Any, other: Any, depth: int = _MOST_WRAPPERS) -> bool:
    """Tell whether two validators are certainly the same check.

    In `ClawVM(**settings())` the plugin's function runs twice, and makes its lambdas twice.
    """
    if one is other:
        return True
    if type(one) is not type(other) or depth < 0:
        return False
    try:
        # What cannot be hashed can change, so that being equal now proves nothing.
        if isinstance(one, Hashable) and one in {other}:
            return True
        if isinstance(one, FunctionType | MethodType | partial) or _is_plain_object(one):
            pairs = zip(_parts(one), _parts(other), strict=True)
            return all(_same(*pair, depth - 1) for pair in pairs)
    except (TypeError, ValueError):
        pass
    return False


def _is_plain_object(value: Any) -> bool:
    """Tell whether an object's attributes are all the state that it has."""
    kind: Any = type(value)
    return kind.__new__ is object.__new__ and not getattr(kind, "__slots__", ())


def _parts(function: Any) -> list[Any]:
    """List what a callable is made of."""
    if isinstance(function, MethodType):
        return [function.__func__, function.__self__]
    if isinstance(function, partial):
        return [function.func, function.args, *function.keywords.items()]
    if not isinstance(function, FunctionType):
        return list(vars(function).items())
    code, cells = function.__code__, function.__closure__ or ()
    defaults = [function.__defaults__, *(function.__kwdefaults__ or {}).items()]
    return [code, code.co_filename, *defaults, *(cell.cell_contents for cell in cells)]
