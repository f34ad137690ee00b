"""Decides whether a proxied request's session remembers, and with which others."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from clawvm.core.errors import InvalidInputError
from clawvm.core.person_groups import person_group
from clawvm.proxy.request import ProxyRequest


def remember_for(request: ProxyRequest, person: Sequence[Any]) -> bool | str:
    """Return the session's `remember`. `person` is the end user, as the body names them.

    A provider's key is never taken for a user, since one application's users all share it.
    """
    if not request.remember:
        return False
    if request.user is None:
        if request.headers.get("x-clawvm-remember"):
            raise InvalidInputError(
                "X-ClawVM-Remember needs a user. Send X-ClawVM-User, or a token bound to one."
            )
        return False
    if person and not (request.one_person or request.headers.get("x-clawvm-user")):
        # Only the token gave the user, and the body says that it may serve several people.
        return person_group(request.remember, person)
    return request.remember
