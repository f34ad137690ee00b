"""Search by meaning with a real model, all-MiniLM-L6-v2, from the hub and from a folder."""

import shutil

import pytest
from huggingface_hub import snapshot_download

from clawvm import ClawVM
from tests.support.histories import assistant, user
from tests.support.memory import first_request
from tests.support.redis_server import RedisServer
from tests.support.workers import Worker, catch_up

MODEL = "Xenova/all-MiniLM-L6-v2"
ANSWERS = {
    "What kind of dog do I own?": "We adopted a beagle puppy in March.",
    "Which musical instrument am I learning?": "My cello lessons are on Thursdays.",
    "Are there foods that I must avoid eating?": "I have a severe peanut allergy.",
}


@pytest.fixture(scope="module")
def server():
    """Holds one of Ann's sessions, which a worker has embedded."""
    with RedisServer() as server, ClawVM(server.url) as vm, server.client() as client:
        snapshot_download(MODEL, allow_patterns=["onnx/model.onnx", "tokenizer.json"])
        said = [each for text in ANSWERS.values() for each in (user(text), assistant("Noted."))]
        vm.session("monday", user="ann", remember=True).append(said)
        with Worker(server.url, CLAWVM_EMBEDDING_MODEL=MODEL) as worker:
            worker.wait_for_log("Every scope is embedded")
            catch_up(client)
        yield server


def connect(server, model, monkeypatch):
    monkeypatch.setenv("CLAWVM_EMBEDDING_MODEL", str(model))
    monkeypatch.setenv("CLAWVM_EMBEDDING_DEADLINE", "120")
    return ClawVM(server.url)


def ask(vm, id="today"):
    return vm.session(id, user="ann", remember=True)


@pytest.mark.parametrize(("question", "answer"), ANSWERS.items())
def test_an_answer_in_other_words_comes_back(server, monkeypatch, question, answer):
    with ClawVM(server.url) as vm:
        assert not any(answer in hit.text for hit in ask(vm).recall(question).hits[:1])
    with connect(server, "default", monkeypatch) as vm:
        recall = ask(vm).recall(question)
        assert recall.meaning == "used" and answer in recall.hits[0].text
        assert answer in first_request(ask(vm), question)
        vm.erase_session("today")


def test_a_question_on_another_subject_brings_nothing_back(server, monkeypatch):
    with connect(server, MODEL, monkeypatch) as vm:
        request = first_request(ask(vm), "How does TCP handle congestion?")
        assert not any(answer in request for answer in ANSWERS.values())
        vm.erase_session("today")


def test_a_folder_shares_the_vectors_of_the_same_model(server, monkeypatch, tmp_path):
    files = snapshot_download(MODEL, allow_patterns=["onnx/model.onnx", "tokenizer.json"])
    shutil.copy(f"{files}/onnx/model.onnx", tmp_path)
    shutil.copy(f"{files}/tokenizer.json", tmp_path)
    with connect(server, tmp_path, monkeypatch) as vm:
        recall = ask(vm).recall("dog")
        assert recall.meaning == "used" and "beagle" in recall.hits[0].text
        assert ask(vm).recall("犬" * 5_000).meaning == "used"  # More tokens than it takes.


def test_a_folder_with_no_model_stops_a_worker_and_not_a_search(server, monkeypatch, tmp_path):
    with connect(server, tmp_path, monkeypatch) as vm:
        recall = ask(vm).recall("beagle")
    assert (recall.status, recall.meaning) == ("ok", "failed")
    assert "tokenizer.json" in recall.reason
    refused = pytest.raises(AssertionError, match=r"CLAWVM_EMBEDDING_MODEL: .* could not be loaded")
    with refused, Worker(server.url, CLAWVM_EMBEDDING_MODEL=str(tmp_path)):
        pass
