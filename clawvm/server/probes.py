"""The routes that an orchestrator and Prometheus call."""

from __future__ import annotations

import contextlib

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest

from clawvm.core.errors import StoreUnavailableError
from clawvm.server.metrics import as_gauges, measure_store
from clawvm.server.replies import Reply
from clawvm.server.schemas import Health
from clawvm.store import status
from clawvm.store.redis.patience import Patience

_STORE_SECONDS = 2

router = APIRouter(tags=["operations"])


@router.get("/healthz", response_model=Health)
async def alive() -> Reply:
    """Say that the process is serving, whether or not Redis is."""
    return Reply({"status": "ok"})


@router.get("/readyz", response_model=Health)
async def ready(request: Request) -> Reply:
    """Say whether Redis answers, or the proxy is set to go on without it."""
    state = request.app.state
    engine = state.engine
    # One that has never reached Redis knows no rules, and must not replace one that does.
    has_reached = getattr(state, "was_ready", False) or engine.log.manifest.partitions
    if has_reached and state.config.proxy.on_outage == "continue":
        return Reply({"status": "ok"})
    try:
        with Patience(_STORE_SECONDS):
            await engine.run(status.ping(engine.log))
    except (TimeoutError, StoreUnavailableError):
        # Anyone may ask, so Redis's address is left out.
        raise StoreUnavailableError("Redis does not answer. Run clawvm doctor.") from None
    state.was_ready = True
    return Reply({"status": "ok"})


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request) -> PlainTextResponse:
    """Prometheus metrics."""
    state, store = request.app.state, {"clawvm_redis_up": 0.0}
    with contextlib.suppress(TimeoutError, StoreUnavailableError), Patience(_STORE_SECONDS):
        await state.engine.run(measure_store(state.engine.log, store, state.config.name_tenants))
    text = generate_latest(state.metrics.registry) + generate_latest(as_gauges(store))
    return PlainTextResponse(text, media_type="text/plain; version=0.0.4")
