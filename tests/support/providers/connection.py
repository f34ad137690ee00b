"""One HTTP/1.1 connection. A framework would not let a script cut it short."""

import asyncio
import json

import h11

from .script import Request


class Connection:
    def __init__(self, reader, writer):
        self._reader, self._writer = reader, writer
        self._http = h11.Connection(h11.SERVER)

    async def requests(self):
        while isinstance(head := await self._next(), h11.Request):
            chunks = []
            while isinstance(part := await self._next(), h11.Data):
                chunks.append(part.data)
            yield Request(
                method=head.method.decode(),
                path=head.target.decode(),
                headers={name.decode(): value.decode("latin-1") for name, value in head.headers},
                raw=b"".join(chunks),
            )
            if self._http.our_state is not h11.DONE:
                return
            self._http.start_next_cycle()

    async def watch(self, request, awaitable):
        """Await it, noting at once if the client hangs up meanwhile."""
        task = asyncio.ensure_future(awaitable)
        while not (await asyncio.wait([task], timeout=0.02))[0]:
            if self._reader.at_eof() or self._writer.is_closing():
                request.abandoned = True
                task.cancel()
                raise ConnectionResetError
        return task.result()

    async def send_json(self, request, status, body, headers=(), cut=False):
        data = json.dumps(body).encode()
        own = {"content-type": "application/json", "content-length": str(len(data))}
        head = self._head(request, status, own | dict(headers))
        if cut:
            await self._send(head, h11.Data(data[: len(data) // 2]))
        else:
            await self._send(head, h11.Data(data), h11.EndOfMessage())

    async def send_events(self, request, events, reply):
        own = {"content-type": "text/event-stream; charset=utf-8", "cache-control": "no-cache"}
        await self._send(self._head(request, 200, own | dict(reply.headers)))
        for number, data in enumerate(events):
            if number == reply.cut_after:
                return
            if self._reader.at_eof() or self._writer.is_closing():
                request.abandoned = True
                return
            await self._send(h11.Data(data))
            if number == reply.hold_after - 1 and reply.hold:
                await self.watch(request, reply.hold())
            await asyncio.sleep(reply.pause)
        await self._send(h11.EndOfMessage())

    def _head(self, request, status, headers):
        request.status = status
        return h11.Response(status_code=status, headers=list(headers.items()))

    async def _send(self, *events):
        self._writer.write(b"".join(map(self._http.send, events)))
        await self._writer.drain()

    async def _next(self):
        while (event := self._http.next_event()) is h11.NEED_DATA:
            self._http.receive_data(await self._reader.read(1 << 18))
        return event
