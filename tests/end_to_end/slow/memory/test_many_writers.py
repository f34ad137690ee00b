"""Eight processes on the same two pages, some of them killed and restarted."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from tests.support.paths import ROOT
from tests.support.writer import INCREMENTS, WRITES, counted_by, is_increment

WRITERS = 8
KILLED_AFTER = {0: [50, 300], 3: [119], 5: [200], 6: [401]}


def supervise(url, namespace, writer):
    """Returns how many times the writer was killed."""
    acknowledged = kills = 0
    for limit in [*KILLED_AFTER.get(writer, []), None]:
        arguments = [url, namespace, str(writer), str(acknowledged)]
        with subprocess.Popen(
            [sys.executable, "-m", "tests.support.writer", *arguments],
            cwd=ROOT,
            stdout=subprocess.PIPE,
        ) as process:
            for line in process.stdout:
                acknowledged = int(line) + 1
                if acknowledged == limit:
                    process.kill()
        assert process.returncode in (0, -signal.SIGKILL)
        kills += process.returncode != 0
    assert acknowledged == WRITES
    return kills


def test_every_acknowledged_write_is_there_exactly_once(vm, redis_url, namespace):
    memory = vm.user("u1")
    memory.create("counter", {"count": 0})
    with ThreadPoolExecutor(WRITERS) as pool:
        assert sum(pool.map(lambda writer: supervise(redis_url, namespace, writer), range(WRITERS)))

    appended, counted = memory.get("log").content.split("\n"), counted_by(memory)
    for writer in range(WRITERS):
        for names, increments in ((appended, False), (counted, True)):
            expected = [f"{writer}/{n}" for n in range(WRITES) if is_increment(n) == increments]
            assert [name for name in names if name.startswith(f"{writer}/")] == expected
    assert memory.get("counter").content["count"] == WRITERS * INCREMENTS
