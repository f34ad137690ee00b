"""Parsing and validating a large body in a thread, so that other requests go on meanwhile."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import ValidationError

from clawvm.core.errors import ClawVMError

T = TypeVar("T")

_LARGE_BYTES = 2**20


def let_threads_switch(value: T) -> T:
    """Return the value. C code holds the GIL throughout, unless it calls into Python like this."""
    return value


def loads(raw: bytes, **hooks: Any) -> Any:
    """Parse JSON without holding the GIL for all of a large body."""
    if len(raw) > _LARGE_BYTES:
        hooks["object_hook"] = let_threads_switch
    return json.loads(raw, **hooks)


async def parsed(parse: Callable[[bytes], T], raw: bytes) -> T:
    """Call `parse`, in a thread if the body is large."""
    return await asyncio.to_thread(parse, raw) if len(raw) > _LARGE_BYTES else parse(raw)


class _BodyRequest(Request):
    parse: Callable[[bytes], Any]

    async def json(self) -> Any:
        return await parsed(self.parse, await self.body())


class BodyRoute(APIRoute):
    """A route whose body, if large, reaches FastAPI as a model that is already validated."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        if not self.body_field:
            return handle
        model: Any = self.body_field.field_info.annotation

        def parse(raw: bytes) -> Any:
            body = loads(raw)
            if len(raw) > _LARGE_BYTES:
                # FastAPI finds the fault again, and reports it.
                with suppress(ValidationError, ClawVMError):
                    return model.model_validate(body)
            return body

        async def handle_body(request: Request) -> Response:
            request = _BodyRequest(request.scope, request.receive)
            request.parse = parse
            return await handle(request)

        return handle_body
