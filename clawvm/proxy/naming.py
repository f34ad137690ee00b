"""Names a request's session, by our header and by the ids that a coding agent sends."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from clawvm.core.pages import MAX_NAME_CHARS
from clawvm.formats.base import Format
from clawvm.harnesses import thread_of
from clawvm.proxy.request import ProxyRequest

_ID = re.compile(r"[\w.:@-]{1,200}", re.ASCII)
_SIDE_CALLS = "side-calls"


class Naming(NamedTuple):
    """The session that a request asks for. Whether it gets it depends on who holds the name."""

    name: str | None
    person: Sequence[Any]
    parent: str | None = None
    """The session that it is erased with."""
    is_side_call: bool = False


def naming_of(request: ProxyRequest, format: Format) -> Naming:
    """Give a subagent, and a harness's side calls, a session beside the conversation's own."""
    thread = thread_of(format, request.headers, request.body)
    if not thread or not all(map(_ID.fullmatch, filter(None, (thread.session, thread.agent)))):
        return Naming(request.session, request.person)
    main, person = request.session or thread.session, thread.person or request.person
    if not (own := _SIDE_CALLS if thread.is_side_call else thread.agent):
        return Naming(main, person)
    name = f"{main}/{own}"
    if len(name) > MAX_NAME_CHARS:
        return Naming(None, person)
    return Naming(name, person, main, thread.is_side_call)
