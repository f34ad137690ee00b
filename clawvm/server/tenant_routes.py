"""The routes for a tenant's own settings."""

from __future__ import annotations

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request
from pydantic import BaseModel, ConfigDict, Field

from clawvm.core.errors import AccessDeniedError, InvalidInputError
from clawvm.engine import tenant
from clawvm.engine.engine import AsyncEngine
from clawvm.engine.retention.sweep import Expired, Failed, Retention, apply_retention
from clawvm.server.access import Admin
from clawvm.server.large_bodies import BodyRoute
from clawvm.server.replies import Reply

router = APIRouter(prefix="/v1/tenant", route_class=BodyRoute)

_MOST_LISTED = 1_000
_DURATION = "Seconds, or text such as `30d`. `null` or `off` clears it."


class TenantChanges(BaseModel):
    """The settings to change. Those that are left out stay as they are."""

    model_config = ConfigDict(extra="forbid", strict=True)

    requests_per_minute: int | str | None = Field(None, examples=[None])
    stored_bytes: int | str | None = Field(
        None, description="Bytes, or text such as `10GB`.", examples=[None]
    )
    session_retention: int | str | None = Field(
        None, description=f"{_DURATION} `forever` overrides the workers' default.", examples=[None]
    )
    message_retention: int | str | None = Field(None, description=_DURATION, examples=[None])
    page_retention: int | str | None = Field(None, description=_DURATION, examples=[None])


class Tenant(BaseModel):
    """A tenant's settings, in bytes and seconds. `null` means that one is not set."""

    namespace: str
    requests_per_minute: int | None
    stored_bytes: int | None
    session_retention: int | Literal["forever"] | None
    message_retention: int | None
    page_retention: int | None
    bytes_in_use: int


class RetentionReport(BaseModel):
    """What retention erased, or would erase. Each list ends at 1,000, and `counts` is of all."""

    dry_run: bool
    counts: dict[str, int]
    sessions: list[str]
    messages: list[Expired]
    pages: list[Expired]
    failed: list[Failed]


async def _whole_tenant(caller: Admin) -> AsyncEngine:
    if caller.user is not None:
        raise AccessDeniedError("A token bound to a user cannot reach the tenant's settings.")
    return caller.engine


TenantEngine = Annotated[AsyncEngine, Depends(_whole_tenant)]
Unsaved = Annotated[
    str | None, Query(description="Such as `30d`, or `off`, in place of the saved setting.")
]


@router.get("", response_model=Tenant)
async def get_tenant(engine: TenantEngine) -> Reply:
    """Read the tenant's limits and retention, and the bytes that it stores."""
    return Reply(await engine.run(tenant.describe_tenant(engine.context)))


@router.patch("", response_model=Tenant)
async def change_tenant(engine: TenantEngine, body: TenantChanges) -> Reply:
    """Change some of the settings. A token can lower a limit, but not raise or clear it."""
    changes = tenant.parse_changes(body.model_dump(exclude_unset=True))
    await engine.run(tenant.change_settings(engine.context, changes, may_lift_limits=False))
    return await get_tenant(engine)


@router.get("/retention", response_model=RetentionReport)
async def preview_retention(
    engine: TenantEngine,
    session_retention: Unsaved = None,
    message_retention: Unsaved = None,
    page_retention: Unsaved = None,
) -> Reply:
    """List what retention would erase now, and change nothing."""
    given = {
        "session_retention": session_retention,
        "message_retention": message_retention,
        "page_retention": page_retention,
    }
    changes = tenant.parse_changes({name: text for name, text in given.items() if text is not None})
    return await _sweep(engine, changes, dry_run=True)


@router.post("/retention", response_model=RetentionReport)
async def run_retention(engine: TenantEngine, request: Request) -> Reply:
    """Erase now what has expired under the saved settings."""
    if request.query_params or (await request.body()).strip() not in (b"", b"{}", b"null"):
        # Whoever sends dry_run here must not have it ignored.
        raise InvalidInputError("This erases, and takes no options. For a dry run, use GET.")
    return await _sweep(engine, {}, dry_run=False)


async def _sweep(engine: AsyncEngine, changes: tenant.Changes, *, dry_run: bool) -> Reply:
    saved = await engine.run(engine.log.tenants.read(engine.namespace))
    retention = Retention.of(tenant.with_changes(saved, changes))
    report = await engine.run(apply_retention(engine.context, retention, dry_run=dry_run))
    counts = report.counts()
    lists = {name: getattr(report, name)[:_MOST_LISTED] for name in counts}
    return Reply({"dry_run": dry_run, "counts": counts, **lists})
