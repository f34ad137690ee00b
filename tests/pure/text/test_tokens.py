import functools
import lzma
import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tiktoken
import tiktoken.load
from hypothesis import given, settings
from hypothesis import strategies as st
from tiktoken_ext import openai_public

from clawvm.core.errors import ClawVMError, InvalidInputError
from clawvm.text import encodings, tokens
from clawvm.text.tokens import DEFAULT_COUNTER, get_counter

count = get_counter(None)


@pytest.fixture(scope="module")
def unchunked(tmp_path_factory):
    """tiktoken's own definition of o200k_base, fed the bundled file in place of its download."""
    vocabulary = lzma.decompress(encodings._VOCABULARY.read_bytes())
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path_factory.mktemp("tiktoken")))
        patch.setattr(tiktoken.load, "read_file", lambda _: vocabulary)
        encoding = tiktoken.Encoding(**openai_public.o200k_base())
    return lambda text: len(encoding.encode_ordinary(text))


@pytest.fixture
def nothing_loaded(monkeypatch, tmp_path):
    def offline(_):
        raise ConnectionError("no network")

    monkeypatch.setattr(encodings, "_loaded", {})
    monkeypatch.setattr(tiktoken.registry, "ENCODINGS", {})
    monkeypatch.setattr(tiktoken.load, "read_file", offline)
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))


def test_default_counter_works_offline(nothing_loaded):
    counter = get_counter(None)
    assert counter.name == DEFAULT_COUNTER == "o200k_base"
    assert (counter(""), counter("hello world")) == (0, 2)


@given(st.text())
def test_short_texts_count_as_tiktoken_counts_them(unchunked, text):
    assert count(text) == unchunked(text)


@given(st.text(" \t\r\n\u00a0aZ7'sé/."))
def test_runs_of_white_space_count_as_tiktoken_counts_them(unchunked, text):
    assert count(text) == unchunked(text)


def test_control_tokens_are_plain_text():
    assert count("<|endoftext|>") == 7


def test_lone_surrogate_counts_as_its_replacement():
    assert count("a\ud800b") == count("a\ufffdb")


ORDINARY_TEXTS = {
    "code": Path(os.__file__).read_text() * 8,
    "log": "".join(f"12:{i % 60:02} WARN  worker-{i} isn't up\r\n" for i in range(9_000)),
    "minified json": "".join(f'{{"id":{i * 7919},"ok":true}},' for i in range(12_000)),
    "japanese": "".join(f"予算を超えた{i}回目、もう一度。" for i in range(15_000)),
    "one number a line": "".join(f"{i**3}\n" for i in range(20_000)),
}


@pytest.mark.parametrize("kind", ORDINARY_TEXTS)
def test_long_ordinary_text_counts_exactly(unchunked, kind):
    text = ORDINARY_TEXTS[kind]
    assert len(text) > 2 * tokens._CHUNK_CHARS
    assert count(text) == unchunked(text)


@settings(max_examples=500)
@given(st.text(alphabet=" \t\r\n\x1c\xa0aBst'_/.,^19٣²é\u0301中。🙂", max_size=40))
def test_cutting_at_a_natural_boundary_changes_no_count(unchunked, text):
    for boundary in tokens._NATURAL_BOUNDARY.finditer(text):
        cut = boundary.start()
        assert count(text[:cut]) + count(text[cut:]) == unchunked(text)


@pytest.mark.parametrize("unit", [" ", "\n", " \n", "^", "a", "abc", "the", "7", "१००", "中", "🙂"])
def test_unbroken_run_is_never_undercounted(unchunked, unit):
    text = "x " + unit * (140_000 // len(unit))
    assert 0 <= count(text) - unchunked(text) <= 32


def test_random_letters_are_never_undercounted(unchunked):
    text = "".join(random.Random(0).choices("acgt", k=200_000))
    assert 0 <= count(text) - unchunked(text) <= 48


@pytest.mark.parametrize(("character", "per_token"), [(" ", 128), ("\t", 16), ("^", 8), ("a", 8)])
def test_a_million_of_one_character(character, per_token):
    assert count(character * 1_000_000) == pytest.approx(1_000_000 / per_token, rel=0.02)


def test_vocabulary_loads_at_first_use_and_once(nothing_loaded, monkeypatch):
    loads = []
    load = encodings._load_bundled
    monkeypatch.setattr(encodings, "_load_bundled", lambda: loads.append(1) or load())
    counters = [get_counter("o200k_base") for _ in range(8)]
    assert loads == []
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda counter: counter("hello world"), counters)) == [2] * 8
    assert loads == [1]


def test_child_forked_during_the_load_can_count():
    script = """
import os, signal, threading, time
from clawvm.text import encodings, tokens
count = tokens.get_counter(None)
threading.Thread(target=count, args=["hello"]).start()
while not (encodings._loading.locked() or encodings._loaded):
    time.sleep(0.001)
if os.fork() == 0:
    signal.alarm(60)
    os._exit(count("hello world"))
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "2\n"


@pytest.mark.parametrize("content", [b"not xz", lzma.compress(b"YQ== 0\n")], ids=["xz", "hash"])
def test_damaged_vocabulary_is_refused(nothing_loaded, monkeypatch, tmp_path, content):
    (tmp_path / "vocabulary").write_bytes(content)
    monkeypatch.setattr(encodings, "_VOCABULARY", tmp_path / "vocabulary")
    with pytest.raises(ClawVMError, match="Reinstall"):
        get_counter(None)("a")


def test_another_encoding_is_used(nothing_loaded):
    ranks = {bytes([byte]): byte for byte in range(256)}
    tiktoken.registry.ENCODINGS["cl100k_base"] = tiktoken.Encoding(
        "one token a byte", pat_str=r"[\s\S]", mergeable_ranks=ranks, special_tokens={}
    )
    counter = get_counter("cl100k_base")
    assert (counter.name, counter("hello world")) == ("cl100k_base", 11)


def test_another_encoding_offline_names_the_cache_variable(nothing_loaded):
    counter = get_counter("cl100k_base")
    with pytest.raises(InvalidInputError, match="TIKTOKEN_CACHE_DIR"):
        counter("hello")


@pytest.mark.parametrize("counter", ["o200k", "", 4, b"o200k_base"])
def test_unknown_counter_is_refused_at_once(counter):
    with pytest.raises(InvalidInputError, match="counter"):
        get_counter(counter)


def test_own_functions_are_told_apart_by_what_they_count():
    def by_length(divisor):
        return get_counter(lambda text: len(text) // divisor)

    assert by_length(4)("twelve chars") == 3
    assert by_length(4).name == by_length(4).name != by_length(3).name
    assert "by_length.<locals>.<lambda>" in by_length(4).name


@pytest.mark.parametrize("function", [len, str.__len__, functools.partial(len)])
def test_any_callable_gets_a_name_that_holds_no_address(function):
    counter = get_counter(function)
    assert counter("four") == 4
    assert "0x" not in counter.name


def test_a_counter_keeps_its_name_when_passed_again():
    assert get_counter(count).name == "o200k_base"


@pytest.mark.parametrize("result", [1.5, -1, None, True, [1, 2]])
def test_bad_result_of_an_own_function_is_refused(result):
    counter = get_counter(lambda text: result if text == "bad" else 1)
    with pytest.raises(InvalidInputError, match="must return an int"):
        counter("bad")
