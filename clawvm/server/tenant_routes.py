"""The routes for a tenant's own settings."""

from __future__ import annotations

from fastapi import APIRouter

router = APIRouter(prefix="/v1/tenant")
