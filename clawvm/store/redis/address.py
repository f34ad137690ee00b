"""What a Redis URL says: one server, a primary that Sentinel watches, or a cluster."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import parse_qsl, quote, unquote, urlencode

from clawvm.core.environment import Environment
from clawvm.core.errors import InvalidInputError

_URL = re.compile(
    r"(?P<scheme>rediss?|unix)(?:\+(?P<kind>sentinel|cluster))?://(?P<login>[^/?#]*@)?"
    r"(?P<hosts>[^/?#]*)(?P<path>[^?#]*)(?:\?(?P<query>[^#]*))?"
)
_HOST = re.compile(r"(?P<host>\[[0-9A-Fa-f:.]+\]|[\w.-]+)(?::(?P<port>[0-9]{1,5}))?")
_PORTS = {"sentinel": 26379, "cluster": 6379}
_OUR_OPTIONS = ("wait_replicas", "sentinel_username", "sentinel_password")
# They change the shape of replies.
_FIXED_OPTIONS = ("decode_responses", "protocol")
_TLS_FILES = ("ssl_ca_certs", "ssl_ca_path", "ssl_certfile", "ssl_keyfile")

Node = tuple[str, int]


def invalid_url() -> InvalidInputError:
    """It never quotes the URL, which may hold a password."""
    return InvalidInputError(
        "The Redis URL is not valid. Use redis://[:password@]host[:port][/db], unix:///path, "
        "redis+sentinel://host:port,host:port/NAME or redis+cluster://host:port,host:port, with "
        "rediss for TLS, and percent-encode special characters in the password."
    )


@dataclass(frozen=True, kw_only=True)
class Address:
    kind: Literal["server", "sentinel", "cluster"]
    scheme: str
    hosts: str
    path: str
    seeds: tuple[Node, ...] = ()
    primary: str = ""
    """The name by which the sentinels know it."""
    wait_replicas: int = 0
    login: str = field(default="", repr=False)
    options: dict[str, str] = field(default_factory=dict, repr=False)

    @classmethod
    def parse(cls, url: str) -> Address:
        if not (parts := _URL.fullmatch(url.strip())):
            raise invalid_url()
        kind: Literal["server", "sentinel", "cluster"] = parts["kind"] or "server"  # type: ignore[assignment]
        path, primary, seeds = parts["path"], "", []
        for each in parts["hosts"].split(",") if parts["kind"] else ():
            if not (node := _HOST.fullmatch(each)) or parts["scheme"] == "unix":
                raise invalid_url()
            seeds.append((node["host"].strip("[]"), int(node["port"] or _PORTS[kind])))
        if kind == "sentinel":
            primary, _, database = path.removeprefix("/").partition("/")
            path = f"/{database}"
        # redis-py would take a mistyped path for database 0, and drop the options in it.
        database = (
            "[^@&]+" if parts["scheme"] == "unix" else "/?0?" if kind == "cluster" else "/?[0-9]*"
        )
        if (kind == "sentinel" and not re.fullmatch("[^@&]+", primary)) or not re.fullmatch(
            database, path
        ):
            raise invalid_url()
        options = dict(parse_qsl(parts["query"] or "", keep_blank_values=True))
        for name in options:
            if name in _FIXED_OPTIONS or (
                name.startswith(("wait", "sentinel")) and name not in _OUR_OPTIONS
            ):
                raise InvalidInputError(f"The Redis URL cannot set {name[:40]!r}.")
        _check_tls(parts["scheme"], options)
        if parts["scheme"] == "rediss" and (authority := Environment.read().redis_ca):
            options.setdefault("ssl_ca_certs", str(authority))
        wait = options.get("wait_replicas", str(Environment.read().wait_replicas))
        if not re.fullmatch("[0-9]{1,3}", wait):
            raise InvalidInputError("wait_replicas in the Redis URL takes a number, from 0.")
        return cls(
            kind=kind,
            scheme=parts["scheme"],
            hosts=parts["hosts"],
            path=path,
            seeds=tuple(seeds),
            primary=unquote(primary),
            wait_replicas=int(wait),
            login=parts["login"] or "",
            options=options,
        )

    @property
    def place(self) -> str:
        """For messages."""
        return self.path if self.scheme == "unix" else self.hosts

    @property
    def secrets(self) -> set[str]:
        password = self.login.removesuffix("@").partition(":")[2]
        given = (self.options.get(name, "") for name in ("password", "sentinel_password"))
        return {password, unquote(password), *given} - {""}

    def url(self, node: Node | None = None) -> str:
        """Of a server with data, as redis-py takes it. By default, the first that is named."""
        node = node or next(iter(self.seeds), None)
        return self._url(self.login, _spelled(node) if node else self.hosts, self.path, ())

    def sentinel_url(self, node: Node) -> str:
        user, password = (self.options.get(name, "") for name in _OUR_OPTIONS[1:])
        login = f"{quote(user, safe='')}:{quote(password, safe='')}@" if password else ""
        return self._url(login, _spelled(node), "", ("username", "password", "db"))

    def _url(self, login: str, host: str, path: str, but: tuple[str, ...]) -> str:
        query = urlencode({k: v for k, v in self.options.items() if k not in _OUR_OPTIONS + but})
        return f"{self.scheme}://{login}{host}{path}{'?' if query else ''}{query}"


def _check_tls(scheme: str, options: dict[str, str]) -> None:
    """Name the mistakes that redis-py would only report as a failure to connect."""
    if scheme != "rediss" and any(name.startswith("ssl_") for name in options):
        raise InvalidInputError("The Redis URL has TLS options, so it must start with rediss.")
    for name in _TLS_FILES:
        if name in options and not Path(options[name]).exists():
            raise InvalidInputError(f"{name} in the Redis URL names a file that does not exist.")


def _spelled(node: Node) -> str:
    host, port = node
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
