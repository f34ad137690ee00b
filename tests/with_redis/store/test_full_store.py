"""A Redis that sessions fill to its limit."""

import pytest

from clawvm import StoreUnavailableError
from tests.support.command import Command
from tests.support.histories import assistant, image, opening, text, user
from tests.support.redis_server import RedisServer
from tests.support.replicas import replica


def history(number):
    return [*opening(), assistant("Show me."), user([text("Here."), image(number, 300_000)])]


def test_sessions_fill_32_mb_and_writes_resume_after_an_erasure():
    with RedisServer("--maxmemory", "32mb") as server, replica(server.url, "n") as vm:
        vm.user("u1").create("notes", "Likes tea.")
        prompts = []
        with pytest.raises(StoreUnavailableError) as full:
            for number in range(200):
                prompts.append(vm.session(f"s{number}").assemble(history(number)))
        assert full.value.code == "STORE_FULL"
        refused = len(prompts)
        assert refused > 20

        with replica(server.url, "n") as cold:
            with pytest.raises(StoreUnavailableError) as full:
                cold.user("u1").append("notes", "x" * 2_000_000)
            assert full.value.code == "STORE_FULL"
            assert cold.session(f"s{refused}").history() == []
            assert cold.user("u1").get("notes").content == "Likes tea."
            for number in (0, refused - 1):
                assert cold.session(f"s{number}").history() == history(number)
                assert cold.session(f"s{number}").prompt_at(1).request == prompts[number].request
            assert all(cold.erase_session(f"s{number}") for number in range(refused - 5))

        assert vm.session(f"s{refused}").assemble(history(refused)).turn == 1
        assert vm.user("u1").append("notes", "More.").versions == {"notes": 2}
        assert Command(server.url, "n").json("verify")["scopes"] == 7
