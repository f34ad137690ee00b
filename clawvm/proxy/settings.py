"""Where requests go and how large they may be. Only the operator sets this."""

from __future__ import annotations

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Literal
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, Json

from clawvm.core.environment import Variables
from clawvm.core.errors import InvalidInputError
from clawvm.engine.outage.session import OnOutage


class Upstream(BaseModel):
    """One entry of `CLAWVM_UPSTREAMS`."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    provider: Literal["openai", "anthropic"] | None = None
    model: str = "*"
    url: str | None = None
    budget: int | None = Field(None, ge=1)
    memory_tools: bool | None = None


class ProxyVariables(Variables):
    url: str | None = Field(None, alias="CLAWVM_UPSTREAM")
    budget: int | None = Field(None, alias="CLAWVM_BUDGET", ge=1)
    remember: bool = Field(False, alias="CLAWVM_REMEMBER", description="It is true or false.")
    on_outage: OnOutage = Field("fail", alias="CLAWVM_PROXY_ON_OUTAGE")
    upstreams: Json[tuple[Upstream, ...]] = Field(
        (),
        alias="CLAWVM_UPSTREAMS",
        description="It must be a JSON list of objects with any of: "
        f"{', '.join(Upstream.model_fields)}.",
    )
    timeout: float | None = Field(
        None,
        alias="CLAWVM_UPSTREAM_TIMEOUT",
        gt=0,
        allow_inf_nan=False,
        description="It is a number of seconds.",
    )


@dataclass(frozen=True, kw_only=True)
class ProxySettings:
    upstreams: tuple[Upstream, ...] = ()
    timeout: float = 600
    caller: str | None = None
    """Stands for the token, where one caller has a new token at each start."""
    one_person: bool = False
    """Every request is that caller's own, so a renewed login is nobody new."""
    remember: bool | str = False
    """For the requests that have a user, and no `X-ClawVM-Remember`."""
    user: str | None = None
    """The user of a request that names none. Only a private proxy has one."""
    project: str | None = None
    """The user whose sessions go on remembering even if `user` is not set, as when resumed."""
    on_outage: OnOutage = field(default_factory=lambda: ProxyVariables.read().on_outage)
    """Whether requests go on while Redis is down."""

    @classmethod
    def from_environment(
        cls, url: str | None, budget: int | None, remember: bool = False
    ) -> ProxySettings:
        variables = ProxyVariables.read()
        last = Upstream(url=url or variables.url, budget=budget or variables.budget)
        sources = [("CLAWVM_UPSTREAMS", each) for each in variables.upstreams]
        sources.append(("--upstream" if url else "CLAWVM_UPSTREAM", last))
        for source, each in sources:
            if each.url is not None and not is_base_url(each.url):
                raise InvalidInputError(
                    f"{source}: An upstream must be a base URL, as in https://api.openai.com/v1, "
                    "with no password or query."
                )
        given = {
            "--budget": budget,
            "CLAWVM_BUDGET": variables.budget,
            "--remember": remember,
            "CLAWVM_REMEMBER": variables.remember,
        }
        for source, value in given.items():
            if value and not any(each.url for _, each in sources):
                raise InvalidInputError(f"{source} is the proxy's, so it needs --upstream.")
        return cls(
            upstreams=(*variables.upstreams, last),
            timeout=variables.timeout or cls.timeout,
            remember=remember or variables.remember,
        )

    def choose(self, provider: str, model: str | None) -> Upstream:
        """Take each setting from the first matching entry. With no model, all entries match."""
        chosen = {"memory_tools": True}
        # For the list of models, an entry for every model comes before one for some.
        entries = self.upstreams if model else sorted(self.upstreams, key=lambda e: e.model != "*")
        for each in reversed(entries):
            if each.provider in (None, provider) and (not model or fnmatchcase(model, each.model)):
                chosen |= {name: value for name, value in vars(each).items() if value is not None}
        return Upstream.model_validate(chosen)


def is_base_url(url: str) -> bool:
    """Tell whether a URL is http(s), with no login, query or fragment."""
    try:
        parts = urlsplit(url)
        plain = not (parts.username or parts.password or parts.query or parts.fragment)
        return (
            parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and plain
        )
    except ValueError:
        return False
