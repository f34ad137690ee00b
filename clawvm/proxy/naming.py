"""Names a request's session, by our header and by the ids that a coding agent sends.

Claude Code's and Codex's ids give `claude-ID` and `codex-ID`. A subagent has `NAME/AGENT`, and side
calls, such as the one that makes a title, share `NAME/side-calls`. Both are erased with `NAME`.
"""

from __future__ import annotations

import re

from clawvm.core.pages import MAX_NAME_CHARS
from clawvm.formats.base import Format
from clawvm.harnesses import thread_of
from clawvm.harnesses.profile import Thread
from clawvm.proxy.request import ProxyRequest

_LONGEST_ID = 200
_ID = re.compile(rf"[\w.:@-]{{1,{_LONGEST_ID}}}", re.ASCII)
_SIDE_CALLS = "side-calls"


def thread_for(request: ProxyRequest, format: Format) -> Thread | None:
    """Read a harness's ids, if they can name a session. Our own header comes before them."""
    thread = thread_of(format, request.headers, request.body)
    if not thread or not all(map(_ID.fullmatch, filter(None, (thread.session, thread.agent)))):
        return None
    if len(session := request.session or thread.session) > MAX_NAME_CHARS - 2 * _LONGEST_ID:
        return None
    return thread._replace(
        session=session, agent=_SIDE_CALLS if thread.is_side_call else thread.agent
    )
