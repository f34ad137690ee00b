"""Results and arguments that are hard to shrink go out within the contract."""

import json

import pytest
from hypothesis import strategies as st

from tests.support.contract import assert_contract
from tests.support.histories import ODD_TEXTS, assistant, call, opening, result
from tests.support.outputs import note_after

FRAGMENTS = (
    *ODD_TEXTS,
    *("\n", "\r\n", "\n\n", "ERROR 7\n", "def f():\n", "  12\tx = 1\n", "a/b.py:3:hit\n", "# H\n"),
    *("+++ b/f\n", "@@ -1 +1 @@\n", "-old\n", "<div>", "<![", "<a href='/x'>", "</a>", "y" * 499),
)
texts = st.lists(st.tuples(st.sampled_from(FRAGMENTS), st.sampled_from([1, 1, 3, 40])), max_size=25)
texts = texts.map(lambda pieces: "".join(text * times for text, times in pieces))


AWKWARD = {
    "not a number": "[" + '{"a": NaN, "b": -Infinity},' * 2_000 + "1]",
    "long integer": "[" + "7" * 20_000 + "]",
    "nested lists": "[" * 50_000 + "]" * 50_000,
    "nested edits": '{"path":"a","edits":[' * 420 + "{}" + "]}" * 420,
    **{
        f"rows nested {depth} deep": "[" + ",".join(["[" * depth + "]" * depth] * 20) + "]"
        for depth in (150, 900, 940)
    },
    "long key over many fields": json.dumps([{"k" * 50_000: dict.fromkeys(range(5_000))}] * 3),
    "one link closed often": f"<html><a href='/{'x' * 50_000}'>" + "</a>" * 20_000,
    "open tags": "<html>" + "<a " * 50_000,
    "one line": "ab/c.d " * 40_000,
    "lone surrogates": "half \ud83d\r\n" * 5_000,
}


@pytest.mark.parametrize("text", AWKWARD.values(), ids=AWKWARD)
def test_awkward_results_and_arguments_go_out_within_the_contract(vm, text):
    asking = call("c1") | {"function": {"name": "tool", "arguments": text}}
    step = [assistant(None, asking), result("c1", text)]
    history = [*opening(), *step]
    session = vm.session("s", budget=3_000)
    assert_contract(session.assemble(history), history, 3_000)
    assert "paged out" in note_after(session, step, budget=3_000)
