"""Keeps a conversation that began with `clawvm run --remember` in its project."""

from __future__ import annotations

from dataclasses import replace

from clawvm.engine.engine import Engine
from clawvm.formats.base import Format
from clawvm.proxy.naming import thread_for
from clawvm.proxy.request import ProxyRequest
from clawvm.store.effects import Op
from clawvm.store.transact import table_or_stub


def in_its_project(
    engine: Engine, request: ProxyRequest, format: Format, project: str
) -> Op[ProxyRequest]:
    """Give a request to the project that owns its session.

    Otherwise it would start a copy with no user, which erasing the project would not reach.
    """
    thread = thread_for(request, format)
    if not (name := thread.session if thread else request.session):
        return request
    table = yield from table_or_stub(engine.log, engine.context.scope("session", name))
    opened = table.transcript.opened
    is_projects = opened is not None and opened.user == project
    return replace(request, user=project, remember=project) if is_projects else request
