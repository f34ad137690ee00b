"""Names the remembering group that the proxy gives each end user behind one user's token."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from clawvm.core.texts import fingerprint

_PREFIX = "person-"


def person_group(remember: bool | str, person: Sequence[Any]) -> str:
    """Return an end user's own group, in place of the one that the request asked for."""
    return _PREFIX + fingerprint([remember, *person])


def is_person_group(group: str) -> bool:
    """Tell whether a group is named as `person_group` names them."""
    return group.startswith(_PREFIX) and len(group) == len(person_group(True, ()))
