"""Where requests go and how large they may be. Only the operator sets this."""

from __future__ import annotations

import os
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from clawvm.core.errors import InvalidInputError
from clawvm.turn.settings import DEFAULT_BUDGET


class Upstream(BaseModel):
    """One entry of `CLAWVM_UPSTREAMS`."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    provider: Literal["openai", "anthropic"] | None = None
    model: str = "*"
    url: str | None = None
    budget: int | None = Field(None, ge=1)
    memory_tools: bool | None = None


@dataclass(frozen=True, kw_only=True)
class ProxySettings:
    upstreams: tuple[Upstream, ...] = ()
    timeout: float = 600

    @classmethod
    def from_environment(cls, url: str | None, budget: int | None) -> ProxySettings:
        try:
            listed = os.environ.get("CLAWVM_UPSTREAMS", "").strip() or "[]"
            upstreams = TypeAdapter(tuple[Upstream, ...]).validate_json(listed)
        except ValidationError as error:
            first = error.errors()[0]
            where = "".join(
                f"[{part}]" if type(part) is int else f".{part}" for part in first["loc"]
            )
            raise InvalidInputError(
                f"CLAWVM_UPSTREAMS{where}: {first['msg']}. It must be a JSON list of objects with "
                f"any of: {', '.join(Upstream.model_fields)}."
            ) from None
        upstreams += (Upstream(url=url or None, budget=budget),)
        urls = [each.url for each in upstreams if each.url is not None]
        if not all(map(_is_base_url, urls)):
            raise InvalidInputError(
                "An upstream must be a base URL, as in https://api.openai.com/v1, with no password "
                "or query."
            )
        if budget and not urls:
            raise InvalidInputError("--budget is the proxy's, so it needs --upstream.")
        timeout = os.environ.get("CLAWVM_UPSTREAM_TIMEOUT", "").strip() or str(cls.timeout)
        if not timeout.replace(".", "", 1).isdecimal() or not float(timeout):
            raise InvalidInputError("CLAWVM_UPSTREAM_TIMEOUT must be a number of seconds, above 0.")
        return cls(upstreams=upstreams, timeout=float(timeout))

    def choose(self, provider: str, model: str | None) -> Upstream:
        """For each setting, the first matching entry that has it. No model matches any entry."""
        chosen = {"budget": DEFAULT_BUDGET, "memory_tools": True}
        # For the list of models, an entry for every model comes before one for some.
        entries = self.upstreams if model else sorted(self.upstreams, key=lambda e: e.model != "*")
        for each in reversed(entries):
            if each.provider in (None, provider) and (not model or fnmatchcase(model, each.model)):
                chosen |= each.model_dump(exclude_none=True)
        return Upstream.model_validate(chosen)


def _is_base_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        plain = not (parts.username or parts.password or parts.query or parts.fragment)
        return (
            parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and plain
        )
    except ValueError:
        return False
