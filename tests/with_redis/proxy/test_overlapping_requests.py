"""Requests that run at once under one session name."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from clawvm import ClawVM
from clawvm.engine.inspection import Inspector
from tests.support.chats import shown
from tests.support.fixtures.proxy import TENANT
from tests.support.histories import words
from tests.support.providers import Failure
from tests.support.waiting import wait_until


@pytest.mark.parametrize("report", ["usage", "overflow"])
def test_a_report_is_applied_to_the_turn_that_it_is_about(
    new_chat, endpoint, replicas, store, name, report
):
    overtaken = threading.Event()

    async def model(request):
        if "Slow." not in shown(request):
            return Failure(429)
        await asyncio.to_thread(overtaken.wait, 60)
        if report == "overflow" and not request.number:
            return Failure(400, f"prompt is too long: {request.tokens} tokens > 2400 maximum")
        return "Done."

    endpoint.model, endpoint.multiplier = model, 1.3
    slow, quick = (new_chat([replica], session=name) for replica in replicas)
    slow.add("Read this.").messages.append({"role": "assistant", "content": words(2_000)})
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(slow.say, "Slow.")
        wait_until(lambda: endpoint.requests, "the first request is upstream")
        assert quick.add("Quick.").post().status_code == 429
        overtaken.set()
        waiting.result()

    with ClawVM(store.url, TENANT) as vm:
        first = next(e for e in Inspector(vm.engine).log(name) if e["event"] == "calibrated")
    assert first["turn"] == 1 and 1_200 < first["scale"] < 1_400 and not first.get("overhead")
