import functools
import lzma
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tiktoken
import tiktoken.load
from hypothesis import given, settings
from hypothesis import strategies as st
from tiktoken_ext import openai_public

from clawvm.core.errors import InvalidInputError
from clawvm.text import tokens
from clawvm.text.tokens import DEFAULT_COUNTER, get_counter
from tests.support.paths import ROOT

count = get_counter(None)
VOCABULARY = Path("clawvm/text/vocab/o200k_base.tiktoken.xz")
OFFLINE = """
import tiktoken, tiktoken.load
from clawvm import ClawVMError
from clawvm.text.tokens import get_counter

def offline(_):
    raise ConnectionError("no network")

tiktoken.load.read_file = offline
"""


@pytest.fixture(scope="module")
def unchunked(tmp_path_factory):
    """tiktoken's own definition of o200k_base, fed the bundled file in place of its download."""
    vocabulary = lzma.decompress((ROOT / VOCABULARY).read_bytes())
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path_factory.mktemp("tiktoken")))
        patch.setattr(tiktoken.load, "read_file", lambda _: vocabulary)
        encoding = tiktoken.Encoding(**openai_public.o200k_base())
    return lambda text: len(encoding.encode_ordinary(text))


@pytest.fixture
def new_process(tmp_path):
    """Run a script offline, in `tmp_path`, where no vocabulary is loaded yet. Return its output."""

    def run(script):
        environment = os.environ | {"TIKTOKEN_CACHE_DIR": str(tmp_path)}
        command = [sys.executable, "-c", OFFLINE + script]
        return subprocess.check_output(command, text=True, cwd=tmp_path, env=environment)

    return run


def test_the_default_counter():
    assert count.name == DEFAULT_COUNTER == "o200k_base"
    assert (count(""), count("hello world")) == (0, 2)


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
    assert len(text) > 2 * tokens.CHUNK_CHARS
    assert count(text) == unchunked(text)


@settings(max_examples=500)
@given(st.text(alphabet=" \t\r\n\x1c\xa0aBst'_/.,^19٣²é\u0301中。🙂", max_size=40))
def test_cutting_at_a_natural_boundary_changes_no_count(unchunked, text):
    for boundary in tokens.NATURAL_BOUNDARY.finditer(text):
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


def test_vocabulary_loads_offline_at_first_use_and_once(new_process):
    script = """
import sys
from concurrent.futures import ThreadPoolExecutor
loads = []
sys.addaudithook(lambda event, a: event == "open" and str(a[0]).endswith(".xz") and loads.append(1))
counters = [get_counter("o200k_base") for _ in range(8)]
print(len(loads))
with ThreadPoolExecutor(8) as pool:
    print(*pool.map(lambda counter: counter("hello world"), counters))
print(len(loads))
"""
    assert new_process(script).splitlines() == ["0", "2 2 2 2 2 2 2 2", "1"]


def test_child_forked_during_the_load_can_count(new_process):
    script = """
import os, signal, sys, threading
loading = threading.Event()
sys.addaudithook(lambda event, a: event == "open" and str(a[0]).endswith(".xz") and loading.set())
count = get_counter(None)
threading.Thread(target=count, args=["hello"]).start()
assert loading.wait(60)
if os.fork() == 0:
    signal.alarm(60)
    os._exit(count("hello world"))
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert new_process(script) == "2\n"


def refusal(counter):
    return f"try: get_counter({counter!r})('a')\nexcept ClawVMError as e: print(e.code, e)"


@pytest.mark.parametrize("content", [b"not xz", lzma.compress(b"YQ== 0\n")], ids=["xz", "hash"])
def test_damaged_vocabulary_is_refused(new_process, tmp_path, content):
    shutil.copytree(ROOT / "clawvm", tmp_path / "clawvm")
    (tmp_path / VOCABULARY).write_bytes(content)
    said = new_process(refusal(None))
    assert said.startswith("DAMAGED_INSTALL") and "Reinstall" in said


def test_another_encoding_is_used(new_process):
    script = """
ranks = {bytes([byte]): byte for byte in range(256)}
tiktoken.registry.ENCODINGS["cl100k_base"] = tiktoken.Encoding(
    "one token a byte", pat_str="(?s).", mergeable_ranks=ranks, special_tokens={}
)
counter = get_counter("cl100k_base")
print(counter.name, counter("hello world"))
"""
    assert new_process(script) == "cl100k_base 11\n"


def test_another_encoding_offline_names_the_cache_variable(new_process):
    said = new_process(refusal("cl100k_base"))
    assert said.startswith("INVALID_INPUT") and "TIKTOKEN_CACHE_DIR" in said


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
