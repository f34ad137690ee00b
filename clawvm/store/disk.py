"""Getting erased text out of Redis's files. An append-only file holds it until it is rewritten."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from clawvm.core.errors import StoreUnavailableError
from clawvm.store.effects import Blocking, Op, Pause
from clawvm.store.embedded import server_keeper
from clawvm.store.redis.link import Link

_POLL_SECONDS = 0.01
# Redis's own default for the size below which it never rewrites the file by itself.
_SMALL_BYTES = 64 * 2**20
_LEFTOVERS = ("*.rdb", "temp-*")


def purge_files(link: Link) -> Op[None]:
    """The private server's files are clean on return. Any other server is only asked."""
    if folder := private_folder(link):
        (server,) = yield from link.primaries()
        # Listed first: a later one may belong to a rewrite that is still running.
        leftovers = yield Blocking(lambda: [p for each in _LEFTOVERS for p in folder.glob(each)])
        yield from _rewrite(link, server, folder)
        yield Blocking(lambda: _delete(leftovers))
        return
    with suppress(StoreUnavailableError):  # Managed services and ACLs often forbid it.
        for server in (yield from link.primaries()):
            state = yield from _state(link, server)
            small = 0 < int(state.get("aof_current_size", 0)) < _SMALL_BYTES
            if small and state.get("aof_rewrite_in_progress") == "0":
                yield from link.send_to(server, ("BGREWRITEAOF",))


def private_folder(link: Link) -> Path | None:
    """Find the private server's folder by its socket, as a process may have been given its URL."""
    folder = Path(unquote(link.address.path)).parent
    ours = link.address.scheme == "unix" and (folder / server_keeper.SERVER_LOCK).exists()
    return folder if ours else None


def _rewrite(link: Link, server: str, folder: Path) -> Op[None]:
    """Wait for a rewrite that starts after this call: one that is running has the old data."""
    first = state = yield from _state(link, server)
    while True:
        if state["run_id"] != first["run_id"]:  # A restart begins the count again.
            first = state
        running = state["aof_rewrite_in_progress"] == "1"
        ended = int(state["aof_rewrites"]) - int(first["aof_rewrites"]) - running
        if ended > 0 and state["aof_last_bgrewrite_status"] == "ok":
            return
        if ended > 0:
            raise StoreUnavailableError(
                f"The text is erased from Redis, but its files in {folder} could not be rewritten. "
                f"See {server_keeper.LOG} there, free some disk space, and erase again."
            )
        if not running:
            try:
                yield from link.send_to(server, ("BGREWRITEAOF",))
            except StoreUnavailableError as error:
                if "already in progress" not in str(error):
                    raise
        yield Pause(_POLL_SECONDS)
        state = yield from _state(link, server)


def _state(link: Link, server: str) -> Op[dict[str, str]]:
    report = yield from link.send_to(server, ("INFO", "server", "persistence"))
    lines = (line.partition(":") for line in report.decode(errors="replace").splitlines())
    return {name: value for name, _, value in lines}


def _delete(paths: list[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
