"""One worker process: a dispatcher, and an RQ worker that runs jobs without forking."""

from __future__ import annotations

import threading
from types import FrameType
from typing import Any

from redis import Redis, RedisError
from rq import Queue, SimpleWorker
from rq.serializers import JSONSerializer

from clawvm_workers import jobs
from clawvm_workers.dispatcher import Dispatcher

QUEUE = "clawvm"


class _Worker(SimpleWorker):
    """Not forking keeps the page tables and the tokenizer warm from one job to the next."""

    stopping: threading.Event

    def request_stop(self, signum: int, frame: FrameType | None) -> None:
        self.stopping.set()
        super().request_stop(signum, frame)  # type: ignore[no-untyped-call]

    def subscribe(self) -> None:
        """No remote commands: the thread that listens for them can hang an exit for a minute."""


def work(workshop: jobs.Workshop) -> None:
    """Until SIGTERM or SIGINT, which let the job in hand finish."""
    jobs.current.set(workshop)
    connection = Redis.from_url(workshop.vm._log.link.url)
    options: dict[str, Any] = {"connection": connection, "serializer": JSONSerializer}
    stopping = threading.Event()
    Dispatcher(Queue(QUEUE, **options), workshop, stopping).start()
    jobs.log.info("Ready.")
    while not stopping.is_set():
        try:
            worker = _Worker([QUEUE], log_job_description=False, **options)
            worker.stopping = stopping
            worker.work(logging_level="WARNING")
        except RedisError as error:
            jobs.log.warning("Redis is unavailable: %s", error)
        # RQ gives up on some outages. Whatever it had in hand comes back with its lease.
        stopping.wait(1)
