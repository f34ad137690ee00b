"""The ASGI application."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from clawvm.engine.engine import AsyncEngine
from clawvm.server import (
    audit_routes,
    mcp_route,
    memory_routes,
    probes,
    problems,
    schemas,
    session_routes,
    tenant_routes,
    user_routes,
)
from clawvm.server.access import Gate
from clawvm.server.config import Config
from clawvm.server.front import DOCS_ASSETS, Front
from clawvm.server.inspector import routes as inspector
from clawvm.server.metrics import Metrics
from clawvm.server.proxy import routes as proxy
from clawvm.server.proxy.upstream import open_connections


def create_app(config: Config) -> FastAPI:
    engine = AsyncEngine.create(config.url, config.namespace)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with engine, open_connections(config.proxy.timeout) as app.state.upstreams:
            yield

    app = FastAPIOffline(
        title="ClawVM",
        summary="Virtual memory for LLM agents.",
        version=version("clawvm"),
        lifespan=lifespan,
        redoc_url=None,
        static_url=DOCS_ASSETS,
        # Swagger UI would otherwise show a badge from its makers' site.
        swagger_ui_parameters={"validatorUrl": None},
        # `Front` makes the request's span. FastAPI's own would repeat it, and quote the URL.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys(problems.EXPECTED, problems.explain),
    )
    # `FastAPIOffline` always adds a page for OAuth's redirect, and nothing here uses OAuth.
    unused = app.swagger_ui_oauth2_redirect_url
    app.router.routes[:] = [r for r in app.routes if getattr(r, "path", None) != unused]
    app.state.config, app.state.engine, app.state.metrics = config, engine, Metrics()
    app.add_middleware(
        Front,
        gate=Gate(config, engine),
        max_body_bytes=config.max_body_bytes,
        max_turns=config.max_turns,
    )
    content = {problems.MEDIA_TYPE: {"schema": schemas.Problem.model_json_schema()}}
    errors: dict[int | str, dict[str, Any]] = {
        "4XX": {"description": "Refused; `code` says why.", "content": content},
        503: {
            "description": "Redis is unreachable or full, or the replica is busy.",
            "content": content,
        },
    }
    # Routes are tried in order, and the proxy's are the busiest.
    app.include_router(proxy.router)
    app.include_router(mcp_route.router)
    for router in (
        session_routes.router,
        memory_routes.router,
        user_routes.router,
        tenant_routes.router,
        audit_routes.router,
        probes.router,
    ):
        app.include_router(router, responses=errors)
    inspector.install(app)
    return app
