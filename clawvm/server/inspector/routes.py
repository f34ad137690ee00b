"""Adds the inspector to the service. Its JSON routes are private to the page."""

from __future__ import annotations

from fastapi import Depends, FastAPI

from clawvm.server.inspector import listing_routes, memory_routes, session_routes, shell
from clawvm.server.inspector.parameters import refuse_plainly
from clawvm.server.inspector.timeline import Timelines


def install(app: FastAPI) -> None:
    app.state.timelines = Timelines(app.state.engine.log)
    app.include_router(shell.router, include_in_schema=False)
    for each in (listing_routes, session_routes, memory_routes):
        app.include_router(
            each.router,
            prefix="/inspector",
            dependencies=[Depends(refuse_plainly)],
            include_in_schema=False,
        )
