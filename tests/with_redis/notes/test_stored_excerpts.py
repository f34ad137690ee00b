"""What workers make from a page is stored once, and kept only while it is needed."""

import json
import re
from contextlib import nullcontext

from clawvm import ClawVM
from clawvm.core.transcript import RECENT_PAGES
from tests.support.contract import notes_of, text_of
from tests.support.histories import assistant, call, opening, result, words
from tests.support.redis_server import RedisServer
from tests.support.task_sessions import keys_for, pages_with
from tests.support.workers import Worker, catch_up


def source_file(number):
    lines = (f"total_{number}_{n} = add_line_item(order_{n}, price)" for n in range(60))
    return "\n".join(f"{n:>4}\t{line}" for n, line in enumerate(lines, 1))


def reading(number):
    read = call(f"c{number}", "read")
    read["function"]["arguments"] = json.dumps({"path": f"src/file_{number}.py"})
    return [assistant(None, read), result(f"c{number}", source_file(number))]


def test_a_files_lines_are_stored_once_and_every_request_can_be_rebuilt():
    with RedisServer() as server, Worker(server.url), server.client() as client:
        with ClawVM(server.url) as vm:
            session, history, sent = vm.session("s", budget=6_000), opening(), []
            for number in range(20):
                history += reading(number)
                sent.append(session.assemble(history))
                catch_up(client)
        noted = "\n".join(text_of(note) for each in sent for note in notes_of(each.messages))
        line = re.findall(r"^total_\d+_\d+ = .*\)$", noted, re.M)[-1]
        stored = client.hvals(keys_for("default").text)
        assert sum(line.encode() in text for text in stored) == 1
        with ClawVM(server.url) as vm:
            assert [vm.session("s").prompt_at(prompt.turn) for prompt in sent] == sent


# Enough that a page outweighs its notes, which are otherwise not kept.
PADDING = "pong " * 420


def test_workers_drop_the_notes_of_pages_that_no_repack_draws_on():
    with (
        RedisServer() as server,
        Worker(server.url),
        server.client() as client,
        ClawVM(server.url) as vm,
    ):
        session = vm.session("s", budget=2_000)
        session.append(opening())
        for first in range(0, RECENT_PAGES, 100):
            for n in range(first, first + 100):
                reply = assistant(PADDING, call(f"c{n}", "ping"))
                session.append([reply, result(f"c{n}", PADDING)])
            session.assemble()
            catch_up(client)
        noted = pages_with("notes", client, "default")
        assert f"m{2 * RECENT_PAGES}" in noted
        assert RECENT_PAGES <= len(noted) < RECENT_PAGES + 10


def test_the_notes_are_the_same_with_a_worker_and_without():
    requests = []
    with RedisServer() as server, server.client() as client, ClawVM(server.url) as vm:
        for name in ("alone", "helped"):
            with Worker(server.url) if name == "helped" else nullcontext():
                session, history = vm.session(name, budget=6_000), opening()
                for number in range(14):
                    log = f"{words(150, number)}\nbuilt target_{number % 3} as 1a2b3c{number}"
                    made = call(f"m{number}", "shell", command=f"make target_{number % 3}")
                    history += [*reading(number), assistant(None, made), result(f"m{number}", log)]
                    prompt = session.assemble(history)
                    if name == "helped":
                        catch_up(client)
            requests.append(prompt.messages)

    assert notes_of(requests[0]) and requests[0] == requests[1]
