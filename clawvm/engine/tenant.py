"""Reads and changes a tenant's settings, for the command line and the service."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from pydantic import ValidationError

from clawvm.core.errors import AccessDeniedError, InvalidInputError
from clawvm.core.quantities import parse_count, parse_duration, parse_size
from clawvm.engine.context import Context
from clawvm.store.effects import Op
from clawvm.store.settings_lock import alone
from clawvm.store.tenants import TenantSettings
from clawvm.store.usage import stored_bytes

OFF, FOREVER = "off", "forever"
LIMITS = ("requests_per_minute", "stored_bytes")

Changes = Mapping[str, int | str | None]
"""New values by setting. None clears one."""

# JSON's and Lua's numbers are exact up to here.
_LARGEST = 2**53
_DURATION = partial(parse_duration, least=1)
_PARSERS: dict[str, Callable[[str, str], int]] = {
    "requests_per_minute": parse_count,
    "stored_bytes": parse_size,
    "session_retention": _DURATION,
    "message_retention": _DURATION,
    "page_retention": _DURATION,
}


def parse_changes(given: Changes, spell: Callable[[str], str] = str) -> Changes:
    """Read settings as people type them. `spell` gives a setting's name for an error."""
    return {name: _parse(name, value, spell(name)) for name, value in given.items()}


def with_changes(settings: TenantSettings, changes: Changes) -> TenantSettings:
    try:
        return TenantSettings.model_validate(settings.model_dump() | dict(changes))
    except ValidationError as error:
        first = error.errors()[0]
        raise InvalidInputError(f"{first['loc'][0]}: {first['msg']}.") from None


def describe_tenant(context: Context) -> Op[dict[str, Any]]:
    """Report a tenant's settings, and the bytes that it stores."""
    settings = yield from context.log.tenants.read(context.namespace)
    used = yield from stored_bytes(context.log, context.namespace)
    return {"namespace": context.namespace, **settings.model_dump(), "bytes_in_use": used}


def change_settings(context: Context, changes: Changes, *, may_lift_limits: bool) -> Op[None]:
    """Change some of a tenant's settings, and leave the others as they are."""
    return alone(context.log.link, context.namespace, _change(context, changes, may_lift_limits))


def _change(context: Context, changes: Changes, may_lift_limits: bool) -> Op[None]:
    tenants = context.log.tenants
    before = yield from tenants.read(context.namespace)
    after = with_changes(before, changes)
    if not may_lift_limits:
        _require_no_higher(before, after)
    if after != before:
        yield from tenants.write(context.namespace, after)


def _parse(name: str, value: int | str | None, what: str) -> int | str | None:
    if isinstance(value, str):
        word = value.strip().lower()
        if word == FOREVER and name == "session_retention":
            return FOREVER
        if word == OFF or (word == FOREVER and name not in LIMITS):
            return None
        try:
            value = _PARSERS[name](what, value)
        except InvalidInputError as error:
            raise InvalidInputError(f"{error} To clear it, give {OFF}.") from None
    if value is not None and not 0 < value <= _LARGEST:
        raise InvalidInputError(f"{what} must be between 1 and {_LARGEST:,}.")
    return value


def _require_no_higher(before: TenantSettings, after: TenantSettings) -> None:
    for name in LIMITS:
        limit, wanted = getattr(before, name), getattr(after, name)
        if limit is not None and (wanted is None or wanted > limit):
            raise AccessDeniedError(
                f"A tenant cannot raise or clear its own {name}, which is {limit:,}. Whoever runs "
                "the service can, with clawvm tenant set."
            )
