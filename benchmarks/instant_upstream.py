"""An upstream that does no work: it sends the prepared reply that a request's header names."""

from __future__ import annotations

import asyncio
import multiprocessing
import re
import socket
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

HEADER = "x-reply"

Replies = Mapping[str, bytes | Sequence[bytes]]
"""By name, a JSON body or the events of a stream."""


@contextmanager
def instant_upstream(replies: Replies, together: int) -> Iterator[str]:
    """Yields its URL. Streams wait after their first event until `together` of them are open."""
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        # In a process of its own, so that it shares no interpreter lock with the client.
        process = multiprocessing.get_context("spawn").Process(
            target=_run, args=(listener, replies, together), daemon=True
        )
        process.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            process.kill()
            process.join()


def _run(listener: socket.socket, replies: Replies, together: int) -> None:
    all_open = asyncio.Barrier(together)

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        head = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
        headers = dict(re.findall(r"\n([\w-]+): ([^\r]*)", head))
        await reader.readexactly(int(headers["content-length"]))
        reply = replies[headers[HEADER]]
        opening = b"HTTP/1.1 200 OK\r\ncontent-type: "
        if isinstance(reply, bytes):
            length = b"application/json\r\ncontent-length: %d\r\n\r\n" % len(reply)
            writer.write(opening + length + reply)
            return
        writer.write(opening + b"text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n")
        for number, event in enumerate([*reply, b""]):
            writer.write(b"%x\r\n%s\r\n" % (len(event), event))
            await (asyncio.sleep(0) if number else all_open.wait())

    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                await answer(reader, writer)
        writer.close()

    async def serve() -> None:
        await (await asyncio.start_server(converse, sock=listener, backlog=1024)).serve_forever()

    asyncio.run(serve())
