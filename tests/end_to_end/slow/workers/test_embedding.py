"""Embedding by a real worker, from a scripted endpoint on loopback."""

import subprocess
import sys

import pytest

from clawvm import ClawVM
from tests.support.embeddings import Embeddings
from tests.support.histories import assistant, exchange, user
from tests.support.memory import found, keys_holding, model_writes
from tests.support.redis_server import RedisServer
from tests.support.task_sessions import assert_verifies, pages_with
from tests.support.waiting import wait_until
from tests.support.workers import Worker, catch_up

BEAGLE = "We adopted a beagle in March."


@pytest.fixture
def endpoint():
    with Embeddings() as endpoint:
        yield endpoint


@pytest.fixture
def server():
    with RedisServer() as server:
        yield server


def connect(server, variables, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return ClawVM(server.url)


def test_workers_embed_what_is_stored_and_again_for_another_model(server, endpoint, monkeypatch):
    with ClawVM(server.url) as before:
        long = [message for number in range(150) for message in exchange(number, 10)]
        before.session("old", user="ann", remember=True).append([*long, user(BEAGLE)])
        before.shared.create("menu", "No peanuts.")

    for model in ("small", "large"):
        variables = endpoint.variables(model)
        with connect(server, variables, monkeypatch) as vm, server.client() as client:
            today = vm.session("today", user="ann", remember=True)
            assert (today.recall("pet").meaning, found(today, "pet")) == ("partial", [])
            with Worker(server.url, **variables) as worker:
                worker.wait_for_log("Every scope is embedded")
                catch_up(client)
                assert set(found(today, "pet allergy")) == {"m301", "menu"}

                vm.user("ann").create(f"car-{model}", "An old Saab.")
                catch_up(client)
                assert f"car-{model}" in found(today, "vehicle")
                model_writes(today, page=f"music-{model}", scope="user", content="Plays the cello.")
                today.compact()
                catch_up(client)
                assert f"music-{model}" in found(today, "instrument")
                assert today.recall("pet").meaning == "used"
    assert endpoint.texts.count(BEAGLE) == 2
    assert_verifies(server)


def test_what_is_erased_while_it_is_embedded_leaves_no_vector(server, endpoint, monkeypatch):
    variables = endpoint.variables()
    with (
        Worker(server.url, **variables),
        connect(server, variables, monkeypatch) as vm,
        server.client() as client,
    ):

        def while_embedding(text, erase):
            wait_until(lambda: any(text in each for each in endpoint.texts), "it is being embedded")
            erase()
            endpoint.open.set()
            catch_up(client)
            endpoint.open.clear()

        endpoint.open.clear()
        session = vm.session("s")
        session.append([user(BEAGLE), assistant("Lovely.")])
        while_embedding(BEAGLE, lambda: session.memory.erase("m1"))
        assert pages_with("vectors", client, "default") == {"m2"}

        vm.shared.create("menu", "No peanuts.")
        while_embedding("peanuts", lambda: vm.shared.erase("menu"))
        assert not keys_holding(server.url, "vectors/menu")

        vm.session("gone").append([user("An old Saab.")])
        while_embedding("Saab", lambda: vm.erase_session("gone"))
        assert not client.keys("*:session:gone:*")


def test_an_outage_is_waited_out(server, endpoint, monkeypatch):
    endpoint.status, variables = 429, endpoint.variables()
    with (
        Worker(server.url, **variables) as worker,
        connect(server, variables, monkeypatch) as vm,
        server.client() as client,
    ):
        vm.session("s").append([user(BEAGLE)])
        worker.wait_for_log("No embeddings for now: HTTP 429")
        endpoint.status = 200
        catch_up(client)
        assert found(vm.session("s"), "pet") == ["m1"]
        assert "failed" not in worker.log


def test_with_no_model_nothing_of_it_is_imported(server):
    program = f"""
import sys, clawvm, clawvm_workers.cli
session = clawvm.ClawVM({server.url!r}).session("s")
session.append([{{"role": "user", "content": "A beagle."}}])
assert session.recall("beagle").hits
print({{"numpy", "onnxruntime", "tokenizers", "huggingface_hub"}} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
